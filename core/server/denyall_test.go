package server

import (
	"fmt"
	"testing"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
)

func TestDenyAllEndsWhatTheCallerMayAnswerAndNothingElse(t *testing.T) {
	inWorld(t, approvers("")+`approvals: {defaultApprovers: ["requester"]}`, func(t *testing.T, w *world) {
		ask := func(person approval.Person, agent approval.AgentID, command string) *approval.Record {
			record, err := w.try(holder(person, auth.Request), command, func(d *core.Direct) { d.Agent = agent })
			w.must(err)
			return record
		}
		for i := range 120 {
			ask("ana", "runaway", fmt.Sprint("make ", i))
		}
		calm, colleague := ask("ana", "calm", "make"), ask("bo", "runaway", "make")
		own := w.inquireAs(holder("ana", auth.Request), "s", choice("Go on?", "yes"))
		theirs := w.inquireAs(holder("bo", auth.Request), "s", choice("Go on?", "yes"))

		_, err := w.Router.DenyAll(t.Context(), holder("ana", auth.Request), wire.DenyAll{})
		w.refused(fault.Forbidden, err)
		denied, err := w.Router.DenyAll(t.Context(), holder("ana", auth.Approve), wire.DenyAll{Agent: "runaway"})
		if err != nil || denied.Count != 120 {
			t.Fatalf("denied %d: %v", denied.Count, err)
		}
		w.expect(calm, approval.Pending, "")

		ana := core.Chatter{Account: chat.Account{Channel: "strict", ID: approval.DefaultAccount}, Event: chat.Event{From: chat.Sender{ID: "ana"}}}
		count, err := w.Router.DenyAllInChat(t.Context(), ana, "", "enough")
		if err != nil || count != 2 || w.expect(calm, approval.Denied, approval.ByUser).Comment() != "enough" {
			t.Fatalf("denied %d: %v", count, err)
		}
		w.stands(own, approval.QuestionClosed, string(approval.Dismissed))
		w.expect(colleague, approval.Pending, "")
		w.stands(theirs, approval.QuestionOpen, "")
	})
}

func TestAFoldOffersToDenyOnlyItsOwnRequester(t *testing.T) {
	inWorld(t, ownerAna, func(_ *testing.T, w *world) {
		ask := func(person approval.Person, command string) *approval.Record {
			record, err := w.try(holder(person, auth.Request), command, func(d *core.Direct) { d.Agent = "claude" })
			w.must(err)
			return record
		}
		for i := range 12 {
			ask("Bo Li", fmt.Sprint("make ", i))
		}
		colleague := ask("cy", "make")
		w.pass(time.Minute)
		const offered = "/deny all Bo-Li/claude"
		w.holds(w.showing("more request")[0].Text(), offered)
		w.say("strict", "ana", "", offered)
		w.pass(time.Minute)
		w.holds(w.showing("Denied 12")[0].Text(), "Bo-Li/claude")
		w.expect(colleague, approval.Pending, "")
	})
}
