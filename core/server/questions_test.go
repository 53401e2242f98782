package server

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
)

const (
	withButtons = `channels: {strict: {execApprovals: {approvers: ["ana"]}}}`
	withText    = `channels: {text: {allowFrom: ["ana"]}}, approvals: {exec: {enabled: true, mode: "targets", targets: [{channel: "text", to: "ana"}]}}`
)

func inSession(key approval.SessionKey) wire.Caller { return wire.Caller{Session: key, Host: "laptop"} }

func choice(text string, labels ...string) approval.Inquiry {
	in := approval.Inquiry{Text: text}
	for _, label := range labels {
		in.Options = append(in.Options, approval.Option{Label: label})
	}
	return in
}

func (w *world) inquireAs(caller auth.Caller, key approval.SessionKey, in approval.Inquiry) *approval.Question {
	w.t.Helper()
	q, err := w.Router.Inquire(context.Background(), caller, wire.Question{Caller: inSession(key), Inquiry: in, Project: "/src/shop"}, "")
	w.must(err)
	synctest.Wait()
	return q
}

func (w *world) inquire(in approval.Inquiry) *approval.Question {
	w.t.Helper()
	return w.inquireAs(agent, "s1", in)
}

// stands fails unless the question now has that status, and that answer or cause.
func (w *world) stands(q *approval.Question, status approval.QuestionStatus, answerOrCause string) *approval.Question {
	w.t.Helper()
	synctest.Wait()
	now, err := w.Router.Question(context.Background(), core.ViewerOf(admin), q.ID, 0)
	w.must(err)
	got := string(now.Cause)
	if now.Status == approval.QuestionAnswered {
		got = now.Answer()
	}
	if now.Status != status || got != answerOrCause {
		w.t.Fatalf("%.40q is %s (%s), want %s (%s)", q.Text, now.Status, got, status, answerOrCause)
	}
	return now
}

func (w *world) typeIn(user approval.UserID, p post, text chat.Text) {
	w.t.Helper()
	w.emit(p.account.Channel, chat.Event{From: chat.Sender{ID: user}, In: p.to, Input: text})
	synctest.Wait()
}

func (w *world) replyTo(user approval.UserID, p post, words string) {
	w.t.Helper()
	w.typeIn(user, p, chat.Text{Body: words, ReplyTo: p.ref})
}

func TestAQuestionIsAnsweredWithAButtonAcrossARestart(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		q := w.inquire(choice("Which database?", "Postgres", "SQLite"))
		card := w.last("ana", "Question: main · laptop · /src/shop", "Which database?", "/answer "+string(q.ID))
		w.restart()
		woken := make(chan *approval.Question)
		go func() {
			answered, _ := w.Router.Question(context.Background(), core.ViewerOf(agent), q.ID, time.Hour)
			woken <- answered
		}()
		w.holds(w.press("stranger", card, "SQLite"), "not allowed")
		asked := time.Now()
		w.press("ana", card, "SQLite")
		if answered := <-woken; answered.Answer() != "SQLite" || time.Since(asked) > 0 {
			t.Fatalf("after %s the waiter got %+v", time.Since(asked), answered)
		}
		w.holds(w.press("ana", card, "Postgres"), "Too late", "already answered")
		w.stands(q, approval.QuestionAnswered, "SQLite")
		if closed := w.reread(card); len(closed.Actions) > 0 || !strings.Contains(closed.Text(), "Answered by strict:ana: SQLite") {
			t.Fatalf("the card is %+v", closed)
		}
	})
}

func TestSeveralOptionsAreTickedAndThenSent(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		in := choice("Extras?", "Auth", "Logs", "Mail")
		in.Multiple = true
		q, card := w.inquire(in), w.last("ana")
		w.holds(w.press("ana", card, "Done"), "at least one")
		for _, label := range []string{"Mail", "Logs", "Auth", "Logs"} {
			w.press("ana", card, label)
		}
		w.stands(q, approval.QuestionOpen, "")
		var labels []string
		for _, action := range w.reread(card).Actions {
			labels = append(labels, action.Label)
		}
		if !slices.Equal(labels, []string{"✓ Auth", "Logs", "✓ Mail", "Done"}) {
			t.Fatalf("the buttons are %q", labels)
		}
		w.press("ana", card, "Done")
		w.stands(q, approval.QuestionAnswered, "Auth, Mail")
	})
}

