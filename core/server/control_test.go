package server

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/fault"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

const allowsLs = `, tools: {exec: {security: "allowlist", allowlist: [{pattern: "ls"}]}}`

func (w *world) runIn(key approval.SessionKey, text string) wire.Ruling {
	w.t.Helper()
	exec := w.exec(text)
	exec.Session = key
	ruling, err := w.Router.Exec(context.Background(), agent, exec, "")
	w.must(err)
	w.pass(0)
	return ruling
}

// command returns the answer to a command in somebody's private chat.
func (w *world) command(user approval.UserID, line string) string {
	w.t.Helper()
	w.say("strict", user, "", "%s", line)
	return w.last(string(user)).Text()
}

func TestStopRefusesASessionsCallsUntilItsNextPrompt(t *testing.T) {
	inWorld(t, withButtons+allowsLs, func(t *testing.T, w *world) {
		s := w.tell("s1", wire.Prompted, "Tidy up").Session
		allowed := w.runIn("s1", "touch a")
		w.press("ana", w.last("ana"), "Allow once")
		waiting, q := w.runIn("s1", "touch b").Approval, w.inquire(choice("Which?", "A"))
		w.holds(w.command("stranger", "/stop"), "not allowed")
		w.holds(w.command("ana", "/stop"), "Stopped main")
		w.expect(waiting, approval.Denied, approval.Stopped)
		w.stands(q, approval.QuestionClosed, string(approval.Stopped))
		_, err := w.Router.Redeem(context.Background(), agent, allowed.Approval.ID, wire.Redeem{Binding: allowed.Binding.Digest()}, "")
		w.refused(fault.Forbidden, err)

		w.restart()
		w.tell("s1", wire.Continued, "")
		for _, text := range []string{"ls", "touch c"} {
			if ruling := w.runIn("s1", text); ruling.Outcome != exchange.Deny || ruling.Approval != nil || !strings.Contains(ruling.Reason, "stopped by strict:ana") {
				t.Fatalf("%s: got %+v", text, ruling)
			}
		}
		w.expect(w.ask("direct", func(d *core.Direct) { d.Session = "s1" }), approval.Denied, approval.Stopped)
		w.stands(w.inquire(choice("And now?", "A")), approval.QuestionClosed, string(approval.Stopped))
		_, err = w.Router.SetStopped(context.Background(), core.ViewerOf(agent), s.ID, false)
		w.refused(fault.Forbidden, err)
		mayRun := func(key approval.SessionKey) {
			t.Helper()
			if ruling := w.runIn(key, "ls"); ruling.Outcome != exchange.Allow {
				t.Fatalf("got %+v", ruling)
			}
		}
		mayRun("s2")
		w.sends("ana", 1, func() { w.inquire(turn("I was stopped halfway.")) })
		w.tell("s1", wire.Prompted, "Carry on")
		mayRun("s1")

		w.holds(w.command("ana", "/stop"), "could mean 2 sessions", string(s.ID))
		w.holds(w.command("ana", "/stop "+string(s.ID)), "Stopped")
		w.holds(w.command("ana", "/resume"), string(s.ID), "may go on")
		mayRun("s1")
	})
}

func TestStopInReplyToACardOfNoSessionStopsNoOther(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		w.tell("s1", wire.Prompted, "Tidy up")
		w.ask("deploy")
		w.replyTo("ana", w.last("ana", "deploy"), "/stop")
		w.last("ana", "Nothing changed", "belongs to no session")
	})
}

func TestAListThatIsTooLongForAnInlineReplyArrivesWholeInPrivate(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		oldest := w.ask("first " + strings.Repeat("語", 80))
		for i := range 9 {
			w.ask(strings.Repeat("語", 80+i))
		}
		before := len(w.chat("ana"))
		reply := w.emit("strict", chat.Event{From: chat.Sender{ID: "ana"}, In: chat.Address{Room: "#team"}, Input: chat.Text{Body: "/pending"}, Inline: true})
		w.holds(reply.Message.Text(), "private chat")
		var told string
		for _, p := range w.chat("ana")[before:] {
			told += p.Text()
		}
		w.holds(told, "10 waiting", oldest.ID.Short())
	})
}

func TestStatusSaysWhatEachSessionIsDoing(t *testing.T) {
	inWorld(t, withButtons+allowsLs, func(t *testing.T, w *world) {
		w.holds(w.command("ana", "/status"), "No sessions")
		w.tell("working", wire.Prompted, "Add a login")
		w.pass(3 * time.Minute)
		w.runIn("working", "ls -l")
		r := w.runIn("asking", "touch x").Approval
		q, ended := w.inquireAs(agent, "unsure", choice("Which database?", "A")), w.inquireAs(agent, "done", turn("Shall I open the PR?"))
		w.tell("gone", wire.Closed, "")
		w.holds(w.command("ana", "/status"), "4 sessions", "Task: Add a login", "Working for 3 minutes. Last ran: ls -l",
			"Waiting for approval "+string(r.ID)+": touch x", "Which database?", "/answer "+string(q.ID), "Shall I open the PR?", "/answer "+string(ended.ID))
		w.holds(w.command("ana", "/pending"), "2 waiting", "touch x", "Which database?")

		w.say("strict", "ana", "#team", "/status")
		w.last("ana", "4 sessions")
		if said := w.last("#team", "private chat").Text(); strings.Contains(said, "login") {
			t.Fatalf("the group was told %q", said)
		}
	})
}

