package server

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/wire"
)

func (w *world) tellAs(caller auth.Caller, key approval.SessionKey, event wire.Happening, prompt string) wire.SessionStatus {
	w.t.Helper()
	told := wire.SessionEvent{Caller: inSession(key), Event: event, Project: "/src/shop"}
	told.Context.Task = prompt
	status, err := w.Router.Tell(context.Background(), caller, told)
	w.must(err)
	synctest.Wait()
	return status
}

func (w *world) tell(key approval.SessionKey, event wire.Happening, prompt string) wire.SessionStatus {
	w.t.Helper()
	return w.tellAs(agent, key, event, prompt)
}

func turn(message string) approval.Inquiry {
	return approval.Inquiry{Kind: approval.KindTurn, Text: message}
}

// collect returns the words that a waiter would give its agent, or nothing.
func (w *world) collect(q *approval.Question, claim string) string {
	w.t.Helper()
	outcome, err := w.Router.Collect(context.Background(), agent, q.ID, claim)
	synctest.Wait()
	if err != nil || !outcome.Applied {
		return ""
	}
	return outcome.Question.Answer()
}

// sends fails unless act sends a chat exactly that many cards about the end of a turn.
func (w *world) sends(name string, want int, act func()) {
	w.t.Helper()
	before := len(w.chat(name))
	act()
	got := 0
	for _, p := range w.chat(name)[before:] {
		if strings.HasPrefix(p.Text(), "Finished") || strings.HasPrefix(p.Text(), "Failed") {
			got++
		}
	}
	if got != want {
		w.t.Fatalf("%s was sent %d ends of turn, want %d", name, got, want)
	}
}

func TestTheEndOfATurnIsSentOnlyToSomebodyWhoIsAway(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		work := func(d time.Duration, message string) func() {
			return func() {
				w.tell("s1", wire.Prompted, "Go")
				w.pass(d)
				w.inquire(turn(message))
			}
		}
		w.sends("ana", 0, work(time.Minute, "Quick."))
		w.sends("ana", 1, func() { w.tell("s1", wire.Idle, "") })
		w.sends("ana", 0, func() { w.tell("s1", wire.Idle, "") })
		w.sends("ana", 1, work(5*time.Minute, "Slow."))

		w.sends("ana", 0, work(time.Minute, "Held."))
		w.sends("ana", 0, func() { w.say("strict", "stranger", "", "/away") })
		w.sends("ana", 1, func() { w.say("strict", "ana", "", "/away") })
		w.restart()
		w.sends("ana", 1, func() { w.inquireAs(agent, "s2", turn("Another session.")) })
		w.say("strict", "ana", "", "/back")
		w.sends("ana", 0, func() { w.inquireAs(agent, "s3", turn("After /back.")) })

		w.say("strict", "ana", "", "/away")
		w.sends("ana", 0, work(time.Second, "A prompt ends the absence."))
	})
}

func TestAReplyContinuesItsSessionOnce(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		w.tell("s1", wire.Prompted, "Add a login")
		w.say("strict", "ana", "", "/away")
		in := turn("Done, with API_TOKEN=hunter2hunter2. Shall I open the PR?")
		in.Detail = "2 files changed"
		q := w.inquire(in)
		if again := w.inquire(in); again.ID != q.ID {
			t.Fatal("a turn that was reported twice ended twice")
		}
		card := w.last("ana", "Finished: main", "API_TOKEN=***", "Shall I open the PR?", "2 files changed")
		w.replyTo("ana", card, "Yes, open it")
		w.restart()
		if first, repeat, other := w.collect(q, "a"), w.collect(q, "a"), w.collect(q, "b"); first != "Yes, open it" || repeat != first || other != "" {
			t.Fatalf("the waiters got %q, %q and %q", first, repeat, other)
		}
		// Most agents report the reply as a prompt, which is no sign of anybody at the desk.
		if status := w.tell("s1", wire.Prompted, "Yes, open it\n"); status.Away != approval.SaidAway || status.Session.Task != "Yes, open it" {
			t.Fatalf("got %+v", status)
		}
		w.say("strict", "ana", "", "/back")
		failed := turn("API error")
		failed.Failed = true
		w.inquire(failed)
		if next := w.last("ana", "Failed: main"); next.ReplyTo != card.ref {
			t.Errorf("the session's next message replies to %q, and not to its first", next.ReplyTo)
		}
	})
}

