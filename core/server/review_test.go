package server

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/fault"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

func approvers(ids string) string {
	return `channels: {strict: {token: "t", execApprovals: {approvers: [` + ids + `]}}}, people: {ana: ["strict:ana"], bo: ["strict:bo"], cy: ["strict:cy"]},`
}

func (w *world) reload(members string) {
	w.t.Helper()
	w.configure(members)
	w.must(w.Reload(context.Background()))
	synctest.Wait()
}

func (w *world) redeem(ruling wire.Ruling) error {
	_, err := w.Router.Redeem(context.Background(), agent, ruling.Approval.ID, wire.Redeem{Binding: ruling.Binding.Digest()}, "")
	return err
}

// issue stores a token, and returns its holder.
func (w *world) issue(token auth.Token) auth.Caller {
	w.t.Helper()
	issued, err := w.administer().CreateToken(context.Background(), token)
	w.must(err)
	return auth.Caller{Token: issued.Token, Via: "api"}
}

func (w *world) revoke(caller auth.Caller) {
	w.t.Helper()
	_, err := core.Admin{Store: w.store, By: admin.Actor()}.RevokeToken(context.Background(), string(caller.ID))
	w.must(err)
	synctest.Wait()
}

func TestWhatPolicyNowRefusesNeitherWaitsNorRuns(t *testing.T) {
	for name, c := range map[string]struct{ command, tools string }{
		"a name":                {"touch x", `denylist: [{pattern: "touch"}]`},
		"a path":                {"env touch x", `denylist: [{pattern: "/usr/bin/touch"}]`},
		"a path, with a secret": {"touch x --password=hunter2hunter2", `denylist: [{pattern: "/usr/bin/touch", argPattern: "^x"}]`},
		"a mode":                {"touch x", `security: "deny"`},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, approvers(`"ana"`), func(_ *testing.T, w *world) {
				allowed := w.run(c.command)
				w.press("ana", w.last("ana"), "Allow once")
				waiting, card := w.run(c.command), w.last("ana")

				w.configure(approvers(`"ana"`) + `tools: {exec: {` + c.tools + `}}`)
				w.restart()
				w.holds(w.press("ana", card, "Allow once"), "Denied by policy")
				w.expect(waiting.Approval, approval.Denied, approval.ByPolicy)
				w.refused(fault.Forbidden, w.redeem(allowed))
				w.holds(w.expect(allowed.Approval, approval.Allowed, approval.ByUser).Result.Error, "policy now refuses it")
			})
		})
	}
}

func TestAnUnrelatedChangeLeavesRequestsAsTheyAreAndStoresNoSecret(t *testing.T) {
	inWorld(t, approvers(`"ana"`), func(t *testing.T, w *world) {
		const command = "touch --password hunter2hunter2 && cat x/ghp_0123456789abcdefghijABCDEFGHIJ012345"
		allowed := w.run(command)
		w.press("ana", w.last("ana"), "Allow once")
		waiting := w.run(command)
		w.reload(approvers(`"ana"`) + `tools: {exec: {denylist: [{pattern: "rm"}]}}`)

		stored, err := w.store.Approval(t.Context(), waiting.Approval.ID)
		w.must(err)
		if evidence := string(stored.Evidence); evidence == "" || strings.Contains(evidence, "hunter2") || strings.Contains(evidence, "ghp_0") {
			t.Errorf("the evidence is %s", evidence)
		}
		if n := len(w.chat("ana")); n != 2 {
			t.Errorf("ana has %d cards for two requests", n)
		}
		w.press("ana", w.last("ana"), "Allow always")
		w.must(w.redeem(waiting))
		w.must(w.redeem(allowed))
	})
}

func TestANewRuleHoldsForAWaitingRequestAndAnUnusedAllowance(t *testing.T) {
	inWorld(t, approvers(`"ana", "bo"`), func(_ *testing.T, w *world) {
		allowed := w.run("touch x")
		w.press("ana", w.last("ana"), "Allow once")
		waiting := w.run("touch y")
		w.reload(approvers(`"ana", "bo"`) + `approvals: {rules: [{match: {command: "^touch"}, quorum: 2}]}`)

		w.refused(fault.Forbidden, w.redeem(allowed))
		w.refused(fault.NotOffered, w.decide(holder("ana", auth.Approve), waiting.Approval, approval.AllowAlways))
		w.press("ana", w.last("ana", "0 of 2"), "Allow once")
		w.expect(waiting.Approval, approval.Pending, "")

		w.reload(approvers(`"ana", "bo"`))
		w.press("ana", w.last("ana"), "Allow once")
		w.must(w.redeem(waiting))
	})
}