func TestWithoutButtonsOptionsAreNumbers(t *testing.T) {
	inWorld(t, withText, func(_ *testing.T, w *world) {
		q, card := w.inquire(choice("Which database?", "Postgres", "SQLite")), w.last("ana", "1. Postgres\n2. SQLite", "Reply with a number")
		w.replyTo("ana", card, "1 2")
		w.last("ana", "one option only")
		w.say("text", "ana", "", "2")
		w.last("ana", "Nothing was sent", "/answer "+string(q.ID))
		w.replyTo("ana", card, "2")
		w.stands(q, approval.QuestionAnswered, "SQLite")
		w.last("ana", "Answered by text:ana: SQLite")

		q = w.inquire(choice("Which port?", "80", "443"))
		w.say("text", "ana", "", "/answer %s neither:\nuse TOKEN=hunter2hunter2", strings.ToUpper(string(q.ID)))
		w.stands(q, approval.QuestionAnswered, "neither:\nuse TOKEN=***")
	})
}

func TestAPlanArrivesWholeAndOnlyItsButtonApprovesIt(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		text := "# Plan\n" + strings.Repeat("A step of the plan.\n", 200) + "The last step."
		q := w.inquire(approval.Inquiry{Kind: approval.KindPlan, Text: text})
		posts, whole := w.chat("ana"), ""
		for _, p := range posts[:len(posts)-1] {
			whole += p.Text()
		}
		if strings.Count(whole, "A step of the plan.") != 200 || !strings.Contains(whole, "The last step.") {
			t.Fatalf("the plan arrived as:\n%s", whole)
		}
		w.replyTo("ana", posts[0], "yes")
		if sentBack := w.stands(q, approval.QuestionAnswered, "yes"); len(sentBack.Reply.Choices) > 0 {
			t.Fatal("words approved a plan")
		}
		q = w.inquire(approval.Inquiry{Kind: approval.KindPlan, Text: "A shorter plan."})
		w.press("ana", w.last("ana", "A shorter plan."), "Approve")
		w.stands(q, approval.QuestionAnswered, "Approve")
	})
}

func TestTheDeskAndThePhoneRaceAndTheLoserCloses(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		q, card := w.inquire(choice("Which?", "A", "B")), w.last("ana")
		w.tell("s1", wire.AnsweredAtDesk, "")
		w.stands(q, approval.QuestionClosed, string(approval.AtTerminal))
		w.holds(w.reread(card).Text(), "answered at the terminal")
		w.holds(w.press("ana", card, "A"), "Too late", "answered at the terminal")

		q = w.inquire(choice("And now?", "A", "B"))
		w.pass(30 * time.Minute)
		w.last("ana", "nobody replied in time")
		w.stands(q, approval.QuestionClosed, string(approval.Timeout))
	})
}

func TestAQuestionThatReachesNobodyIsClosedAtOnce(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		w.failWith(func(chat.Address) error { return chat.Permanent(errors.New("blocked")) })
		w.stands(w.inquire(choice("Which?", "A")), approval.QuestionClosed, string(approval.Undeliverable))
		w.configure("")
		w.restart()
		w.stands(w.inquire(choice("Which?", "A")), approval.QuestionClosed, string(approval.NoRoute))
	})
}

func TestAReplyToARequestDeniesItWhateverItSays(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		for _, words := range []string{"yes", "allow-once", "/usr/bin/make is the one to use", "1"} {
			r, card := w.ask("make "+words), w.last("ana", "A reply to this card denies it")
			w.replyTo("stranger", card, words)
			w.expect(r, approval.Pending, "")
			w.replyTo("ana", card, words)
			if denied := w.expect(r, approval.Denied, approval.ByUser); denied.Comment() != words {
				t.Errorf("the agent is told %q, want %q", denied.Comment(), words)
			}
		}
		r := w.ask("make")
		w.replyTo("ana", w.last("ana"), "/approve "+string(r.ID)+" allow-once")
		w.expect(r, approval.Allowed, approval.ByUser)
	})
}

