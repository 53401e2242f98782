package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
)

const (
	ownerAna = `channels: {strict: {token: "t"}}, commands: {ownerAllowFrom: ["strict:ana"]},`
	// prompt is how soon a person must hear of anything that is not the flood.
	prompt = 3 * time.Second
)

// oneASecond makes the chats refuse a second call within a second, as Telegram does.
func (w *world) oneASecond() {
	pace := rate.NewLimiter(rate.Every(time.Second), 1)
	w.failWith(func(chat.Address) error {
		if pace.Allow() {
			return nil
		}
		return chat.RetryAfter(errors.New("429"), time.Second)
	})
}

// askAs makes n requests for an agent, without waiting for their cards.
func (w *world) askAs(name approval.AgentID, n int, command string) (records []*approval.Record) {
	w.t.Helper()
	caller := auth.Caller{Token: auth.Token{ID: auth.TokenID(name), Scope: auth.Request, Agent: name}, Via: "api"}
	for i := range n {
		record, err := w.try(caller, fmt.Sprintf("%s #%d.", command, i))
		w.must(err)
		records = append(records, record)
	}
	synctest.Wait()
	return records
}

// showing returns Ana's messages that hold text.
func (w *world) showing(text string) []post {
	return slices.DeleteFunc(w.chat("ana"), func(p post) bool { return !strings.Contains(p.Text(), text) })
}

func (w *world) openCards() []post {
	return slices.DeleteFunc(w.chat("ana"), func(p post) bool { return len(p.Actions) == 0 })
}

// expectCounts fails unless Ana has that many open cards, and one fold that says fold.
func (w *world) expectCounts(cards int, fold string) {
	w.t.Helper()
	folds := w.showing("more request")
	if open := len(w.openCards()); open != cards || len(folds) != 1 {
		w.t.Fatalf("the chat has %d open cards and %d folds, want %d and 1", open, len(folds), cards)
	}
	w.holds(folds[0].Text(), fold)
}

func TestAThousandRequestsDelayNoOtherCardReplyOrClosing(t *testing.T) {
	inWorld(t, ownerAna, func(t *testing.T, w *world) {
		w.oneASecond()
		w.askAs("runaway", 1000, "spin")
		w.pass(1500 * time.Millisecond)

		w.askAs("deployer", 1, "critical")
		w.press("ana", w.openCards()[0], "Deny")
		w.say("strict", "ana", "", "/whoami")
		w.pass(prompt)
		for _, text := range []string{"critical", "Denied by", "Your id"} {
			if len(w.showing(text)) != 1 {
				t.Errorf("after %s no message says %q", prompt, text)
			}
		}

		w.pass(time.Minute)
		w.expectCounts(10+1, "989 more requests from runaway")
		w.holds(w.showing("more request")[0].Text(), "/deny all runaway")
	})
}

func TestTenClosingsLetAnotherAgentsCardIn(t *testing.T) {
	inWorld(t, ownerAna, func(t *testing.T, w *world) {
		flood := w.askAs("runaway", 30, "spin")
		w.oneASecond()
		for _, r := range slices.Backward(flood) {
			w.must(w.decide(admin, r, approval.Deny))
		}
		w.askAs("deployer", 1, "critical")
		w.pass(prompt)
		if len(w.showing("critical")) != 1 {
			t.Error("the card waits behind another agent's closings")
		}
		w.pass(time.Minute)
		w.expectCounts(1, "No more requests from runaway")
	})
}

func TestFoldedCardsComeOutInOrderAsOthersAreAnsweredAcrossARestart(t *testing.T) {
	inWorld(t, ownerAna, func(t *testing.T, w *world) {
		flood := w.askAs("runaway", 25, "spin")
		w.pass(prompt)
		w.expectCounts(10, "15 more requests")

		w.must(w.decide(admin, flood[24], approval.Deny))
		w.pass(prompt)
		w.expectCounts(10, "14 more requests")

		w.restart()
		w.pass(prompt)
		w.expectCounts(10, "14 more requests")

		for i, r := range flood[:24] {
			card := w.openCards()[0]
			w.holds(card.Text(), fmt.Sprintf("spin #%d.", i))
			w.press("ana", card, "Allow once")
			w.expect(r, approval.Allowed, approval.ByUser)
			if open := len(w.openCards()); open != min(10, 23-i) {
				t.Fatalf("%d cards are open after %d answers", open, i+1)
			}
		}
		w.pass(prompt)
		w.expectCounts(0, "No more requests")
		if status, err := w.Router.Status(t.Context()); err != nil || status.Owed != 0 {
			t.Errorf("%d messages are still owed (%v)", status.Owed, err)
		}
	})
}