func TestARemovedApproverLosesTheirVoteAndTheirCardToTheirReplacement(t *testing.T) {
	const rule = `approvals: {rules: [{quorum: 2}]}`
	inWorld(t, approvers(`"ana", "bo"`)+rule, func(t *testing.T, w *world) {
		voted := w.run("touch voted")
		w.press("bo", w.last("bo"), "Allow once")
		allowed := w.run("touch allowed")
		w.press("bo", w.last("bo"), "Allow once")
		w.press("ana", w.last("ana"), "Allow once")
		w.failWith(func(to chat.Address) error {
			if to.User == "bo" {
				return errOffline
			}
			return nil
		})
		w.run("touch owed")

		w.reload(approvers(`"ana", "cy"`) + rule)
		w.failWith(nil)
		w.pass(5 * time.Minute)
		if bo, cy := w.chat("bo"), w.chat("cy"); len(bo) != 2 || len(cy) != 2 {
			t.Fatalf("bo has %d cards and cy %d, want 2 each", len(bo), len(cy))
		}
		w.refused(fault.Forbidden, w.redeem(allowed))
		w.press("ana", w.chat("ana")[0], "Allow once")
		w.expect(voted.Approval, approval.Pending, "")
		w.press("cy", w.chat("cy")[0], "Allow once")
		w.must(w.redeem(voted))
	})
}

func TestARevokedTokenTakesItsRequestsWaitsAndVotesWithIt(t *testing.T) {
	inWorld(t, approvers(`"ana"`)+`approvals: {rules: [{match: {command: "^deploy"}, quorum: 2}]}`, func(t *testing.T, w *world) {
		requester := w.issue(auth.Token{Scope: auth.Request})
		ruling, err := w.Router.Exec(t.Context(), requester, w.exec("touch x"), "")
		w.must(err)
		waiting, stop := w.Router.WhileValid(t.Context(), requester)
		defer stop()
		card, other := w.last("ana"), w.ask("other")
		w.revoke(requester)
		w.refused(fault.Unauthorized, context.Cause(waiting))
		w.holds(w.press("ana", card, "Allow always"), "token was revoked")
		w.expect(ruling.Approval, approval.Cancelled, approval.Revoked)
		w.expect(other, approval.Pending, "")
		_, err = w.Router.Exec(t.Context(), requester, w.exec("touch x"), "")
		w.refused(fault.Unauthorized, err)
		if grants := w.Router.Grants(admin); len(grants) > 0 {
			t.Errorf("stored %+v", grants)
		}

		bo := w.issue(auth.Token{Scope: auth.Approve, Person: "bo"})
		allowed, voted := w.run("touch y"), w.ask("deploy")
		w.must(w.decide(bo, allowed.Approval, approval.AllowOnce))
		w.must(w.decide(bo, voted, approval.AllowOnce))
		w.revoke(bo)
		w.restart()
		w.refused(fault.Forbidden, w.redeem(allowed))
		w.must(w.decide(holder("cy", auth.Approve), voted, approval.AllowOnce))
		w.expect(voted, approval.Pending, "")
	})
}

func TestAnAllowanceEndsAtExpiryOrAMinuteAfterALateAnswer(t *testing.T) {
	inWorld(t, approvers(`"ana"`)+`approvals: {timeout: "10m"}`, func(_ *testing.T, w *world) {
		early, earlyUsed, late, lateUsed := w.run("touch a"), w.run("touch b"), w.run("touch c"), w.run("touch d")
		allow := func(rulings ...wire.Ruling) {
			for _, ruling := range rulings {
				w.must(w.decide(admin, ruling.Approval, approval.AllowOnce))
			}
		}
		allow(early, earlyUsed)
		w.pass(10*time.Minute - time.Second)
		w.must(w.redeem(earlyUsed))
		allow(late, lateUsed)
		w.pass(59 * time.Second)
		w.refused(fault.Expired, w.redeem(early))
		w.must(w.redeem(lateUsed))
		w.pass(2 * time.Second)
		w.refused(fault.Expired, w.redeem(late))
		w.must(w.redeem(lateUsed)) // a repeat after a lost answer
	})
}

