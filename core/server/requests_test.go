package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
)

func TestARequestExpiresAfterThirtyMinutesForGood(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		r := w.ask("deploy")
		card := w.last("ana")
		w.pass(30*time.Minute - time.Millisecond)
		w.expect(r, approval.Pending, "")
		w.pass(time.Millisecond)
		if closed := w.last("ana", "expired"); len(closed.Actions) > 0 {
			t.Error("the card kept its buttons")
		}
		w.holds(w.press("ana", card, "Allow once"), "Already decided", "expired")
		w.expect(r, approval.Expired, approval.Timeout)
	})
}

func TestAskFallbackSettlesOnlyWhatNobodyCanTake(t *testing.T) {
	for fallback, want := range map[string]approval.Status{"deny": approval.Denied, "allowlist": approval.Denied, "full": approval.Allowed} {
		t.Run(fallback, func(t *testing.T) {
			inWorld(t, `tools: {exec: {askFallback: "`+fallback+`", denylist: [{pattern: "rm"}]}}`, func(t *testing.T, w *world) {
				w.expect(w.ask("deploy"), want, approval.NoRoute)
				w.expect(w.run("touch x").Approval, want, approval.NoRoute)
				w.expect(w.ask("rm -rf x"), approval.Denied, approval.ByPolicy)
				w.expect(w.ask("bot approve abcd"), approval.Denied, approval.NoRoute)

				_, err := w.Router.Watch(t.Context(), admin)
				w.must(err)
				w.expect(w.ask("deploy"), approval.Pending, "")
			})
		})
	}
}

func TestAnAnswerThatWasNotOfferedLeavesTheRequestPending(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		r := w.ask("deploy")
		w.refused(fault.NotOffered, w.decide(admin, r, approval.AllowAlways))
		w.refused(fault.Invalid, w.decide(admin, r, "maybe"))
		_, err := w.Router.Decide(t.Context(), admin, r.ID, wire.Answer{Decision: approval.AllowOnce, Kind: approval.Plugin})
		w.refused(fault.Invalid, err)
		w.say("strict", "ana", "", "/approve %s allow-always", r.ID)
		w.last("ana", "allow-always is unavailable", "allow-once or deny")
		w.expect(r, approval.Pending, "")
	})
}

func TestAButtonWorksOnlyAsItWasIssued(t *testing.T) {
	inWorld(t, `channels: {strict: {token: "t", execApprovals: {approvers: ["ana"]}}, work: {token: "t", execApprovals: {approvers: ["ana"], enabled: false}}}`,
		func(_ *testing.T, w *world) {
			r := w.ask("deploy")
			card := w.last("ana")
			token := string(card.Actions[0].Token)
			seq, _, _ := strings.Cut(token, ".")
			for _, forged := range []string{"", seq + "..1", seq + ".AAAAAAAAAAAAAAAAAAAAAAAAAA.1", "zz" + token, string(r.ID)} {
				card.Actions = []chat.Action{{Label: "Allow once", Token: chat.Token(forged)}}
				w.holds(w.press("ana", card, "Allow once"), "not from this gateway")
			}
			card.Actions[0].Token, card.account.Channel = chat.Token(token), "work"
			w.holds(w.press("ana", card, "Allow once"), "not from this gateway")
			w.expect(r, approval.Pending, "")
		})
}

