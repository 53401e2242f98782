package server

import (
	"slices"
	"strings"
	"testing"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
)

func plugin(d *core.Direct) {
	d.Kind, d.Title, d.Command = approval.Plugin, d.Command, ""
}

func named(id approval.ID) func(*core.Direct) { return func(d *core.Direct) { d.ID = id } }

func TestAButtonWorksAtMinuteTwentyAndAnotherCardClosesAtThirty(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		tapped, left := w.ask("tapped"), w.ask("left")
		cards := w.chat("ana")
		w.pass(20 * time.Minute)
		w.press("ana", cards[0], "Allow once")
		if r := w.expect(tapped, approval.Allowed, approval.ByUser); r.ResolvedAt.Sub(r.CreatedAt) != 20*time.Minute {
			t.Errorf("asked at %s, and the record says decided at %s", r.CreatedAt, r.ResolvedAt)
		}
		if len(w.reread(cards[1]).Actions) == 0 {
			t.Error("the other card lost its buttons early")
		}
		w.pass(10 * time.Minute)
		w.expect(left, approval.Expired, approval.Timeout)
		if closed := w.last("ana", "expired", "left"); closed.ref != cards[1].ref || len(closed.Actions) > 0 {
			t.Errorf("the chat ends with %+v", closed)
		}
	})
}

func TestApproveTriesExecAndThenPluginAmongTheKindsThatItsSenderMayAnswer(t *testing.T) {
	inWorld(t, `channels: {work: {token: "t", allowFrom: ["ana", "pia"], execApprovals: {approvers: ["ana"]}}}`, func(_ *testing.T, w *world) {
		exec := w.ask("deploy", named("same"))
		action := w.ask("Send mail", plugin, named("plugin:same"), func(d *core.Direct) { d.Unrouted = true })
		for range 2 {
			w.say("work", "ana", "", "/approve same allow-once")
		}
		w.last("ana", "Already decided")
		w.expect(exec, approval.Allowed, approval.ByUser)
		w.expect(action, approval.Pending, "")

		w.say("work", "pia", "", "/approve same deny")
		w.expect(action, approval.Denied, approval.ByUser)
	})
}

func TestAReactionCountsOnlyOnACardThatOffersIt(t *testing.T) {
	inWorld(t, `channels: {phone: {token: "t", allowFrom: ["ana"]}, spaces: {token: "t", allowFrom: ["bo"]}}`, func(_ *testing.T, w *world) {
		for user, channel := range map[approval.UserID]approval.Channel{"ana": "phone", "bo": "spaces"} {
			r := w.ask("deploy", from(channel, approval.Word(user)))
			prompt := w.last(string(user), "/approve")
			w.emit(channel, chat.Event{From: chat.Sender{ID: user}, In: prompt.to, Input: chat.Reaction{On: prompt.ref, Emoji: "👍"}})
			w.expect(r, approval.Pending, "")
		}
	})
}

func TestAnEventThatThePlatformRepeatsActsOnce(t *testing.T) {
	inWorld(t, team, func(t *testing.T, w *world) {
		lift := chat.Event{ID: "7", From: chat.Sender{ID: "ana"}, In: chat.Address{User: "ana"}, Input: chat.Text{Body: "/unfreeze"}}
		w.emit("strict", lift)
		w.say("strict", "bo", "", "/freeze")
		w.emit("strict", lift)
		if w.Router.Freeze() == nil {
			t.Error("the repeat lifted a later freeze")
		}
	})
}

