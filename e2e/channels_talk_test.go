package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/matrix/matrixtest"
	"approvalbot/adapters/signal/signaltest"
	"approvalbot/adapters/whatsapp/whatsapptest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/wire"
)

// inSession makes a request of one session.
func (g *chatGateway) inSession(command string) *approval.Record {
	g.tb.Helper()
	subject := approval.Subject{Kind: approval.Exec, Command: command, Session: "s1"}
	ticket, err := g.admin.Ask(g.tb.Context(), wire.Ask{Subject: subject})
	if err != nil {
		g.tb.Fatal(err)
	}
	return ticket.Approval
}

func (c *fakeChannel) showing(tb testing.TB, text string) adaptertest.Message {
	tb.Helper()
	return c.Await(tb, func(m adaptertest.Message) bool { return strings.Contains(m.Text, text) })
}

// conversation is the place in which a channel can do most to keep a session together.
func (c *fakeChannel) conversation() chat.Address {
	if c.platform.Name == "msteams" {
		return c.Thread(0).Conversation()
	}
	return c.Group(0)
}

func TestASessionIsOneConversationOnEveryChannel(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		g := startChatGateway(t, forwardTo(c.origin(c.conversation())), c)
		rec := g.inSession("npm install")
		first := c.promptIn(t, c.conversation(), rec)
		c.Reply(c.User(0), first, "stop, use yarn")
		g.expectDecision(rec, approval.Deny, c, 0)
		if words := g.read(rec, 0).Comment(); words != "stop, use yarn" {
			t.Errorf("the agent was told %q", words)
		}

		g.restart()
		inquiry := approval.Inquiry{Text: "Which database?"}
		for _, label := range []string{"SQLite", "Postgres", "MySQL", "DuckDB", "Redis", "None"} {
			inquiry.Options = append(inquiry.Options, approval.Option{Label: label})
		}
		q, err := g.admin.Inquire(t.Context(), wire.Question{Caller: wire.Caller{Session: "s1"}, Inquiry: inquiry})
		if err != nil {
			t.Fatal(err)
		}
		card := c.Await(t, func(m adaptertest.Message) bool { return !m.To.Direct() && strings.Contains(m.Text, inquiry.Text) })
		_, threads := g.Router.Config().Account(c.platform.Name, "").Adapter.(chat.Threader)
		if inThread := card.To != first.To; inThread != threads || !threads && c.Quirks().Quotes && card.ReplyTo != first.ID {
			t.Errorf("after %s in %+v, the question is in %+v and quotes %q", first.ID, first.To, card.To, card.ReplyTo)
		}
		if len(card.Buttons) > 0 {
			c.Press(c.User(0), card, "Redis")
		} else {
			c.Reply(c.User(0), card, "5")
		}
		ctx, cancel := context.WithTimeout(t.Context(), adaptertest.Patience)
		defer cancel()
		q, err = g.admin.AwaitReply(ctx, q)
		if err != nil || q.Answer() != "Redis" {
			t.Errorf("the answer is %+v, %v", q, err)
		}
	})
}

func TestALateReplyDeniesNoLaterRequestOnAnyChannel(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		g := startChatGateway(t, forwardTo(c.origin(c.conversation())), c)
		if _, threads := g.Router.Config().Account(c.platform.Name, "").Adapter.(chat.Threader); !threads {
			t.Skip("a reply names its message")
		}
		first := g.inSession("npm install")
		c.promptIn(t, c.conversation(), first)
		if _, err := g.admin.Cancel(t.Context(), first.ID, approval.Withdrawn); err != nil {
			t.Fatal(err)
		}
		second := g.inSession("npm publish")
		card := c.Await(t, func(m adaptertest.Message) bool { return !m.To.Direct() && strings.Contains(m.Text, "npm publish") })
		c.reply(t, "Nothing was sent", func() *adaptertest.Receipt { return c.Type(c.User(0), card.To, "use yarn") })
		if status := g.read(second, 0).Status; status != approval.Pending {
			t.Errorf("the later request is %s", status)
		}
	})
}