func TestALateReplyIsRefusedAndToldWhy(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		for why, overtake := range map[string]func(q *approval.Question){
			"moved on":         func(*approval.Question) { w.tell("s1", wire.Prompted, "Something else") },
			"to another turn":  func(*approval.Question) { w.ask("ls", func(d *core.Direct) { d.Session = "s1" }) },
			"session has ende": func(*approval.Question) { w.tell("s1", wire.Closed, "") },
			"no longer waiting": func(q *approval.Question) {
				_, err := w.Router.CancelQuestion(context.Background(), agent, q.ID, wire.Cancel{})
				w.must(err)
			},
		} {
			for _, replyFirst := range []bool{false, true} {
				w.tell("s1", wire.Prompted, "Go")
				w.say("strict", "ana", "", "/away")
				q, card := w.inquire(turn("Done.")), w.last("ana", "Done.")
				sent := len(w.chat("ana"))
				if replyFirst {
					w.replyTo("ana", card, "Go on")
					overtake(q)
				} else {
					overtake(q)
					w.replyTo("ana", card, "Go on")
				}
				if words := w.collect(q, "a"); words != "" {
					t.Fatalf("%s: the agent got %q", why, words)
				}
				var told string
				for _, p := range w.chat("ana")[sent:] {
					told += p.Text()
				}
				w.holds(told, why)
			}
		}
		w.tell("s1", wire.Prompted, "Go")
		w.say("strict", "ana", "", "/away")
		q, card := w.inquire(turn("And then it was killed.")), w.last("ana", "killed")
		w.replyTo("ana", card, "Go on")
		w.pass(time.Minute)
		w.last("ana", "The reply was not delivered", "did not pick it up")
		if words := w.collect(q, "a"); words != "" {
			t.Fatalf("the agent got %q after the person was told that it had not", words)
		}
	})
}

func TestTheLastMessageOfAnAgentThatQuitsAtOnceStillArrives(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		w.say("strict", "ana", "", "/away")
		w.failWith(func(chat.Address) error { return errors.New("the platform is slow") })
		end := turn("The nightly job is done.")
		end.DeskOnly = true
		w.inquire(end)
		w.tell("s1", wire.Closed, "")
		w.failWith(nil)
		w.pass(time.Minute)
		w.last("ana", "The nightly job is done.", "takes no reply")
	})
}

func TestARestoredStoreTakesNoReplyToAnEarlierTurn(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		q := w.inquire(turn("Done."))
		_, err := core.CloseRestored(t.Context(), w.store, w.Log, admin.Actor(), core.Revocations{})
		w.must(err)
		w.stands(q, approval.QuestionClosed, string(approval.Withdrawn))
	})
}

func TestASubagentsCallLeavesItsSessionsTurnOpen(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		q := w.inquire(turn("The search goes on in the background."))
		w.ask("ls", func(d *core.Direct) { d.Session, d.Context.Subagent = "s1", "Explore" })
		w.stands(q, approval.QuestionOpen, "")
	})
}

