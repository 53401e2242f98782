package server

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	oneApprover  = `channels: {strict: {token: "t", execApprovals: {approvers: ["ana"]}}},`
	twoApprovers = `channels: {strict: {token: "t", execApprovals: {approvers: ["ana", "bo"]}}},`
	byReaction   = `channels: {phone: {token: "t", allowFrom: ["ana"]}},
		approvals: {exec: {enabled: true, mode: "targets", targets: [{channel: "phone", to: "ana"}]}},`
)

var errBlocked = chat.Permanent(errors.New("the user has blocked the bot"))

func always(err error) func(chat.Address) error { return func(chat.Address) error { return err } }

func only(user approval.UserID, err error) func(chat.Address) error {
	return func(to chat.Address) error {
		if to.User == user {
			return err
		}
		return nil
	}
}

func TestACardArrivesAfterTwentySecondsOfServerErrors(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.failWith(always(errors.New("500")))
		r := w.ask("deploy")
		w.pass(20 * time.Second)
		if d := w.expect(r, approval.Pending, "").Deliveries[0]; d.State != approval.Queued || d.Error != "500" {
			t.Errorf("the delivery is %+v", d)
		}
		w.failWith(nil)
		w.pass(4 * time.Second)
		w.press("ana", w.last("ana", "deploy"), "Allow once")
		w.expect(r, approval.Allowed, approval.ByUser)
	})
}

func TestThePlatformsWaitHoldsForTheWholeChat(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		began := time.Now()
		w.failWith(always(chat.RetryAfter(errors.New("429"), 20*time.Second)))
		w.ask("first")
		w.failWith(nil)
		w.ask("second")
		w.pass(time.Minute)
		posts := w.chat("ana")
		if len(posts) != 2 || posts[0].at.Sub(began) != 20*time.Second {
			t.Errorf("got %+v, want two cards after 20s", posts)
		}
	})
}

func TestASlowRecipientDelaysNoOther(t *testing.T) {
	inWorld(t, twoApprovers, func(t *testing.T, w *world) {
		w.failWith(func(to chat.Address) error {
			if to.User == "ana" {
				time.Sleep(10 * time.Second)
			}
			return nil
		})
		r := w.ask("deploy")
		w.press("bo", w.last("bo", "deploy"), "Deny")
		w.expect(r, approval.Denied, approval.ByUser)

		// The decision landed while the other card was in mid-send.
		w.pass(30 * time.Second)
		if card := w.last("ana", "Denied by strict:bo"); len(card.Actions) > 0 {
			t.Error("the late card kept its buttons")
		}
	})
}

func TestAGroupIsPacedAndLosesNothing(t *testing.T) {
	inWorld(t, `channels: {strict: {token: "t", execApprovals: {approvers: ["ana"], enabled: false}}},
		approvals: {exec: {enabled: true, mode: "targets", targets: [{channel: "strict", to: "#ops"}]}}`, func(t *testing.T, w *world) {
		for i := range 5 {
			w.ask(fmt.Sprint("job ", i))
		}
		w.pass(time.Minute)
		var offsets []time.Duration
		for i, p := range w.chat("#ops") {
			w.holds(p.Text(), fmt.Sprint("job ", i))
			offsets = append(offsets, p.at.Sub(w.chat("#ops")[0].at))
		}
		if fmt.Sprint(offsets) != "[0s 0s 3s 6s 9s]" {
			t.Errorf("sent at %v", offsets)
		}
	})
}

func TestFailedSendsNeverLeadToAskFallback(t *testing.T) {
	inWorld(t, twoApprovers+`tools: {exec: {askFallback: "full"}}`, func(_ *testing.T, w *world) {
		w.failWith(only("ana", errBlocked))
		w.expect(w.ask("one route left"), approval.Pending, "")

		w.failWith(always(errBlocked))
		r := w.expect(w.ask("none left"), approval.Cancelled, approval.Undeliverable)
		w.holds(r.Reason+r.Problem, "undeliverable", "strict:ana: the user has blocked the bot")

		w.failWith(always(errors.New("500")))
		r = w.ask("never arrives", func(d *core.Direct) { d.TimeoutMs = 60_000 })
		w.pass(time.Minute)
		w.holds(w.expect(r, approval.Expired, approval.Undeliverable).Problem, "500")
	})
}

func TestAnOperatorUIKeepsAnUndeliverableRequestOpen(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		_, err := w.Router.Watch(t.Context(), admin)
		w.must(err)
		w.failWith(always(errBlocked))
		r := w.expect(w.ask("deploy", func(d *core.Direct) { d.TimeoutMs = 1000 }), approval.Pending, "")
		w.pass(time.Second)
		w.expect(r, approval.Expired, approval.Timeout)
	})
}

