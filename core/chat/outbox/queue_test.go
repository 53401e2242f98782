package outbox

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"approvalbot/core/approval"
	"approvalbot/core/store"
	_ "approvalbot/internal/seeded"
)

func TestAQueueLosesNothingAndKeepsItsLimitsInAnyOrderOfEvents(t *testing.T) {
	classes := []store.Class{store.Card, store.Card, store.Card, store.Notice, store.Reply, store.Update, store.Cleanup}
	rapid.Check(t, func(t *rapid.T) {
		var q queue
		var seq int64
		queued := map[*job]bool{}
		lastCard := map[store.Requester]int64{}
		isQueued := func(class store.Class) bool {
			return slices.ContainsFunc(slices.Collect(maps.Keys(queued)), func(j *job) bool { return j.Class == class })
		}
		send := func(frozen bool) (sent bool) {
			j := q.pop(frozen)
			switch {
			case j == nil:
				return false
			case j.Class != store.Reply && isQueued(store.Reply):
				t.Fatalf("%+v went before a reply", j.Owed)
			case j.Class == store.Cleanup && (isQueued(store.Update) || isQueued(store.Notice)):
				t.Fatal("cleaning up went before a message")
			case j.Class == store.Card && (frozen || j.Seq < lastCard[j.Requester]):
				t.Fatalf("the card %d went out of order, or during a freeze: %t", j.Seq, frozen)
			case len(q.backlogOf(j.Requester).open) > maxOpenCards:
				t.Fatalf("%+v has too many open cards", j.Requester)
			case !queued[j] && j.Class != store.Fold:
				t.Fatalf("%+v went twice", j.Owed)
			case j.Class == store.Card:
				lastCard[j.Requester] = j.Seq
			}
			delete(queued, j)
			q.served(j)
			return true
		}
		answerAll := func(*rapid.T) {
			for _, b := range q.backlogs {
				clear(b.open)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"owe": func(t *rapid.T) {
				requester := store.Requester{Agent: rapid.SampledFrom([]approval.AgentID{"a", "b", "c"}).Draw(t, "agent")}
				class := rapid.SampledFrom(classes).Draw(t, "class")
				for range rapid.IntRange(1, 15).Draw(t, "count") {
					seq++
					j := &job{Owed: store.Owed{Seq: seq, Class: class, Requester: requester}}
					queued[j] = true
					q.push(j, false)
				}
			},
			"send": func(t *rapid.T) {
				frozen := rapid.Bool().Draw(t, "frozen")
				for range rapid.IntRange(1, 15).Draw(t, "count") {
					send(frozen)
				}
			},
			"answer": answerAll,
			"prune":  func(*rapid.T) { q.prune() },
		})
		answerAll(t)
		for send(false) {
			answerAll(t)
		}
		if len(queued) > 0 {
			t.Fatalf("%d messages were never sent", len(queued))
		}
	})
}
