package server

import (
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/fault"
	"approvalbot/core/policy/exchange"
)

func TestTheStoredDocumentTightensTheConfigAndNeverLoosensIt(t *testing.T) {
	inWorld(t, oneApprover+`tools: {exec: {security: "allowlist"}}`, func(t *testing.T, w *world) {
		store := func(modes exchange.Modes) {
			document, err := w.Router.Document(t.Context(), admin)
			w.must(err)
			document.File.Defaults = modes
			_, err = w.Router.SetDocument(t.Context(), admin, document)
			w.must(err)
		}
		store(exchange.Modes{Security: exchange.SecurityFull})
		w.must(w.decide(admin, w.expect(w.run("touch x").Approval, approval.Pending, ""), approval.AllowAlways))
		if ruling := w.run("touch x"); ruling.Outcome != exchange.Allow {
			t.Fatalf("the grant gave %+v", ruling)
		}

		store(exchange.Modes{Ask: exchange.AskAlways})
		w.restart()
		asked := w.expect(w.run("touch x").Approval, approval.Pending, "")
		w.refused(fault.NotOffered, w.decide(admin, asked, approval.AllowAlways))

		store(exchange.Modes{Security: exchange.SecurityDeny})
		if ruling := w.run("touch x"); ruling.Outcome != exchange.Deny {
			t.Errorf("security deny gave %+v", ruling)
		}
	})
}