func TestALongChangeIsAttachedOrElseSentInParts(t *testing.T) {
	diff := "@@ -1,0 +1,300 @@\n" + strings.Repeat("+one more line\n", 299) + "+the last line"
	ask := func(g *chatGateway) *approval.Record {
		ticket, err := g.admin.Ask(g.tb.Context(), wire.Ask{Subject: approval.Subject{Kind: approval.Plugin, Title: "Edit a.go", Detail: diff}})
		if err != nil {
			g.tb.Fatal(err)
		}
		return ticket.Approval
	}
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		ask(startChatGateway(t, forwardToApprovers(c), c))
		c.Await(t, func(m adaptertest.Message) bool {
			if c.traits.MaxFile > 0 {
				return strings.Contains(m.File.Text, diff)
			}
			return strings.Contains(m.Text, "the last line")
		})
	})
	t.Run("a chat that refuses the file", func(t *testing.T) {
		c := newFakeChannel(t, "telegram")
		c.Fail(adaptertest.Fault{Kind: adaptertest.Refused, Times: 1})
		g := startChatGateway(t, "", c)
		rec := ask(g)
		c.showing(t, "the last line")
		c.Press(c.User(0), c.Await(t, func(m adaptertest.Message) bool { return len(m.Buttons) > 0 }), "Deny")
		g.expectDecision(rec, approval.Deny, c, 0)
	})
}

func TestACardReachesItsApproverThoughItsThreadIsGone(t *testing.T) {
	onEveryChannel(t, func(t *testing.T, c *fakeChannel) {
		thread := c.Thread(0)
		if thread == (chat.Address{}) {
			t.Skip("the platform has no threads")
		}
		target, want := c.origin(thread), thread.Conversation()
		if c.platform.Name == "discord" {
			c.set(t, "execApprovals.enabled", "false")
			target, want = c.origin(chat.Address{Room: c.Group(0).Room, Thread: chat.ThreadID(thread.Room)}), c.dm(0)
		}
		c.Fail(adaptertest.Fault{Kind: adaptertest.Refused, To: thread})
		g := startChatGateway(t, forwardTo(target), c)
		rec := g.request(approval.Exec, "make deploy", nil)
		card := c.promptIn(t, want, rec)
		c.tap(c.User(0), card, rec, approval.AllowOnce)
		g.expectDecision(rec, approval.AllowOnce, c, 0)
		c.awaitClosing(t, card, rec, "Allowed once by")
	})
}

func TestEveryQuickMatrixCardGetsAllItsReactionsWithinTheRateLimit(t *testing.T) {
	t.Parallel()
	c := newFakeChannel(t, "matrix")
	// Synapse's burst, and a quicker refill than its own, since this clock is real.
	c.LimitAccount(chat.Rate{Every: 200 * time.Millisecond, Burst: matrixtest.SynapseRate.Burst})
	g := startChatGateway(t, "", c)
	var records []*approval.Record
	for n := range 6 {
		records = append(records, g.request(approval.Exec, fmt.Sprint("make ", n), nil))
	}
	for _, rec := range records {
		c.Await(t, func(m adaptertest.Message) bool {
			return strings.Contains(m.Text, rec.ID.Short()) && slices.Contains(m.Reactions, "❌")
		})
	}
	card := c.promptIn(t, c.dm(0), records[0])
	c.React(c.User(0), card, "❌")
	c.Await(t, func(m adaptertest.Message) bool { return m.ID == card.ID && len(m.Reactions) == 0 })
}

func TestOnAPersonsOwnNumberTheBotSaysNothingToTheirFriends(t *testing.T) {
	t.Parallel()
	for name, own := range map[string]approval.UserID{"signal": signaltest.Account, "whatsapp": whatsapptest.Account} {
		t.Run(name, func(t *testing.T) {
			c := newFakeChannel(t, name)
			c.keys = c.Config(own, c.User(0))
			notes, friend := chat.Address{User: own}, c.User(1)
			g := startChatGateway(t, forwardTo(c.origin(notes), c.origin(c.Group(0))), c)
			rec := g.request(approval.Exec, "make deploy", nil)
			c.promptIn(t, notes, rec)
			card := c.promptIn(t, c.Group(0), rec)

			mention := "@" + string(own[1:]) + " help me carry the shopping"
			c.Type(friend, c.Group(0), mention)
			c.Type(c.User(0), c.Group(0), mention)
			for _, text := range []string{"!help", "/whoami", "/pending", "/start", "/approve " + rec.ID.Short() + " deny", "/nonsense"} {
				c.Type(friend, chat.Address{}, text)
				c.Type(friend, c.Group(0), text)
			}
			c.React(friend, card, "👍")
			c.Reply(friend, card, "what is this?")

			// Events are handled in order, and so are a chat's replies.
			for _, in := range []chat.Address{c.Group(0), notes} {
				c.reply(t, "1 waiting", func() *adaptertest.Receipt { return c.Type(own, in, "/pending") })
			}
			if messages := c.Messages(); len(messages) != 4 {
				t.Errorf("the bot wrote %+v, want two cards and two replies to its owner", messages)
			}
			c.React(own, c.promptIn(t, notes, rec), "👎")
			c.Await(t, adaptertest.Containing(notes, "Denied by"))
		})
	}
}