func TestTheOriginGetsTheApproveLineWhenNoCardArrives(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.say("strict", "ana", "#ops", "/unknown")
		w.ask("arrives", from("strict", "#ops"))
		w.pass(time.Minute)
		if posts := w.chat("#ops"); len(posts) > 1 { // the first is the help
			t.Fatalf("the origin got %q although the card arrived", posts[1].Text())
		}
		for _, cause := range []error{errBlocked, errors.New("500")} {
			w.failWith(only("ana", cause))
			r := w.ask("secret-plan", from("strict", "#ops"))
			w.pass(10 * time.Second)
			if line := w.last("#ops", "/approve "+string(r.ID)+" allow-once"); strings.Contains(line.Text(), "secret-plan") {
				t.Errorf("the fallback shows the command: %s", line.Text())
			}
			w.say("strict", "ana", "#ops", "/approve %s allow-once", r.ID)
			w.expect(r, approval.Allowed, approval.ByUser)
		}
	})
}

func TestAChatThatWasNotSentARequestLearnsNothingOfItFromItsEnding(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.say("strict", "ana", "#ops", "/hello")
		w.failWith(only("ana", errBlocked))
		var asked [2]*approval.Record
		for i := range asked {
			exec := w.exec("touch secret-plan")
			exec.Origin, exec.Session = &approval.Origin{Channel: "strict", To: "#ops"}, approval.SessionKey(fmt.Sprint(i))
			ruling, err := w.Router.Exec(t.Context(), agent, exec, "")
			w.must(err)
			asked[i] = ruling.Approval
		}
		w.pass(time.Minute)
		w.mu.Lock()
		w.noEdits = true
		w.mu.Unlock()
		w.say("strict", "ana", "#ops", "/approve %s allow-always", asked[0].ID)
		w.expect(asked[1], approval.Allowed, approval.ByGrant)
		w.say("strict", "ana", "#elsewhere", "/approve %s deny", asked[1].ID)
		w.pass(time.Minute)
		w.last("#elsewhere", "Already decided", "by a grant")
		for _, p := range append(w.chat("#ops"), w.chat("#elsewhere")...) {
			if strings.Contains(p.Text(), "secret-plan") {
				t.Errorf("%s was told: %s", p.to.Room, p.Text())
			}
		}
	})
}

func TestALongCommandArrivesWholeBeforeItsButtonsAcrossARestart(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		var calls atomic.Int32
		w.failWith(func(chat.Address) error {
			if calls.Add(1) > 2 {
				return errors.New("500")
			}
			return nil
		})
		w.ask("echo " + strings.Repeat("§", 5000))
		w.failWith(nil)
		w.restart()
		posts, count := w.chat("ana"), 0
		for _, part := range posts[:len(posts)-1] {
			count += strings.Count(part.Text(), "§") + len(part.Actions)
		}
		if card := w.last("ana", "hortened"); count != 5000 || len(card.Actions) != 2 {
			t.Errorf("the parts hold %d of 5000 characters, and the card %d buttons", count, len(card.Actions))
		}
	})
}

func TestARequestThatEndedFirstIsNeverSent(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.failWith(always(errors.New("500")))
		r := w.ask("deploy")
		w.must(w.decide(admin, r, approval.Deny))
		w.failWith(nil)
		w.pass(2 * time.Minute)
		if state := w.expect(r, approval.Denied, approval.ByUser).Deliveries[0].State; state != approval.Skipped || len(w.chat("ana")) > 0 {
			t.Errorf("the delivery is %s and the chat has %v", state, w.chat("ana"))
		}
	})
}

func TestAnOwedEditSurvivesARestart(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		r := w.ask("deploy")
		w.failWith(always(errors.New("500")))
		w.must(w.decide(admin, r, approval.AllowOnce))
		w.restart()
		w.failWith(nil)
		w.pass(5 * time.Second)
		if card := w.last("ana", "Allowed once by cli:root"); len(card.Actions) > 0 || len(w.chat("ana")) != 1 {
			t.Errorf("the chat has %+v", w.chat("ana"))
		}
	})
}

func TestACardWhoseSendWasNeverConfirmedClosesWhenPressed(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.ask("deploy")
		copied := w.last("ana")
		copied.ref = "1"
		w.posts = append(w.posts, copied)
		w.press("ana", copied, "Deny")
		for _, card := range w.chat("ana") {
			w.holds(card.Text(), "Denied by")
			if len(card.Actions) > 0 {
				t.Errorf("copy %s kept its buttons", card.ref)
			}
		}
	})
}