func TestNothingBlocksAPersonWhoIsAtTheDesk(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		blocking := choice("Which?", "A", "B")
		blocking.Blocking = true
		notice, card := w.inquire(blocking), w.last("ana", "Waiting at the desk", "Answer it at the terminal")
		if !notice.DeskOnly || len(card.Actions) > 0 {
			t.Fatalf("got %+v", notice)
		}
		w.replyTo("ana", card, "1")
		w.last("ana", "takes no reply from here")
		w.ask("ls", func(d *core.Direct) { d.Session = "s1" })
		w.stands(notice, approval.QuestionClosed, string(approval.AtTerminal))

		w.say("strict", "ana", "", "/away")
		held, free := w.inquire(blocking), w.inquireAs(agent, "s2", turn("Done."))
		w.stands(held, approval.QuestionOpen, "")
		w.say("strict", "ana", "", "/back")
		w.stands(held, approval.QuestionClosed, string(approval.BackAtDesk))
		w.stands(free, approval.QuestionOpen, "")

		w.say("strict", "ana", "", "/away")
		held = w.inquire(blocking)
		w.tell("s3", wire.Prompted, "In another terminal")
		w.stands(held, approval.QuestionClosed, string(approval.BackAtDesk))
	})
}

func TestWordsInASessionsThreadGoToItsOneOpenCard(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		inThisSession := func(d *core.Direct) { d.Session = "s1" }
		first, root := w.ask("deploy", inThisSession), w.last("ana")
		other := w.inquireAs(agent, "s2", choice("In another session?"))
		q := w.inquire(choice("Which?"))
		say := func(user approval.UserID, words string) { w.typeIn(user, root, chat.Text{Body: words, Root: root.ref}) }
		say("ana", "the second")
		w.last("ana", "several cards")
		w.expect(first, approval.Pending, "")

		w.press("ana", root, "Allow once")
		say("stranger", "the first")
		say("ana", "the second")
		w.stands(q, approval.QuestionAnswered, "the second")
		say("ana", "no, the third")
		w.last("ana", "Too late")
		w.stands(other, approval.QuestionOpen, "")
	})
}

func TestALateReplyInAThreadReachesNoNewerCard(t *testing.T) {
	inWorld(t, withButtons+`, sessions: {longTurn: "1ns"}`, func(_ *testing.T, w *world) {
		finish := func(text string) *approval.Question {
			w.pass(time.Second)
			return w.inquire(turn(text))
		}
		w.tell("s1", wire.Prompted, "Go")
		finish("One.")
		root := w.last("ana", "One.")
		say := func(words string, written time.Time) {
			w.emit("strict", chat.Event{From: chat.Sender{ID: "ana"}, In: root.to, Input: chat.Text{Body: words, Root: root.ref}, At: written})
		}

		// The session moves on at the desk while the reply is being typed.
		w.tell("s1", wire.Prompted, "At the desk")
		second := finish("Two.")
		say("For the first", time.Now())
		w.last("ana", "Nothing was sent", "only just ended", "/answer "+string(second.ID))
		w.stands(second, approval.QuestionOpen, "")

		// A reply that the platform held back is judged by its own time.
		held := time.Now()
		w.pass(time.Hour)
		say("For the first", held)
		w.stands(second, approval.QuestionOpen, "")
		written := time.Now()
		say("For the second", written)
		w.holds(w.collect(second, "a"), "For the second")

		// The platform repeats it after a restart, when the agent has gone on.
		w.pass(time.Second)
		request := w.ask("deploy", func(d *core.Direct) { d.Session = "s1" })
		w.restart()
		say("For the second", written)
		w.last("ana", "Nothing was sent", "before the card", "/deny "+request.ID.Short())
		w.expect(request, approval.Pending, "")

		// One's own answer leaves no doubt about the next card, and nor does a clock that is far out.
		say("Not yet", time.Now())
		w.expect(request, approval.Denied, approval.ByUser)
		third := finish("Three.")
		say("For the third", time.Now().Add(-24*time.Hour))
		w.stands(third, approval.QuestionAnswered, "For the third")
	})
}

func TestWordsInAThreadReachNoCardOutsideIt(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		w.inquire(choice("Which?", "A"))
		root := w.last("ana")
		w.press("ana", root, "A")
		outside := w.inquire(choice("And then?"))
		root.to.Thread = "under the first"
		w.typeIn("ana", root, chat.Text{Body: "B after all", Root: root.ref})
		w.last("ana", "Too late")
		w.stands(outside, approval.QuestionOpen, "")
	})
}

