package server

import (
	"strings"
	"testing"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
)

const ownAgents = `approvals: {defaultApprovers: ["requester"]}`

func (w *world) administer() core.Admin {
	w.t.Helper()
	manager, err := w.Router.Admin(admin)
	w.must(err)
	return manager
}

func (w *world) invite(name approval.Person) string {
	w.t.Helper()
	invitation, err := w.administer().Invite(w.t.Context(), wire.Invite{Name: name})
	w.must(err)
	return invitation.Code
}

func TestACodeLinksOneIdentityHoweverItIsTypedAndOutlastsARestart(t *testing.T) {
	inWorld(t, approvers("")+ownAgents+`, commands: {ownerAllowFrom: ["strict:ana"]}`, func(t *testing.T, w *world) {
		code := w.invite("dee")
		w.restart()
		w.say("strict", "bo", "", "%s", code)
		w.last("bo", "already belongs to bo")
		w.say("strict", "d1", "", "/start `%s`.\n", strings.ToUpper(code))
		w.last("d1", "you are dee")
		w.last("ana", "strict:d1 used the invitation of dee")
		w.say("strict", "d2", "", "%s", code)
		w.last("d2", "wrong, used or expired")

		w.restart()
		token, err := w.Router.Join(t.Context(), wire.Join{Code: " " + code + "\r\n", Host: "laptop"})
		w.must(err)
		r, err := w.try(auth.Caller{Token: token.Token}, "make", func(d *core.Direct) { d.Agent = "codex" })
		w.must(err)
		w.press("d1", w.cardOf("d1", r), "Allow once")
		w.expect(r, approval.Allowed, approval.ByUser)
	})
}

func TestACodeEndsWhenItIsReplacedExposedOldOrItsPersonIsRemoved(t *testing.T) {
	inWorld(t, approvers("")+ownAgents, func(t *testing.T, w *world) {
		for name, spoil := range map[approval.Person]func(code string){
			"replaced": func(string) { w.invite("replaced") },
			"exposed":  func(code string) { w.say("strict", "eve", "#lobby", "%s", code) },
			"old":      func(string) { w.pass(time.Hour) },
			"removed": func(string) {
				_, err := w.administer().RemovePerson(t.Context(), "removed")
				w.must(err)
			},
		} {
			code := w.invite(name)
			spoil(code)
			_, err := w.Router.Join(t.Context(), wire.Join{Code: code})
			w.refused(fault.Unauthorized, err)
		}
		for _, name := range []approval.Person{"", "requester", "Ana", "a\nb"} {
			_, err := w.administer().Invite(t.Context(), wire.Invite{Name: name})
			w.refused(fault.Invalid, err)
		}
	})
}

func TestARemovedPersonStaysOutOfTheChannelsListUntilTheyAreInvited(t *testing.T) {
	inWorld(t, approvers(`"ana", "bo"`), func(t *testing.T, w *world) {
		_, err := w.administer().RemovePerson(t.Context(), "bo")
		w.must(err)
		w.reload(`channels: {strict: {token: "t", execApprovals: {approvers: ["ana", "bo"]}}}`)
		r := w.ask("make")
		w.holds(w.press("bo", w.last("ana"), "Allow once"), "removed")
		if len(w.chat("bo")) > 0 {
			t.Error("bo was asked")
		}
		_, err = w.administer().CreateToken(t.Context(), auth.Token{Scope: auth.Approve, Person: "bo"})
		w.refused(fault.Conflict, err)

		w.invite("bo")
		w.press("bo", w.cardOf("bo", r), "Allow once")
		w.expect(r, approval.Allowed, approval.ByUser)
	})
}

func TestOnlyAnAdminTokenManagesPeopleAndNoAdminOverrulesNamedApprovers(t *testing.T) {
	inWorld(t, approvers("")+ownAgents+`, tools: {exec: {askFallback: "full"}}`, func(_ *testing.T, w *world) {
		browser := admin
		browser.Via = "console"
		for _, caller := range []auth.Caller{auth.Local, agent, holder("ana", auth.Approve), browser} {
			_, err := w.Router.Admin(caller)
			w.refused(fault.Forbidden, err)
		}
		r, err := w.try(holder("ana", auth.Request), "make")
		w.must(err)
		w.refused(fault.Forbidden, w.decide(admin, r, approval.AllowOnce))
		w.must(w.decide(admin, r, approval.Deny))
		w.holds(w.expect(w.ask("nobody's"), approval.Denied, approval.NoRoute).Problem, "leaves nobody")
	})
}

func TestThoseWhoAllowProductionGetItsRequestsAndNotTheOwnersSession(t *testing.T) {
	const rules = `approvals: {defaultApprovers: ["requester"], rules: [{match: {dirs: ["/src/shop"]}, approvers: ["bo", "cy"], quorum: 2, barRequester: true}]}`
	inWorld(t, approvers("")+rules, func(t *testing.T, w *world) {
		ana := holder("ana", auth.Request)
		q := w.inquireAs(ana, "s1", choice("Which database?", "old", "new"))
		w.say("strict", "bo", "", "/answer %s drop every table", q.ID)
		w.last("bo", "no such question")
		w.say("strict", "bo", "", "/stop %s", q.Session)
		w.last("bo", "no such session")
		if cards := w.chat("cy"); len(cards) > 0 {
			t.Errorf("cy was sent %q", cards[0].Text())
		}
		w.press("ana", w.last("ana", "Which database?"), "new")
		w.stands(q, approval.QuestionAnswered, "new")

		r, err := w.try(ana, "deploy", func(d *core.Direct) { d.Session, d.Cwd = "s1", "/src/shop" })
		w.must(err)
		w.holds(w.press("ana", w.last("cy", "deploy"), "Allow once"), "not among its approvers")
		w.say("strict", "ana", "", "/stop")
		w.expect(r, approval.Denied, approval.Stopped)
	})
}