func TestAChatThatCannotEditIsToldOfTheFoldOnceAndWithNoCount(t *testing.T) {
	inWorld(t, byReaction, func(_ *testing.T, w *world) {
		w.askAs("runaway", 12, "spin")
		w.pass(prompt)
		w.askAs("runaway", 5, "again")
		w.pass(prompt)
		if len(w.chat("ana")) != 11 {
			w.t.Errorf("the chat has %d messages", len(w.chat("ana")))
		}
		w.last("ana", "More requests from runaway")
	})
}

func TestAFreezeHoldsQueuedCardsUntilItIsLifted(t *testing.T) {
	inWorld(t, ownerAna, func(t *testing.T, w *world) {
		w.oneASecond()
		w.askAs("runaway", 30, "spin")
		w.say("strict", "ana", "", "/freeze")
		w.pass(prompt)
		w.last("ana", "Frozen")
		w.pass(time.Minute)
		if messages := len(w.chat("ana")); messages != 2 {
			t.Fatalf("the chat has %d messages, want the first card and the reply", messages)
		}
		w.must(w.Router.SetFrozen(t.Context(), admin, false, ""))
		w.pass(time.Minute)
		w.expectCounts(10, "20 more requests")
	})
}

func TestThePartsOfALongCommandTakeTurnsWithOtherCards(t *testing.T) {
	inWorld(t, ownerAna, func(t *testing.T, w *world) {
		w.oneASecond()
		w.askAs("writer", 1, "echo "+strings.Repeat("§", 20_000))
		w.askAs("writer", 1, "its own")
		w.askAs("deployer", 1, "another's")
		w.pass(prompt)
		if open := len(w.openCards()); open != 2 {
			t.Errorf("%d of the two short cards have arrived", open)
		}
		w.pass(time.Minute)
		var count int
		for _, part := range w.showing(", part ") {
			count += strings.Count(part.Text(), "§")
		}
		if card := w.last("ana", "hortened"); count != 20_000 || len(card.Actions) == 0 {
			t.Errorf("the parts hold %d of 20000 characters, and the card has %d buttons", count, len(card.Actions))
		}
	})
}

func TestACardForAThreadThatIsGoneArrivesInItsChat(t *testing.T) {
	inWorld(t, oneApprover, func(t *testing.T, w *world) {
		w.failWith(func(to chat.Address) error {
			if to.Thread != "" {
				return chat.Permanent(errors.New("message thread not found"))
			}
			return nil
		})
		r := w.ask("deploy", from("strict", "ana"), func(d *core.Direct) { d.Origin.Thread = "7" })
		w.press("ana", w.last("ana", "deploy"), "Deny")
		w.expect(r, approval.Denied, approval.ByUser)
		if len(w.openCards()) > 0 {
			t.Error("the card kept its buttons")
		}
	})
}

func TestAChatThatIsStricterThanItsPaceIsStillServedAtItsFullRate(t *testing.T) {
	inWorld(t, `channels: {strict: {token: "t", execApprovals: {approvers: ["ana"], enabled: false}}},
		approvals: {exec: {enabled: true, mode: "targets", targets: [{channel: "strict", to: "#ops"}]}}`, func(t *testing.T, w *world) {
		const gap, latency = 3 * time.Second, 20 * time.Millisecond
		var last time.Time
		w.failWith(func(chat.Address) error {
			if time.Since(last) < gap {
				return chat.RetryAfter(errors.New("429"), gap)
			}
			time.Sleep(latency)
			last = time.Now()
			return nil
		})
		w.askAs("runaway", 10, "spin")
		w.pass(10 * gap)
		if sent := len(w.chat("#ops")); sent != 10 {
			t.Errorf("%d of 10 cards arrived in the time that the platform needs for them", sent)
		}
	})
}