func TestAReactionThatOvertakesItsSendCountsAndIsClosedByAReply(t *testing.T) {
	inWorld(t, byReaction, func(t *testing.T, w *world) {
		w.sent = func(p post) {
			if len(p.Actions) > 0 {
				go w.emit("phone", chat.Event{From: chat.Sender{ID: "ana"}, In: p.to, Input: chat.Reaction{On: p.ref, Emoji: "👍🏽\uFE0F"}})
				time.Sleep(time.Second)
			}
		}
		r := w.ask("deploy")
		w.pass(5 * time.Second)
		w.expect(r, approval.Allowed, approval.ByUser)
		if closing := w.last("ana", "Allowed once by"); closing.ReplyTo != w.chat("ana")[0].ref || len(w.chat("ana")) != 2 {
			t.Errorf("the chat has %+v", w.chat("ana"))
		}
	})
}

func TestACardThatCanNoLongerBeEditedIsClosedByAReply(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		r := w.ask("deploy")
		var calls atomic.Int32
		w.failWith(func(chat.Address) error {
			if calls.Add(1) == 1 {
				return chat.Permanent(errors.New("the message is too old to edit"))
			}
			return nil
		})
		w.must(w.decide(admin, r, approval.Deny))
		if closing := w.last("ana", "Denied by cli:root"); closing.ReplyTo != w.chat("ana")[0].ref {
			t.Errorf("the chat has %+v", w.chat("ana"))
		}
	})
}

func TestABackupIsAskedOnTimeWhateverElseIsScheduled(t *testing.T) {
	inWorld(t, team+`approvals: {rules: [
		{name: "slow", match: {command: "^slow"}, escalate: {after: "10m", to: ["cy"]}},
		{name: "quick", match: {command: "^quick"}, escalate: {after: "7s", to: ["cy"]}}]}`, func(t *testing.T, w *world) {
		slow := w.ask("slow")
		w.pass(time.Second)
		quick := w.ask("quick")
		w.pass(time.Second)
		next := w.ask("quick too")
		w.pass(20 * time.Minute)
		cards := w.chat("cy")
		for i, r := range []*approval.Record{quick, next, slow} {
			if len(cards) != 3 || !cards[i].at.Equal(r.Terms.EscalateAt) {
				t.Fatalf("%q was due at %s, and the backup has %+v", r.Command, r.Terms.EscalateAt, cards)
			}
		}
	})
}

func TestWithNoSessionADenialGoesToTheRequestersDirectChat(t *testing.T) {
	inWorld(t, oneApprover, func(_ *testing.T, w *world) {
		r := w.ask("deploy", from("strict", "ana"), func(d *core.Direct) { d.Async = true })
		w.must(w.decide(admin, r, approval.Deny))
		w.last("ana", "Exec denied (id "+string(r.ID)+") and did not run")
	})
}

func TestTheOriginGetsThePlainPromptWhileItsNativeClientIsRefused(t *testing.T) {
	inWorld(t, oneApprover, func(_ *testing.T, w *world) {
		w.say("strict", "ana", "#ops", "/hello")
		w.failWith(always(chat.Permanent(errOffline)))
		w.restart()
		w.failWith(nil)
		w.last("#ops", "deploy", "/approve "+string(w.ask("deploy", from("strict", "#ops")).ID))
	})
}

func TestTheRestOfALongCommandIsNotSentOnceItsRequestHasEnded(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.sent = func(post) { time.Sleep(time.Second) }
		w.must(w.decide(admin, w.ask("echo "+strings.Repeat("x", 10_000)), approval.Deny))
		w.pass(time.Minute)
		if len(w.chat("ana")) != 1 {
			t.Errorf("the chat has %d messages, want only the part that was on its way", len(w.chat("ana")))
		}
	})
}

func TestAnEditIsGivenUpAfterADay(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		r := w.ask("deploy")
		w.failWith(always(errors.New("500")))
		w.must(w.decide(admin, r, approval.Deny))
		for _, step := range []struct {
			wait time.Duration
			owed int
		}{{23 * time.Hour, 1}, {2 * time.Hour, 0}} {
			w.must(w.Close())
			time.Sleep(step.wait)
			w.restart()
			if status, err := w.Router.Status(t.Context()); err != nil || status.Owed != step.owed {
				t.Fatalf("%d messages are owed (%v), want %d", status.Owed, err, step.owed)
			}
		}
	})
}

func TestTheNextOwnerIsAskedAtOnceThoughASweepMetTheFailingSend(t *testing.T) {
	inWorld(t, `channels: {strict: {token: "t"}}, commands: {ownerAllowFrom: ["strict:ana", "strict:bo"]}`, func(_ *testing.T, w *world) {
		w.failWith(func(to chat.Address) error {
			if to.User != "ana" {
				return nil
			}
			time.Sleep(10 * time.Second)
			return errBlocked
		})
		w.pass(55 * time.Second) // the outbox sweeps each minute
		w.say("strict", "ana", "#ops", "/diagnostics")
		w.pass(10 * time.Second)
		w.last("bo", "/diagnostics")
	})
}