func TestAWaitingRequestThatCanNoLongerBeMetIsDeniedAndSaysWhy(t *testing.T) {
	const rules = `approvals: {rules: [{name: "both", approvers: ["bo", "cy"], quorum: 2}]}`
	inWorld(t, approvers("")+rules, func(_ *testing.T, w *world) {
		r := w.ask("make")
		_, err := w.administer().RemovePerson(w.t.Context(), "cy")
		w.must(err)
		w.pass(time.Second)
		w.holds(w.expect(r, approval.Denied, approval.NoRoute).Problem, `"both" needs 2 people, and only bo`)
	})
}

func TestAWaitingRequestThatIsLeftToAnUnknownRequesterIsDeniedAndSaysWhy(t *testing.T) {
	inWorld(t, approvers(`"ana"`), func(_ *testing.T, w *world) {
		r := w.ask("make")
		w.reload(approvers(`"ana"`) + ownAgents)
		w.holds(w.expect(r, approval.Denied, approval.NoRoute).Problem, "requester is not among the people", "--requested-by")
	})
}

func TestATokensPersonIsNamedAsAnInvitedOneIs(t *testing.T) {
	inWorld(t, approvers("")+`groups: {sre: ["bo"]}`, func(t *testing.T, w *world) {
		for _, name := range []approval.Person{"Ana", " ana", "ana\r", "sre", "requester"} {
			_, err := w.administer().CreateToken(t.Context(), auth.Token{Scope: auth.Request, Person: name})
			w.refused(fault.Invalid, err)
		}
		for _, name := range []approval.Person{"", "ana", "dee", "dee"} {
			_, err := w.administer().CreateToken(t.Context(), auth.Token{Scope: auth.Request, Person: name})
			w.must(err)
		}
	})
}

func TestWhoeverGaveAGrantCanSeeAndRevokeIt(t *testing.T) {
	inWorld(t, approvers("")+ownAgents, func(t *testing.T, w *world) {
		r := w.ask("", func(d *core.Direct) { d.Kind, d.Title, d.RequestedBy = approval.Plugin, "Deploy", "ana" })
		w.press("ana", w.cardOf("ana", r), "Allow always")
		given := w.Router.Grants(holder("ana", auth.Approve))
		if others := w.Router.Grants(holder("bo", auth.Approve)); len(given) != 1 || len(others) != 0 {
			t.Fatalf("ana sees %v, and bo %v", given, others)
		}
		w.say("strict", "ana", "", "/revoke %s", given[0].ID)
		if left := w.Router.Grants(admin); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	})
}

func TestNamingAnotherFolderOnlyAddsToWhoMustAllow(t *testing.T) {
	const command = "cd /src/toys; cd /src/shop; make"
	for _, c := range []struct{ channel, byDefault, rule, want string }{
		{``, `defaultApprovers: ["ana"],`, `match: {dirs: ["/src/toys"]}, approvers: ["requester"]`, "ana"},
		{``, `defaultApprovers: ["ana"],`, `match: {dirs: ["/src/toys"], command: "make"}, approvers: ["requester"]`, "cy and ana"},
		{``, `defaultApprovers: ["ana"],`, `match: {dirs: ["/src/toys"]}, approvers: ["bo"]`, "bo and ana"},
		{``, `defaultApprovers: ["ana", "bo"],`, `match: {dirs: ["/src/toys"]}, approvers: ["bo"]`, "bo"},
		{``, `defaultApprovers: ["ana"],`, `match: {dirs: ["/src/shop"]}, approvers: ["bo"]`, "bo"},
		{`"ana"`, ``, `match: {dirs: ["/src/toys"]}, approvers: ["bo"]`, "bo and ana"},
		{`"ana"`, ``, `match: {dirs: ["/src/toys"]}, approvers: ["requester"]`, ""},
		{`"ana"`, ``, `match: {dirs: ["/src/toys"], command: "make"}, escalate: {after: "1m", to: ["cy"]}`, ""},
	} {
		config := approvers(c.channel) + `approvals: {` + c.byDefault + `rules: [{` + c.rule + `}]}`
		t.Run(c.want, func(t *testing.T) {
			inWorld(t, config, func(t *testing.T, w *world) {
				r, err := w.try(holder("cy", auth.Request), command, func(d *core.Direct) { d.Cwd = "/src/shop" })
				w.must(err)
				if got := r.Awaits(); got != c.want || r.Terms != nil && len(r.Terms.Backups) > 0 {
					t.Errorf("%s: it awaits %q, want %q; terms %+v", c.rule, got, c.want, r.Terms)
				}
			})
		})
	}
	inWorld(t, approvers(`"unlisted"`)+`approvals: {rules: [{match: {dirs: ["/src/toys"]}, approvers: ["bo"]}]}`, func(_ *testing.T, w *world) {
		r, err := w.try(holder("cy", auth.Request), command, func(d *core.Direct) { d.Cwd = "/src/shop" })
		w.must(err)
		w.holds(w.expect(r, approval.Denied, approval.NoRoute).Problem, "defaultApprovers")
	})
}