func TestAnAllowanceIsRedeemedOnceByItsRequesterForItsCommand(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		ruling := w.run("touch x")
		r, bound := ruling.Approval, wire.Redeem{Binding: ruling.Binding.Digest()}
		redeem := func(caller auth.Caller, what wire.Redeem, claim string) error {
			_, err := w.Router.Redeem(t.Context(), caller, r.ID, what, claim)
			return err
		}
		w.refused(fault.Conflict, redeem(agent, bound, "mine"))
		_, err := w.Router.Report(t.Context(), agent, r.ID, wire.Progress{})
		w.refused(fault.Conflict, err)
		w.must(w.decide(admin, r, approval.AllowOnce))

		w.refused(fault.Forbidden, redeem(admin, bound, "mine"))
		w.refused(fault.Conflict, redeem(agent, wire.Redeem{}, "mine"))
		w.refused(fault.Conflict, redeem(agent, wire.Redeem{Binding: w.run("touch y").Binding.Digest()}, "mine"))
		w.must(redeem(agent, bound, "mine"))
		w.restart()
		w.must(redeem(agent, bound, "mine"))
		w.refused(fault.Conflict, redeem(agent, bound, "another process"))
		w.refused(fault.Conflict, redeem(agent, bound, ""))

		r = w.ask("deploy --password one")
		w.must(w.decide(admin, r, approval.AllowOnce))
		w.refused(fault.Conflict, redeem(agent, wire.Redeem{Command: "deploy --password two"}, ""))
		w.refused(fault.Conflict, redeem(agent, wire.Redeem{Command: "deploy --password one", Cwd: "/srv/other"}, ""))
		w.must(redeem(agent, wire.Redeem{Command: "deploy --password one", Cwd: "/srv/app"}, ""))
		if again, err := w.Router.Redeem(t.Context(), agent, r.ID, wire.Redeem{}, ""); err != nil || again.Applied {
			t.Errorf("a repeat without a key gave applied %v and %v", again.Applied, err)
		}
		w.refused(fault.Conflict, redeem(agent, wire.Redeem{}, "another process"))
	})
}

func TestEachCallerSeesOnlyItsOwnRequests(t *testing.T) {
	inWorld(t, "", func(t *testing.T, w *world) {
		wait := func(d *core.Direct) { d.Unrouted = true }
		plain := w.ask("plain", wait)
		aimed := w.ask("aimed", wait, func(d *core.Direct) { d.Devices = []approval.DeviceID{"phone%"} })
		for want, token := range map[string]auth.Token{
			"aimed plain": {Scope: auth.Admin},
			"plain":       {Scope: auth.Approve},
			"aimed":       {Scope: auth.Approve, Device: "phone%"},
			"":            {Scope: auth.Approve, Device: "phone"},
			" ":           {Scope: auth.Request, Agent: "other"},
		} {
			caller := auth.Caller{Token: token}
			page, err := w.Router.List(t.Context(), caller, wire.Query{})
			w.must(err)
			var listed, read []string
			for _, r := range page.Items {
				listed = append(listed, r.Command)
			}
			for _, r := range []*approval.Record{aimed, plain} {
				if _, err := w.Router.Get(t.Context(), caller, r.ID); err == nil {
					read = append(read, r.Command)
				}
			}
			if want := strings.Fields(want); !slices.Equal(listed, want) || !slices.Equal(read, want) {
				t.Errorf("%+v lists %v and reads %v, want %v", token, listed, read, want)
			}
		}
	})
}

func TestAPrefixNeverGuesses(t *testing.T) {
	inWorld(t, oneApprover, func(_ *testing.T, w *world) {
		one, two := w.ask("job", named("abcd-one")), w.ask("job", named("abcd-two"))
		w.say("strict", "ana", "", "/approve abcd allow-once")
		w.last("ana", "more than one")
		w.say("strict", "ana", "", "/approve ab allow-once")
		w.last("ana", "not found")
		w.say("strict", "ana", "", "  /APPROVE   ABCD-O   Allow Once ")
		w.expect(one, approval.Allowed, approval.ByUser)

		// The prefix now fits one pending request, but it may be a late answer to the other.
		w.say("strict", "ana", "", "/approve abcd allow-once")
		w.expect(two, approval.Pending, "")
	})
}

