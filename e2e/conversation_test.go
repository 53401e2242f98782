package e2e

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// showing waits for a message that holds text, in any chat or thread.
func showing(tb testing.TB, fake adaptertest.Stage, text string) adaptertest.Message {
	tb.Helper()
	return fake.Await(tb, func(m adaptertest.Message) bool { return strings.Contains(m.Text, text) })
}

func TestASessionIsSteeredFromEveryChannel(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		g, person := startChatGateway(t, forwardToApprovers(c), c), c.User(0)
		ctx, cancel := context.WithTimeout(t.Context(), 3*adaptertest.Patience)
		defer cancel()
		caller := wire.Caller{Agent: "claude", Session: "s1", Context: approval.Context{Title: "Login page"}}
		// converse puts something to the person, lets them act on its card, and returns what the agent hears.
		converse := func(in approval.Inquiry, act func(adaptertest.Message)) string {
			t.Helper()
			q, err := g.admin.Inquire(ctx, wire.Question{Caller: caller, Inquiry: in})
			if err == nil {
				act(showing(t, c, "answer "+string(q.ID)))
				q, err = g.admin.AwaitReply(ctx, q)
			}
			if err != nil {
				t.Fatalf("%q: %v", in.Text, err)
			}
			return q.Answer()
		}

		c.ask(t, 0, c.dm(0), "away", "You are away")
		extras := approval.Inquiry{Text: "Which extras?", Options: []approval.Option{{Label: "Auth"}, {Label: "Logs"}, {Label: "Mail"}}, Multiple: true}
		chosen := converse(extras, func(card adaptertest.Message) {
			if len(card.Buttons) == 0 {
				c.Reply(person, card, "3, 1")
				return
			}
			for _, label := range []string{"Mail", "Auth"} {
				c.Press(person, card, label).AwaitAnswer(t)
			}
			c.Press(person, card, "Done")
		})
		if chosen != "Auth, Mail" {
			t.Errorf("the agent heard %q", chosen)
		}

		subject := approval.Subject{Kind: approval.Exec, Command: "make deploy", Agent: caller.Agent, Session: caller.Session}
		ticket, err := g.admin.Ask(ctx, wire.Ask{Subject: subject})
		if err != nil {
			t.Fatal(err)
		}
		c.Reply(person, showing(t, c, "make deploy"), "yes, but to staging")
		if err := ticket.Await(ctx); err == nil || !strings.Contains(err.Error(), "yes, but to staging") {
			t.Errorf("the reply to a request led to %v", err)
		}

		const words = "stop there and open the PR"
		end := approval.Inquiry{Kind: approval.KindTurn, Text: "Shall I open the PR?", Detail: "2 files changed"}
		if heard := converse(end, func(card adaptertest.Message) { c.Reply(person, card, words) }); heard != words {
			t.Errorf("the agent heard %q", heard)
		}
		c.ask(t, 0, c.dm(0), "status", "Login page")
	})
}

func TestAScriptsQuestionIsAnsweredInAChatOrOnTheCommandLine(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	ask := g.Bot("ask", "--title", "Deploy where?", "--option", "eu, west", "--option", "us-east")
	card := showing(t, tg, "Deploy where?")
	g.Bot("pending").Expect(0, "question: Deploy where?")
	tg.Reply(tg.User(0), card, "nowhere")
	showing(t, tg, "takes no words")
	tg.Press(tg.User(0), card, "eu, west")
	if out := ask.Expect(0).Stdout; out != "eu, west\n" {
		t.Errorf("the script got %q", out)
	}

	ask = g.Bot("ask", "--title", "Which ones?", "--option", "a", "--option", "b", "--option", "c", "--multiple")
	id := ask.AwaitStderr(`id (\w+)`)[1]
	g.Bot("show", id).Expect(0, "Which ones?", "3. c")
	g.Bot("answer", id, "1").Expect(77, "operator token")
	g.Operator("answer", id, "4").Expect(64, "numbered 1 to 3")
	g.Operator("answer", id, "3", "1").Expect(0, "a, c")
	g.Operator("answer", id, "2").Expect(1, "no longer open")
	if out := ask.Expect(0).Stdout; out != "a\nc\n" {
		t.Errorf("the script got %q", out)
	}
	g.Bot("ask", "--title", "Anyone?", "--words", "--timeout", "1ms").Expect(75, "nobody replied in time")
}

func TestTheCommandLineListsAndStopsSessions(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, `tools: {exec: {allowlist: [{pattern: "ls"}]}}`)
	list := []string{"run", "--agent", "ci", "--session", "nightly", "--", "ls", "-d", "."}
	g.Bot(list...).Expect(0)
	var sessions []approval.Session
	if err := json.Unmarshal([]byte(g.Bot("sessions", "--json").Expect(0).Stdout), &sessions); err != nil || len(sessions) != 1 {
		t.Fatalf("got %v, %v", sessions, err)
	}
	id := string(sessions[0].ID)
	g.Bot("sessions").Expect(0, id, "nightly", "working")

	tg.Type(tg.User(0), chat.Address{User: tg.User(0)}, "/stop")
	showing(t, tg, "Stopped ci")
	g.Bot(list...).Expect(77, "this session was stopped")
	g.Bot("sessions", id).Expect(0, "Stopped by", "allowed  ls -d .", "refused  ls -d .")
	g.Operator("sessions", "resume", id).Expect(0, "Working")
	g.Bot(list...).Expect(0)
}