func TestADetachedRunLosesItsAllowanceWithTheGrantOrEntryThatGaveIt(t *testing.T) {
	inWorld(t, `tools: {exec: {allowlist: [{pattern: "mkdir"}]}}`, func(t *testing.T, w *world) {
		grant, err := w.Router.AddGrant(t.Context(), admin, approval.Grant{Pattern: "touch"})
		w.must(err)
		detach := func(text string) wire.Ruling {
			exec := w.exec(text)
			exec.Async = true
			ruling, err := w.Router.Exec(t.Context(), agent, exec, "")
			w.must(err)
			if ruling.Outcome != exchange.Allow {
				t.Fatal(ruling.Reason)
			}
			return ruling
		}
		byGrant, byEntry, kept := detach("touch x"), detach("mkdir x"), detach("mkdir y")
		w.must(w.redeem(kept))
		_, err = w.Router.RevokeGrant(t.Context(), admin, grant.ID)
		w.must(err)
		w.refused(fault.Forbidden, w.redeem(byGrant))
		w.reload("")
		w.refused(fault.Forbidden, w.redeem(byEntry))
	})
}

func TestAlwaysOnAPluginRequestIsRememberedForThatVeryRequest(t *testing.T) {
	inWorld(t, approvers(`"ana"`), func(t *testing.T, w *world) {
		ask := func(detail string, remembers bool) *approval.Record {
			return w.ask("", func(d *core.Direct) {
				d.Kind, d.Title, d.Detail, d.Remembers = approval.Plugin, "Refund", detail, remembers
			})
		}
		ask("order 1", false)
		w.press("ana", w.last("ana"), "Allow always")
		w.expect(ask("order 1", false), approval.Allowed, approval.ByPolicy)
		w.expect(ask("order 2", false), approval.Pending, "")

		w.expect(ask("order 1", true), approval.Pending, "")
		w.press("ana", w.last("ana"), "Allow always")
		if grants := w.Router.Grants(admin); len(grants) != 1 {
			t.Errorf("a requester that remembers for itself left %+v", grants)
		}
	})
}

func TestReplacingTheConfigsTokenRevokesIt(t *testing.T) {
	const first, second = "9f86d081884c7d659a2feaa0c55ad015", "2c26b46b68ffc68ff99b453c1d304134"
	with := func(secret string) string {
		return approvers(`"ana"`) + `gateway: {auth: {token: "` + secret + `"}}`
	}
	for name, replace := range map[string]func(*world){
		"on a reload":        func(w *world) { w.reload(with(second)) },
		"between two starts": func(w *world) { w.configure(with(second)); w.restart() },
		"by none":            func(w *world) { w.reload(approvers(`"ana"`)) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, with(first), func(t *testing.T, w *world) {
				// The second round shows that a secret which comes back works again, and can be revoked again.
				for range 2 {
					w.reload(with(first))
					old, err := w.Router.Authenticate(t.Context(), first, "api")
					w.must(err)
					waiting, err := w.try(old, "make")
					w.must(err)
					question := w.inquireAs(old, "s1", choice("Which?", "this", "that"))
					allowed := w.run("touch x")
					w.must(w.decide(old, allowed.Approval, approval.AllowOnce))
					w.restart()
					w.expect(waiting, approval.Pending, "")

					replace(w)
					w.expect(waiting, approval.Cancelled, approval.Revoked)
					w.stands(question, approval.QuestionClosed, string(approval.Withdrawn))
					w.refused(fault.Forbidden, w.redeem(allowed))
					w.refused(fault.Unauthorized, w.decide(old, w.ask("more"), approval.AllowOnce))
					for _, secret := range []string{first, ""} {
						_, err = w.Router.Authenticate(t.Context(), secret, "api")
						w.refused(fault.Unauthorized, err)
					}
				}
			})
		})
	}
}