func TestThePendingLimitIsPerAgentAndOutlastsARestart(t *testing.T) {
	inWorld(t, oneApprover+`limits: {maxPendingPerAgent: 2}`, func(_ *testing.T, w *world) {
		first := w.ask("one")
		w.ask("two")
		for range 2 {
			_, err := w.try(agent, "three")
			w.refused(fault.TooManyPending, err)
			w.restart()
		}
		_, err := w.try(admin, "three", func(d *core.Direct) { d.Agent = "other" })
		w.must(err)
		w.must(w.decide(admin, first, approval.Deny))
		w.expect(w.ask("three"), approval.Pending, "")
	})
}

func TestARetryGetsTheDenialWithoutRinging(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.say("strict", "ana", "", "/approve %s deny use staging", w.ask("deploy").ID)
		rung := len(w.chat("ana"))
		if r := w.expect(w.ask("deploy"), approval.Denied, approval.Repeated); r.Reason != "use staging" || len(w.chat("ana")) != rung {
			t.Errorf("the retry got %q and the chat %d more messages", r.Reason, len(w.chat("ana"))-rung)
		}
		w.expect(w.ask("deploy --staging"), approval.Pending, "")
		w.pass(time.Minute)
		w.expect(w.ask("deploy"), approval.Pending, "")
	})
}

func TestABareDenialIsRepeatedOnlyForAgents(t *testing.T) {
	inWorld(t, oneApprover+`agents: {list: [{id: "coder", tools: {exec: {preset: "coding"}}}]}`, func(_ *testing.T, w *world) {
		retry := func(edit func(*core.Direct)) *approval.Record {
			first, err := w.try(admin, "deploy", edit)
			w.must(err)
			w.must(w.decide(admin, first, approval.Deny))
			again, err := w.try(admin, "deploy", edit)
			w.must(err)
			return again
		}
		w.expect(retry(func(*core.Direct) {}), approval.Pending, "")
		w.expect(retry(func(d *core.Direct) { d.Session = "s" }), approval.Denied, approval.Repeated)
		w.expect(retry(func(d *core.Direct) { d.Agent = "coder" }), approval.Denied, approval.Repeated)
	})
}

func TestFollowUpsReachTheSessionAndTheChat(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.say("strict", "ana", "#ops", "/help")
		w.pass(time.Minute) // the group's pace would hold back a third message
		async := func(session approval.SessionKey) func(*core.Direct) {
			return func(d *core.Direct) { d.Async, d.Session, d.TimeoutMs = true, session, 1000 }
		}
		ran := w.ask("build", async("s"), from("strict", "#ops"))
		w.must(w.decide(admin, ran, approval.AllowOnce))
		for _, progress := range []wire.Progress{{Running: true}, {Running: true}, {Result: approval.Result{ExitCode: 3, Output: "API_TOKEN=hunter2hunter2"}}, {}} {
			_, err := w.Router.Report(t.Context(), agent, ran.ID, progress)
			w.must(err)
		}
		w.last("#ops", "Exec finished (id "+string(ran.ID)+", exit 3)", "API_TOKEN=***")

		w.ask("unanswered", async("s"))
		w.ask("no session, so the group is not told", async(""), from("strict", "#ops"))
		w.pass(time.Minute)
		items, err := w.Router.FollowUps(t.Context(), agent, wire.FollowUpQuery{Session: "s"})
		w.must(err)
		var got []string
		for _, f := range items {
			got = append(got, fmt.Sprint(f.Type, " ", f.Deliver))
		}
		if want := []string{"running true", "finished true", "denied false"}; !slices.Equal(got, want) || len(w.chat("#ops")) != 3 {
			t.Errorf("the session has %q, want %q, and the group has %d messages", got, want, len(w.chat("#ops")))
		}

		strict := func(d *core.Direct) { d.Deliver = new(true) }
		_, err = w.try(agent, "build", strict)
		w.refused(fault.Invalid, err)
		w.ask("build", strict, func(d *core.Direct) { d.BestEffortDeliver = true })
	})
}