func TestOnlyAnOwnerOrAnAdminAnswersAnOwnersCommand(t *testing.T) {
	inWorld(t, team, func(t *testing.T, w *world) {
		w.say("strict", "ana", "#ops", "/diagnostics")
		page, err := w.Router.List(t.Context(), admin, wire.Query{})
		w.must(err)
		r := page.Items[0]
		w.say("strict", "bo", "", "/approve %s allow-once", r.ID)
		w.last("bo", "only an owner")
		w.refused(fault.Forbidden, w.decide(holder("bo", auth.Approve), r, approval.AllowOnce))
		w.expect(r, approval.Pending, "")

		w.must(w.decide(admin, r, approval.AllowOnce))
		w.last("ana", "Result of /diagnostics")
		if group := w.chat("#ops"); len(group) != 1 || len(w.chat("bo")) != 1 {
			t.Errorf("the group has %+v, and the other approver %+v", group, w.chat("bo"))
		}
	})
}

func TestOnlyItsRequesterOrAnAdminWithdrawsARequest(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		r, sameAgent := w.ask("deploy"), agent
		sameAgent.ID = "t-other"
		for _, other := range []auth.Caller{sameAgent, holder("", auth.Approve)} {
			_, err := w.Router.Cancel(t.Context(), other, r.ID, wire.Cancel{})
			w.refused(fault.Forbidden, err)
		}
		_, err := w.Router.Cancel(t.Context(), admin, r.ID, wire.Cancel{})
		w.must(err)
		w.expect(r, approval.Cancelled, approval.Withdrawn)
	})
}

func TestEveryChangeToARequestIsLogged(t *testing.T) {
	inWorld(t, team+`approvals: {rules: [{name: "two", quorum: 2}]}`, func(t *testing.T, w *world) {
		w.failWith(only("ana2", errBlocked))
		r := w.ask("deploy")
		w.press("ana", w.last("ana"), "Allow once")
		w.press("bo", w.last("bo"), "Allow once")
		_, err := w.Router.Redeem(t.Context(), agent, r.ID, wire.Redeem{}, "")
		w.must(err)
		for _, progress := range []wire.Progress{{Running: true}, {}} {
			_, err = w.Router.Report(t.Context(), agent, r.ID, progress)
			w.must(err)
		}
		var logged string
		db, _, err := w.store.Database(t.Context())
		w.must(err)
		w.must(db.QueryRow(`SELECT group_concat(concat_ws('/', data ->> 'type', data ->> '$.by.channel', data ->> '$.by.user'), ' ' ORDER BY seq)
			FROM events WHERE data ->> 'approvalId' = ?`, r.ID).Scan(&logged))
		got := strings.Fields(logged)
		want := []string{
			"approval.requested", "delivery.failed", "delivery.sent", "delivery.sent", "approval.voted/strict/ana",
			"approval.resolved/strict/bo", "approval.redeemed/api/agent", "run.running", "run.finished",
		}
		slices.Sort(got[1:4])
		if !slices.Equal(got, want) { // the chats are served side by side
			t.Errorf("the log has %q, want %q", got, want)
		}
	})
}

func TestAStrangerLearnsNothingFromTheRefusalsAndCannotFloodAChat(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.say("strict", "eve", "", "/approve %s allow-once", w.ask("deploy").ID)
		for range 50 {
			w.say("strict", "eve", "", "/approve nosuchid allow-once")
		}
		replies := w.chat("eve")
		if replies[0].Text() != replies[1].Text() || len(replies) > 15 {
			t.Errorf("of %d replies, the first two are %q and %q", len(replies), replies[0].Text(), replies[1].Text())
		}
		w.say("strict", "ana", "", "/pending")
		w.last("ana", "1 waiting")
	})
}

func TestAnAnswerAtTheTerminalIsNotReportedAsADenial(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		r := w.ask("deploy", func(d *core.Direct) { d.Session = "s" })
		_, err := w.Router.Cancel(t.Context(), agent, r.ID, wire.Cancel{Cause: approval.AtTerminal})
		w.must(err)
		if items, err := w.Router.FollowUps(t.Context(), agent, wire.FollowUpQuery{Session: "s"}); err != nil || len(items) > 0 {
			t.Errorf("the session has %d follow-ups (%v)", len(items), err)
		}
	})
}
