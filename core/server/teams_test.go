package server

import (
	"slices"
	"strings"
	"testing"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

const team = `
	channels: {strict: {token: "t", execApprovals: {approvers: ["ana", "bo"]}}, work: {token: "t", execApprovals: {approvers: ["ana2"]}}},
	people: {ana: ["strict:ana", "work:ana2"], bo: ["strict:bo"], cy: ["strict:cy"]},
	commands: {ownerAllowFrom: ["strict:ana"]},`

func holder(person approval.Person, scope auth.Scope) auth.Caller {
	return auth.Caller{Token: auth.Token{ID: auth.TokenID("t-" + person + approval.Person(scope)), Name: "laptop", Scope: scope, Person: person}, Via: "cli"}
}

func TestAQuorumCountsPeopleAndSurvivesARestart(t *testing.T) {
	inWorld(t, team+`approvals: {rules: [{name: "prod", match: {command: "^deploy"}, quorum: 2}]}`, func(_ *testing.T, w *world) {
		r := w.ask("deploy")
		w.press("ana", w.last("ana"), "Allow once")
		w.restart()
		w.holds(w.press("ana2", w.last("ana2", "1 of 2"), "Allow once"), "already counted")
		w.must(w.decide(holder("ana", auth.Approve), r, approval.AllowOnce))
		w.refused(fault.Forbidden, w.decide(admin, r, approval.AllowOnce))
		w.refused(fault.Forbidden, w.decide(holder("anna", auth.Approve), r, approval.AllowOnce))
		w.expect(r, approval.Pending, "")

		w.press("bo", w.last("bo", "1 of 2"), "Allow once")
		w.expect(r, approval.Allowed, approval.ByUser)
		w.last("ana2", "Allowed once by strict:ana, strict:bo")

		r = w.ask("deploy again")
		w.press("ana", w.last("ana"), "Allow once")
		w.press("bo", w.last("bo"), "Deny")
		w.expect(r, approval.Denied, approval.ByUser)
	})
}

func TestTheRequesterIsBarredOnEveryChannel(t *testing.T) {
	inWorld(t, team+`approvals: {rules: [{name: "four eyes", barRequester: true}]}`, func(_ *testing.T, w *world) {
		byToken, err := w.try(holder("ana", auth.Request), "deploy", func(d *core.Direct) { d.RequestedBy = "cy" })
		w.must(err)
		for _, r := range []*approval.Record{byToken, w.ask("migrate", from("strict", "ana"))} {
			w.say("work", "ana2", "", "/approve %s allow-once", r.ID)
			w.last("ana2", "does not let the requester")
			w.refused(fault.Forbidden, w.decide(holder("ana", auth.Approve), r, approval.AllowOnce))
			w.refused(fault.Forbidden, w.decide(admin, r, approval.AllowOnce))
			w.say("strict", "bo", "", "/approve %s allow-once", r.ID)
			w.expect(r, approval.Allowed, approval.ByUser)
		}
	})
}

func TestABackupIsAskedAfterTheDelayAndEitherCanAnswer(t *testing.T) {
	inWorld(t, team+`approvals: {rules: [{name: "cover", escalate: {after: "2m", to: ["cy"]}}]}`, func(t *testing.T, w *world) {
		quick, byBackup, byFirst, byShell := w.ask("quick"), w.ask("one"), w.ask("two"), w.ask("three")
		w.must(w.decide(admin, quick, approval.Deny))
		w.pass(time.Minute)
		w.restart()
		w.say("strict", "cy", "#lobby", "/approve %s allow-once", byBackup.ID)
		w.expect(byBackup, approval.Pending, "")
		if early := w.chat("cy"); len(early) > 0 {
			t.Fatalf("the backup was asked early: %s", early[0].Text())
		}

		w.pass(time.Minute + time.Second)
		cards := w.chat("cy")
		if len(cards) != 3 {
			t.Fatalf("the backup has %d cards, want 3", len(cards))
		}
		w.press("cy", cards[0], "Allow once")
		w.say("strict", "ana", "", "/approve %s allow-once", byFirst.ID)
		w.must(w.decide(holder("cy", auth.Approve), byShell, approval.AllowOnce))
		for _, r := range []*approval.Record{byBackup, byFirst, byShell} {
			w.expect(r, approval.Allowed, approval.ByUser)
		}
	})
}

func TestNeitherAGrantNorTheAllowlistGetsRoundARule(t *testing.T) {
	inWorld(t, team+`tools: {exec: {allowlist: [{pattern: "touch"}]}},
		approvals: {rules: [{name: "prod", match: {command: "^(touch|mkdir) prod"}, quorum: 2}]}`, func(t *testing.T, w *world) {
		_, err := w.Router.AddGrant(t.Context(), admin, approval.Grant{Pattern: "mkdir"})
		w.must(err)
		for _, command := range []string{"touch dev", "mkdir dev"} {
			if ruling := w.run(command); ruling.Outcome != exchange.Allow {
				t.Errorf("%s: %s", command, ruling.Reason)
			}
		}
		for _, command := range []string{"touch prod", "mkdir prod", `touch x && /usr/bin/mkdir "pr"od`, `env sh -c 'mkdir prod'`} {
			r := w.run(command).Approval
			if r == nil || r.Status != approval.Pending || r.Terms.Quorum != 2 || r.Allows(approval.AllowAlways) {
				t.Errorf("%s: %+v", command, r)
			}
		}
	})
}

func TestATimedGrantPassesThenAsksAndOutlastsARestart(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.say("strict", "ana", "", "/approve %s allow-always —for 30m", w.run("touch x").Approval.ID)
		w.last("ana", "for 30 minutes")
		w.say("strict", "ana", "", "/approve %s allow-always --for 30m", w.run("touch y").Approval.ID)
		w.pass(10 * time.Minute)
		w.restart()
		x, y := w.run("touch x"), w.run("touch y")
		if x.Outcome != exchange.Allow || len(x.Grants) != 1 || len(y.Grants) != 1 {
			t.Fatalf("at minute 10: %+v and %+v", x.Verdict, y.Verdict)
		}
		var logged string
		db, _, err := w.store.Database(t.Context())
		w.must(err)
		w.must(db.QueryRow("SELECT data FROM events ORDER BY seq DESC LIMIT 1").Scan(&logged))
		w.holds(logged, "policy.allowed", string(y.Grants[0]))

		_, err = w.Router.RevokeGrant(t.Context(), admin, y.Grants[0])
		w.must(err)
		w.expect(w.run("touch y").Approval, approval.Pending, "")
		w.pass(21 * time.Minute)
		w.expect(w.run("touch x").Approval, approval.Pending, "")
	})
}