func TestAReplyMayStartAsACommandDoesUnlessItIsAMistypedOne(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		for _, words := range []string{"/src/app is the folder", "/tmp is the folder", "/dev", "!important", "!start with the tests"} {
			q := w.inquire(choice("Where?"))
			w.replyTo("ana", w.last("ana", "Where?"), words)
			w.stands(q, approval.QuestionAnswered, words)
		}
		r, card := w.ask("deploy"), w.last("ana")
		for typed, meant := range map[string]string{
			"/aprove " + r.ID.Short() + " allow-once": "/approve?", "!sotp": "/stop?", "/pendng": "/pending?", "/allow": "/approve ID allow-once?",
			"/unfreeze needs a test": "/unfreeze?", "/status returns 500": "/status?",
		} {
			w.replyTo("ana", card, typed)
			w.last("ana", "Nothing was sent", "did you mean "+meant)
		}
		w.say("strict", "ana", "", "!important")
		w.last("ana", "These are the commands")
		w.replyTo("stranger", card, "!important")
		w.expect(r, approval.Pending, "")
		w.replyTo("ana", card, "!important: use staging")
		w.holds(w.expect(r, approval.Denied, approval.ByUser).Comment(), "!important: use staging")
	})
}

func TestAQuestionIsNoRequest(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		q, r := w.inquire(choice("May I?", "Allow once", "Deny")), w.ask("deploy")
		w.say("strict", "ana", "", "/approve %s allow-once", q.ID)
		w.last("ana", "not found")
		w.say("strict", "ana", "", "/answer %s 1", r.ID)
		w.last("ana", "no such question")
		w.say("strict", "ana", "", "/answer %s 1", q.ID)
		_, err := w.Router.Redeem(context.Background(), agent, approval.ID(q.ID), wire.Redeem{}, "")
		w.refused(fault.NotFound, err)
		w.expect(r, approval.Pending, "")
	})
}

func TestABadQuestionIsRefusedWithItsCause(t *testing.T) {
	inWorld(t, withButtons+`, limits: {maxPendingPerAgent: 1}`, func(t *testing.T, w *world) {
		ask := func(q wire.Question, key string) (*approval.Question, error) {
			return w.Router.Inquire(context.Background(), agent, q, key)
		}
		for want, q := range map[string]wire.Question{
			"needs a text":      {Inquiry: choice(" ", "A")},
			"has no label":      {Inquiry: choice("Which?", "A", " ")},
			"two options":       {Inquiry: choice("Which?", "A", "A")},
			"at most 10":        {Inquiry: choice("Which?", strings.Split("abcdefghijk", "")...)},
			"longer than 256":   {Inquiry: choice(strings.Repeat("x", 256<<10+1))},
			"kind must be":      {Inquiry: approval.Inquiry{Kind: "exec", Text: "ls"}},
			"name a sessionKey": {Inquiry: approval.Inquiry{Kind: approval.KindTurn}},
			"not a chat":        {Inquiry: choice("Hello?"), Caller: wire.Caller{Origin: &approval.Origin{Channel: "strict", To: "stranger"}}},
		} {
			if _, err := ask(q, ""); fault.CodeOf(err) == "" || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		first, err := ask(wire.Question{Inquiry: choice("Which?", "A")}, "key")
		w.must(err)
		again, err := ask(wire.Question{Inquiry: choice("Which?", "A")}, "key")
		w.must(err)
		if again.ID != first.ID {
			t.Error("a repeated call asked twice")
		}
		_, err = ask(wire.Question{Inquiry: choice("Another?", "A")}, "key")
		w.refused(fault.Conflict, err)
		_, err = ask(wire.Question{Inquiry: choice("Another?", "A")}, "")
		w.refused(fault.TooManyPending, err)
	})
}

func TestAnUnaskedCallCannotAimASessionAtAStranger(t *testing.T) {
	inWorld(t, withButtons+`, tools: {exec: {security: "full", ask: "off"}}`, func(t *testing.T, w *world) {
		exec := w.exec("ls")
		exec.Session, exec.Origin = "s1", &approval.Origin{Channel: "strict", To: "stranger"}
		_, err := w.Router.Exec(context.Background(), agent, exec, "")
		w.must(err)
		w.inquire(choice("Hello?"))
		w.last("ana", "Hello?")
		if len(w.chat("stranger")) > 0 {
			t.Fatal("the stranger was sent the question")
		}
	})
}
