package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/wire"
)

func (w *world) edit(caller auth.Caller, session approval.SessionKey, file string) *approval.Record {
	w.t.Helper()
	call := exchange.ToolCall{Name: "Edit", Class: exchange.ToolWrite, Paths: []string{file}, Cwd: filepath.Join(w.dir, "work")}
	w.must(os.MkdirAll(call.Cwd, 0o700))
	tool := wire.Tool{Caller: wire.Caller{Session: session}, Call: call, Facts: host.SurveyTool(call, host.New(os.Getenv)), Title: "Edit " + file}
	ruling, err := w.Router.Tool(w.t.Context(), caller, tool, "")
	w.must(err)
	return ruling.Approval
}

// cardOf returns the message in a chat that shows a request.
func (w *world) cardOf(name string, r *approval.Record) post {
	w.t.Helper()
	for _, p := range w.chat(name) {
		if strings.Contains(p.Text(), r.Summary()) {
			return p
		}
	}
	w.t.Fatalf("%s has no card for %q", name, r.Summary())
	return post{}
}

func TestAlwaysOnOneOfThreeEditsSettlesTheOthersAndNoMore(t *testing.T) {
	inWorld(t, approvers(`"ana"`), func(t *testing.T, w *world) {
		first, second, third := w.edit(agent, "s", "a.go"), w.edit(agent, "s", "b.go"), w.edit(agent, "s", "c.go")
		others := []*approval.Record{w.edit(agent, "t", "d.go"), w.edit(agent, "s", "/etc/hosts"), w.edit(holder("bo", auth.Request), "s", "e.go")}
		synctest.Wait() // a request that ends before its card is sent gets none
		_, err := w.Router.Decide(t.Context(), admin, first.ID, wire.Answer{Decision: approval.AllowAlways, Grant: approval.GrantTerms{Session: true}})
		w.must(err)
		for _, covered := range []*approval.Record{second, third} {
			w.expect(covered, approval.Allowed, approval.ByGrant)
			w.holds(w.cardOf("ana", covered).Text(), "by a grant", string(w.Router.Grants(admin)[0].ID))
			_, err := w.Router.Redeem(t.Context(), agent, covered.ID, wire.Redeem{}, "")
			w.must(err)
		}
		for _, other := range others {
			w.expect(other, approval.Pending, "")
		}
	})
}

func TestANewGrantSettlesOnlyWhatItWouldLetThrough(t *testing.T) {
	inWorld(t, approvers(`"ana"`)+`approvals: {rules: [{match: {command: "prod"}, quorum: 2}]}`, func(t *testing.T, w *world) {
		const secret = "touch --password=hunter2hunter2"
		first, same, different := w.run(secret), w.run(secret), w.run("touch --password=anotheranother")
		w.must(w.decide(admin, first.Approval, approval.AllowAlways))
		w.expect(same.Approval, approval.Allowed, approval.ByGrant)
		w.expect(different.Approval, approval.Pending, "")
		w.must(w.redeem(same))

		whole, half, ruled, direct := w.run("mkdir x"), w.run("mkdir x && rmdir x"), w.run("mkdir prod"), w.ask("mkdir x")
		grant, err := w.Router.AddGrant(t.Context(), admin, approval.Grant{Pattern: "mkdir"})
		w.must(err)
		w.holds(w.expect(whole.Approval, approval.Allowed, approval.ByGrant).Comment(), string(grant.ID))
		for _, waiting := range []*approval.Record{half.Approval, ruled.Approval, direct} {
			w.expect(waiting, approval.Pending, "")
		}

		w.must(w.Router.SetFrozen(t.Context(), admin, true, ""))
		_, err = w.Router.AddGrant(t.Context(), admin, approval.Grant{Pattern: "rmdir"})
		w.must(err)
		w.expect(half.Approval, approval.Pending, "")
	})
}