func TestAReloadTakesAnApproversRightAtOnceAndABadOneChangesNothing(t *testing.T) {
	inWorld(t, twoApprovers, func(t *testing.T, w *world) {
		r := w.ask("deploy")
		w.configure(oneApprover)
		w.must(w.Reload(t.Context()))
		w.holds(w.press("bo", w.last("bo"), "Allow once"), "not allowed")

		w.configure(`chanels: {}`)
		if err := w.Reload(t.Context()); err == nil {
			t.Fatal("a bad config was loaded")
		}
		w.press("ana", w.last("ana"), "Allow once")
		w.expect(r, approval.Allowed, approval.ByUser)
	})
}

// Whatever mix of answers, withdrawals, restarts and time comes, the first ending stands and every card shows it.
func TestTheFirstEndingStands(t *testing.T) {
	steps := rapid.SliceOfN(rapid.SampledFrom([]string{"Allow once", "Deny", "withdraw", "wait", "restart", "outage"}), 1, 6)
	endings := map[string]approval.Status{"Allow once": approval.Allowed, "Deny": approval.Denied, "withdraw": approval.Cancelled, "wait": approval.Expired}
	inWorld(t, twoApprovers, func(t *testing.T, w *world) {
		for seed := range 30 {
			r := w.ask(fmt.Sprint("job ", seed), func(d *core.Direct) { d.TimeoutMs = 2000 })
			cards, want := []post{w.last("ana"), w.last("bo")}, approval.Status("")
			for i, step := range append(steps.Example(seed), "wait") {
				switch card := cards[i%2]; step {
				case "withdraw":
					_, err := w.Router.Cancel(t.Context(), agent, r.ID, wire.Cancel{})
					w.must(err)
				case "wait":
					w.pass(2 * time.Second)
				case "restart":
					w.restart()
				case "outage":
					w.failWith(always(fmt.Errorf("500")))
				default:
					w.press(card.to.User, card, step)
				}
				if want == "" {
					want = endings[step]
				}
			}
			w.failWith(nil)
			w.pass(5 * time.Second)
			for _, card := range cards {
				if now := w.reread(card); len(now.Actions) > 0 || !strings.HasPrefix(strings.ToLower(now.Text()), string(want)) {
					t.Fatalf("after %q a card shows %q, want %s", steps.Example(seed), now.Text(), want)
				}
			}
		}
	})
}

func TestARequesterCannotReachAskFallbackByHidingFromTheApprovers(t *testing.T) {
	inWorld(t, oneApprover+`tools: {exec: {askFallback: "full"}}`, func(_ *testing.T, w *world) {
		for _, hide := range []func(*core.Direct){
			func(d *core.Direct) { d.Devices = []approval.DeviceID{"no such device"} },
			func(d *core.Direct) { d.NoChats = true },
			func(d *core.Direct) { d.Silent = true },
		} {
			w.expect(w.ask("deploy", hide), approval.Denied, approval.NoRoute)
		}
	})
}

func TestTheKindIsStoredAndNeverReadFromTheID(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		if id := w.ask("Send mail", plugin).ID; !strings.HasPrefix(string(id), "plugin:") {
			t.Errorf("a plugin request has the id %s", id)
		}
		disguised := w.ask("deploy", named("plugin:disguise"))
		_, err := w.Router.Decide(t.Context(), admin, disguised.ID, wire.Answer{Decision: approval.AllowOnce, Kind: approval.Plugin})
		w.refused(fault.Invalid, err)
		_, err = w.Router.Decide(t.Context(), admin, disguised.ID, wire.Answer{Decision: approval.AllowOnce, Kind: approval.Exec})
		w.must(err)
	})
}

func TestARequesterWhoMayNotAnswerCanStillAsk(t *testing.T) {
	inWorld(t, `channels: {strict: {token: "t", allowFrom: ["cy"], execApprovals: {approvers: ["ana"]}}}`, func(t *testing.T, w *world) {
		r := w.ask("deploy", from("strict", "cy"))
		w.say("strict", "cy", "", "/approve %s allow-once", r.ID)
		w.last("cy", "not allowed")
		w.press("ana", w.last("ana"), "Allow once")
		if by := w.expect(r, approval.Allowed, approval.ByUser).ResolvedBy; by.User != "ana" || by.Channel != "strict" {
			t.Errorf("the record names %+v", by)
		}
	})
}