func TestAFreezeStopsEveryAllowUntilAnOwnerLiftsIt(t *testing.T) {
	inWorld(t, team+`tools: {exec: {allowlist: [{pattern: "ls"}]}}`, func(t *testing.T, w *world) {
		waiting, allowed := w.ask("waiting"), w.ask("allowed")
		w.must(w.decide(admin, allowed, approval.AllowOnce))
		w.say("strict", "eve", "", "/freeze")
		w.last("eve", "not allowed")
		w.say("strict", "bo", "", "/freeze leaked key")
		w.restart()

		if ruling := w.run("ls"); ruling.Outcome != exchange.Deny || !strings.Contains(ruling.Reason, "leaked key") {
			t.Errorf("an allowlisted command got %+v", ruling.Verdict)
		}
		w.expect(w.ask("new"), approval.Denied, approval.Frozen)
		w.refused(fault.Frozen, w.decide(admin, waiting, approval.AllowOnce))
		_, err := w.Router.Redeem(t.Context(), agent, allowed.ID, wire.Redeem{}, "")
		w.refused(fault.Frozen, err)

		w.say("strict", "bo", "", "/unfreeze")
		w.last("bo", "only an owner")
		w.refused(fault.Forbidden, w.Router.SetFrozen(t.Context(), holder("bo", auth.Approve), false, ""))
		w.say("strict", "ana", "", "/unfreeze")
		w.must(w.decide(admin, waiting, approval.AllowOnce))
	})
}

func TestAGroupIsNotShownCommandsThatWereSentInPrivate(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.ask("secret-plan")
		w.say("strict", "ana", "#ops", "/pending")
		w.say("strict", "eve", "", "/pending")
		leaks := func(p post) bool { return strings.Contains(p.Text(), "secret-plan") }
		w.last("#ops", "1 not shown here")
		if slices.ContainsFunc(slices.Concat(w.chat("#ops"), w.chat("eve")), leaks) {
			t.Error("the command leaked")
		}
		w.say("strict", "ana", "", "/pending")
		w.last("ana", "1 waiting", "secret-plan")
	})
}

func TestAskFallbackDoesNotGetRoundARule(t *testing.T) {
	inWorld(t, `tools: {exec: {askFallback: "full"}}, approvals: {rules: [{name: "ci", match: {agents: ["main"]}, quorum: 2}]}`, func(_ *testing.T, w *world) {
		w.expect(w.ask("deploy"), approval.Denied, approval.NoRoute)
		w.expect(w.run("touch x").Approval, approval.Denied, approval.NoRoute)
	})
}

func TestPendingShowsOwnersTheirRequestsThatWaitForOthers(t *testing.T) {
	inWorld(t, team+`approvals: {defaultApprovers: ["bo"]}`, func(t *testing.T, w *world) {
		r, err := w.try(holder("cy", auth.Request), "deploy-plan")
		w.must(err)
		w.say("strict", "cy", "", "/pending")
		w.last("cy", "Nothing is waiting for you", "1 of your own waiting for others", r.ID.Short(), "deploy-plan")
		w.say("strict", "bo", "", "/pending")
		w.last("bo", "1 waiting for you", "deploy-plan")

		w.say("strict", "cy", "#ops", "/pending")
		w.say("strict", "ana", "", "/pending")
		for _, p := range []post{w.last("#ops", "1 not shown here"), w.last("ana", "Nothing is waiting")} {
			if strings.Contains(p.Text(), "deploy-plan") {
				t.Errorf("the command leaked in %q", p.Text())
			}
		}

		w.say("strict", "cy", "", "/approve %s allow-once", r.ID)
		w.expect(r, approval.Pending, "")
		w.must(w.decide(holder("bo", auth.Approve), r, approval.Deny))
		w.say("strict", "cy", "", "/history")
		w.last("cy", "deploy-plan", "Denied")
	})
}