func TestWordsInAThreadThatStartsAtNoCardAreRefusedAloud(t *testing.T) {
	inWorld(t, `channels: {strict: {execApprovals: {approvers: ["ana"]}}},
		approvals: {exec: {enabled: true, mode: "targets", targets: [{channel: "strict", to: "ana", threadId: "7"}]}}`, func(_ *testing.T, w *world) {
		r := w.ask("deploy")
		in := post{account: w.last("ana").account, to: chat.Address{User: "ana", Thread: "7"}}
		w.typeIn("ana", in, chat.Text{Body: "use staging", Root: "somebody else's"})
		w.last("ana", "Nothing was sent", "/deny ID your words")
		w.expect(r, approval.Pending, "")
	})
}

func TestWordsInAThreadWaitForACardThatIsShownButNotYetStored(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		first, root := w.ask("deploy", func(d *core.Direct) { d.Session = "s1" }), w.last("ana")
		w.mu.Lock()
		w.sent = func(post) { time.Sleep(2 * time.Second) }
		w.mu.Unlock()
		w.inquire(choice("Which?"))
		w.last("ana", "Which?")
		w.typeIn("ana", root, chat.Text{Body: "the second", Root: root.ref})
		w.expect(first, approval.Pending, "")
		w.last("ana", "several cards")
	})
}

// Whatever the order of prompts, ends of turn, replies, delays and restarts, the words that a waiter gets
// were written for its own turn, that turn is its session's latest, and nobody else gets them.
func TestAReplyNeverLandsInAnotherTurn(t *testing.T) {
	inWorld(t, withButtons+`, sessions: {longTurn: "1ns"}`, func(t *testing.T, w *world) {
		type ended struct {
			q    *approval.Question
			card post
		}
		random := rand.New(rand.NewPCG(18, 0))
		var turns []ended
		current := map[approval.SessionKey]approval.QuestionID{}
		delivered := 0
		for step := range 400 {
			key := approval.SessionKey(fmt.Sprint("s", random.IntN(2)))
			var recent ended
			if len(turns) > 0 {
				recent = turns[len(turns)-1-random.IntN(min(len(turns), 3))]
			}
			switch act := random.IntN(40); {
			case act < 8 || recent.q == nil:
				w.tell(key, wire.Started, "")
				w.pass(time.Second)
				q := w.inquireAs(agent, key, turn(fmt.Sprint("Turn ", step)))
				posts := w.chat("ana")
				for _, p := range posts[max(0, len(posts)-2):] {
					if strings.Contains(p.Text(), string(q.ID)) {
						turns = append(turns, ended{q, p})
					}
				}
				current[key] = q.ID
			case act < 12:
				w.tell(key, []wire.Happening{wire.Prompted, wire.Continued, wire.Closed}[random.IntN(3)], "At the desk")
				delete(current, key)
			case act < 24:
				w.replyTo("ana", recent.card, "For "+string(recent.q.ID))
			case act < 38:
				words := w.collect(recent.q, fmt.Sprint(step))
				if words == "" {
					continue
				}
				if words != "For "+string(recent.q.ID) || current[recent.q.SessionKey] != recent.q.ID {
					t.Fatalf("step %d: the waiter of %s got %q, and its session is at %q", step, recent.q.ID, words, current[recent.q.SessionKey])
				}
				delete(current, recent.q.SessionKey)
				delivered++
			case act < 39:
				w.pass(2 * time.Minute)
			default:
				w.restart()
			}
		}
		if delivered < 5 {
			t.Fatalf("only %d replies were delivered, which shows little", delivered)
		}
	})
}

func TestAPromptThatOnlyHoldsTheLastReplyWasTypedAtTheDesk(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		w.say("strict", "ana", "", "/away")
		q := w.inquire(turn("Shall I go on?"))
		w.replyTo("ana", w.last("ana", "Shall I go on?"), "ok")
		w.collect(q, "a")
		if status := w.tell("s1", wire.Prompted, "look at the tests"); status.Away != "" || status.Session.Task != "look at the tests" {
			t.Errorf("got %+v", status)
		}
	})
}