func TestAnAccountThatIsReconnectingIsStillARoute(t *testing.T) {
	inWorld(t, oneApprover+`tools: {exec: {askFallback: "full"}}`, func(t *testing.T, w *world) {
		w.failWith(always(errOffline))
		w.restart()
		if state := w.accounts.Health()[0].State; state != wire.Reconnecting {
			t.Fatalf("the account is %s", state)
		}
		r := w.expect(w.ask("deploy"), approval.Pending, "")
		w.failWith(nil)
		w.pass(time.Minute)
		w.press("ana", w.last("ana"), "Allow once")
		w.expect(r, approval.Allowed, approval.ByUser)
	})
}

func TestAShortLifetimeEndsOnTime(t *testing.T) {
	inWorld(t, oneApprover, func(_ *testing.T, w *world) {
		w.ask("long")
		r := w.ask("short", func(d *core.Direct) { d.TimeoutMs = 100 })
		w.pass(100 * time.Millisecond)
		w.expect(r, approval.Expired, approval.Timeout)
	})
}

func TestANewAdminTokenInTheConfigEndsTheOldOnesConnections(t *testing.T) {
	const old, other = "the-first-admin-token-0123456789", "the-other-admin-token-0123456789"
	inWorld(t, `gateway: {auth: {token: "`+old+`"}}`, func(t *testing.T, w *world) {
		caller, err := w.Router.Authenticate(t.Context(), old, "api")
		w.must(err)
		updates, err := w.Router.Watch(t.Context(), caller)
		w.must(err)
		connected, disconnect := w.Router.WhileValid(t.Context(), caller)
		defer disconnect()
		bystander, leave := w.Router.WhileValid(t.Context(), agent)
		defer leave()

		w.configure(`gateway: {auth: {token: "` + other + `"}}`)
		w.must(w.Reload(t.Context()))
		if connected.Err() == nil || bystander.Err() != nil {
			t.Fatalf("the old token's connection has %v, and another's %v", connected.Err(), bystander.Err())
		}
		if _, open := <-updates; open {
			t.Error("the old token still hears of changes")
		}
	})
}

func TestAnIdempotencyKeyStandsForOneRequestOfOneRequester(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		keyed := func(d *core.Direct) { d.IdempotencyKey = "k" }
		first := w.ask("deploy", keyed)
		if again := w.ask("deploy", keyed); again.ID != first.ID || len(w.chat("ana")) != 1 {
			t.Errorf("the repeat of %s made %s, and the chat has %d cards", first.ID, again.ID, len(w.chat("ana")))
		}
		_, err := w.try(agent, "destroy", keyed)
		w.refused(fault.Conflict, err)
		other, err := w.try(admin, "deploy", keyed)
		w.must(err)
		if other.ID == first.ID {
			t.Error("another token got the first one's request")
		}
	})
}

func TestAnOperatorUIIsNoRouteForWhatItCannotSee(t *testing.T) {
	inWorld(t, "", func(t *testing.T, w *world) {
		updates, err := w.Router.Watch(t.Context(), auth.Caller{Token: auth.Token{Scope: auth.Approve, Device: "phone"}, Via: "openclaw"})
		w.must(err)
		w.expect(w.ask("for anyone"), approval.Denied, approval.NoRoute)
		aimed := w.expect(w.ask("aimed", func(d *core.Direct) { d.Devices = []approval.DeviceID{"phone"} }), approval.Pending, "")
		if first := <-updates; first.Approval.ID != aimed.ID {
			t.Errorf("the device heard of %q", first.Approval.Command)
		}
	})
}