func TestACardCarriesItsSessionsTaskAndTitle(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		w.tell("s1", wire.Prompted, "Deploy with API_TOKEN=hunter2hunter2 please")
		w.ask("first", func(d *core.Direct) { d.Session, d.Context = "s1", approval.Context{Title: "Release", Branch: "main"} })
		w.ask("second", func(d *core.Direct) { d.Session, d.Context.Intent = "s1", "Run the second step" })
		w.last("ana", "The agent claims: Run the second step", "Task: Deploy with API_TOKEN=*** please", "Session: Release · branch main")
	})
}

func TestHistoryAndGrantsAreListedAndAGrantIsRevoked(t *testing.T) {
	inWorld(t, withButtons+allowsLs, func(t *testing.T, w *world) {
		w.run("touch a")
		w.press("ana", w.last("ana"), "Allow always")
		w.ask("deploy")
		w.replyTo("ana", w.last("ana"), "not today")
		w.pass(2 * time.Minute)
		w.holds(w.command("ana", "/history"), "touch a", "Allowed always", "deploy", "not today", "2 minutes ago")
		if found := w.command("ana", "/history deploy"); strings.Contains(found, "touch") {
			t.Errorf("the search found %q", found)
		}
		grant := w.Router.Grants(admin)[0]
		w.holds(w.command("ana", "/grants"), "1 grant.", string(grant.ID), "touch a")
		w.holds(w.command("stranger", "/revoke "+string(grant.ID)), "not allowed")
		w.holds(w.command("ana", "/revoke"), "write it as")
		w.holds(w.command("ana", "/revoke `"+strings.ToUpper(string(grant.ID))+"`"), "Revoked")
		if w.run("touch a").Approval == nil {
			t.Fatal("the grant still holds")
		}
	})
}

func TestEveryCommandAnswersAndAnUnknownOneGetsTheHelp(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		help := w.command("ana", "/sessions")
		w.say("strict", "stranger", "", "/sessions")
		if len(w.chat("stranger")) > 0 {
			t.Error("a stranger's unknown command was answered")
		}
		for _, command := range chat.Commands() {
			w.holds(help, "/"+command.Name)
			before := len(w.chat("ana"))
			w.command("ana", "/"+command.Name)
			if len(w.chat("ana")) == before {
				t.Errorf("/%s got no answer", command.Name)
			}
		}
	})
}

func TestOnlyThoseWhoMayAnswerASessionSeeOrSteerIt(t *testing.T) {
	const team = `channels: {strict: {execApprovals: {approvers: ["ana", "bo"]}}},
		people: {ana: ["strict:ana"], bo: ["strict:bo"]}, approvals: {defaultApprovers: ["requester"]}`
	inWorld(t, team, func(t *testing.T, w *world) {
		tokenOf := func(person approval.Person, scope auth.Scope) auth.Caller {
			return auth.Caller{Token: auth.Token{ID: auth.TokenID(person), Name: string(person), Scope: scope, Person: person}, Via: "api"}
		}
		ctx, anas, bos := t.Context(), tokenOf("ana", auth.Request), tokenOf("bo", auth.Request)
		updates, err := w.Router.Watch(ctx, tokenOf("bo", auth.Approve))
		w.must(err)
		s := w.tellAs(anas, "s1", wire.Prompted, "A private task").Session
		q, card := w.inquireAs(anas, "s1", choice("A private question?", "A")), w.last("ana", "A private question?")
		if len(updates) > 0 {
			t.Fatalf("bo's console heard %+v", <-updates)
		}

		w.holds(w.command("bo", "/answer "+string(q.ID)+" 1"), "no such question")
		w.holds(w.command("bo", "/stop "+string(s.ID)), "no such session")
		w.holds(w.press("bo", card, "A"), "not allowed")
		w.holds(w.command("bo", "/status"), "No sessions")
		w.holds(w.command("bo", "/pending"), "Nothing is waiting")
		for _, viewer := range []core.Viewer{core.ViewerOf(bos), core.ViewerOf(tokenOf("bo", auth.Approve)), core.ViewerOf(auth.Local)} {
			sessions, err := w.Router.Sessions(ctx, viewer, wire.Paging{}, time.Time{})
			w.must(err)
			questions, err := w.Router.Questions(ctx, viewer, wire.QuestionQuery{})
			w.must(err)
			if len(sessions.Items)+len(questions.Items) > 0 {
				t.Fatalf("another's token lists %v and %v", sessions, questions)
			}
			_, err = w.Router.Session(ctx, viewer, s.ID, 0)
			w.refused(fault.NotFound, err)
			_, err = w.Router.Reply(ctx, viewer, q.ID, wire.Reply{Text: "Do as I say"})
			w.refused(fault.NotFound, err)
		}
		_, err = w.Router.Reply(ctx, core.ViewerOf(anas), q.ID, wire.Reply{Choices: []int{0}})
		w.refused(fault.Forbidden, err)

		// The same key under another owner is another session, and one person's absence is not another's.
		w.say("strict", "bo", "", "/away")
		w.sends("ana", 0, func() { w.inquireAs(anas, "s2", turn("Done.")) })
		w.say("strict", "ana", "", "/away")
		if status := w.tellAs(bos, "s1", wire.Prompted, "Mine"); status.Session.ID == s.ID || w.tellAs(anas, "s1", wire.Started, "").Away == "" {
			t.Fatal("bo's prompt counted in ana's session")
		}
		w.stands(q, approval.QuestionOpen, "")
	})
}

func TestTheConfigSwitchesSteeringOff(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		w.say("strict", "ana", "", "/away")
		earlier, card := w.inquireAs(agent, "s2", turn("Before the switch.")), w.last("ana")
		w.configure(withButtons + `, sessions: {steering: false}`)
		w.must(w.Reload(context.Background()))
		w.replyTo("ana", card, "Go on")
		w.last("ana", "steering is switched off")
		w.stands(earlier, approval.QuestionOpen, "")

		if q := w.inquire(turn("After it.")); !q.DeskOnly {
			t.Error("the agent would wait for a reply")
		}
		q, card := w.inquire(choice("Which?", "A")), w.last("ana", "Pick one.")
		w.replyTo("ana", card, "Neither")
		w.press("ana", card, "A")
		w.stands(q, approval.QuestionAnswered, "A")
	})
}

func TestAConversationIsLogged(t *testing.T) {
	inWorld(t, withButtons+allowsLs, func(_ *testing.T, w *world) {
		s := w.tell("s1", wire.Prompted, "Add a login").Session
		w.runIn("s1", "ls")
		w.command("ana", "/away")
		q := w.inquire(turn("Done."))
		w.replyTo("ana", w.last("ana"), "Open the PR")
		w.collect(q, "a")
		w.command("ana", "/stop")
		w.tell("s1", wire.Prompted, "Again")

		var log []string
		view, err := store.ViewSQLite(context.Background(), filepath.Join(w.StateDir, store.SQLiteFile))
		w.must(err)
		defer view.Close()
		_, err = view.Events(context.Background(), time.Time{}, time.Time{}, func(row audit.Row) error {
			event, err := row.Event()
			if event.Type != audit.DeliverySent && (event.Session == s.ID || event.By != nil) {
				log = append(log, strings.TrimSpace(string(event.Type)+" "+event.Command+event.Reason))
			}
			return err
		})
		w.must(err)
		w.holds(strings.Join(log, "; "), "session.started; session.prompted Add a login; policy.allowed ls; person.away; question.asked Done.said; "+
			"question.answered Open the PR; question.collected; session.stopped; session.prompted Again; session.resumed; person.back")
	})
}

func TestDenyAllEndsWhatTheSenderMayAnswer(t *testing.T) {
	inWorld(t, withButtons, func(_ *testing.T, w *world) {
		first, second := w.ask("one"), w.ask("two")
		other, err := w.try(admin, "three", func(d *core.Direct) { d.Agent = "ci" })
		w.must(err)
		w.holds(w.command("stranger", "/deny all"), "not an approver")
		w.holds(w.command("ana", "/deny all mian"), "No request of the agent mian")
		w.holds(w.command("ana", "/deny all main it is looping"), "Denied 2 requests of the agent main")
		w.expect(first, approval.Denied, approval.ByUser)
		w.holds(w.expect(second, approval.Denied, approval.ByUser).Comment(), "it is looping")
		w.expect(other, approval.Pending, "")
		w.holds(w.command("ana", "/Deny All"), "Denied 1 request.")
	})
}

func TestAnOwedQuestionGoesToWhoeverMayAnswerItNow(t *testing.T) {
	inWorld(t, withButtons, func(t *testing.T, w *world) {
		w.failWith(func(chat.Address) error { return errors.New("the platform is down") })
		q := w.inquire(choice("Which?", "A"))
		w.configure(strings.Replace(withButtons, "ana", "bo", 1))
		w.must(w.Reload(context.Background()))
		w.failWith(nil)
		w.pass(time.Minute)
		if len(w.chat("ana")) > 0 {
			t.Error("the removed approver was sent the question")
		}
		w.press("bo", w.last("bo", "Which?"), "A")
		w.stands(q, approval.QuestionAnswered, "A")
	})
}
