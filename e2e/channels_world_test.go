package e2e

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/discord"
	"approvalbot/adapters/discord/discordtest"
	"approvalbot/adapters/googlechat"
	"approvalbot/adapters/googlechat/googlechattest"
	"approvalbot/adapters/matrix"
	"approvalbot/adapters/matrix/matrixtest"
	"approvalbot/adapters/msteams"
	"approvalbot/adapters/msteams/msteamstest"
	"approvalbot/adapters/qqbot"
	"approvalbot/adapters/qqbot/qqbottest"
	"approvalbot/adapters/signal"
	"approvalbot/adapters/signal/signaltest"
	"approvalbot/adapters/slack"
	"approvalbot/adapters/slack/slacktest"
	"approvalbot/adapters/telegram"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/adapters/webhook"
	"approvalbot/adapters/webhook/webhooktest"
	"approvalbot/adapters/whatsapp/whatsapptest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/client"
	"approvalbot/core/config"
	"approvalbot/core/server"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

var channelNames = []string{"telegram", "discord", "slack", "matrix", "whatsapp", "signal", "googlechat", "msteams", "qqbot", "webhook"}

// fakeChannel is a real adapter's platform and its fake.
type fakeChannel struct {
	adaptertest.Fake
	platform *chat.Platform
	// keys is the JSON5 of channels.<name>. It starts with user 0 as the approver.
	keys   string
	traits chat.Traits
}

func newFakeChannel(tb testing.TB, name string) *fakeChannel {
	c := &fakeChannel{}
	switch name {
	case "telegram":
		c.Fake, c.platform = telegramtest.New(tb), telegram.Platform
	case "discord":
		c.Fake, c.platform = discordtest.New(tb), discord.Platform
	case "slack":
		c.Fake, c.platform = slacktest.New(tb), slack.Platform
	case "matrix":
		c.Fake, c.platform = matrixtest.New(tb), matrix.Platform
	case "whatsapp":
		fake := whatsapptest.New(tb)
		c.Fake, c.platform = fake, fake.Platform()
	case "signal":
		c.Fake, c.platform = signaltest.New(tb), signal.Platform
	case "googlechat":
		c.Fake, c.platform = googlechattest.New(tb), googlechat.Platform
	case "msteams":
		c.Fake, c.platform = msteamstest.New(tb), msteams.Platform
	case "qqbot":
		c.Fake, c.platform = qqbottest.New(tb), qqbot.Platform
	case "webhook":
		c.Fake, c.platform = webhooktest.New(tb), webhook.Platform
	}
	c.keys = c.Config(c.User(0))
	return c
}

func onEveryChannel(t *testing.T, test func(*testing.T, *fakeChannel)) {
	t.Parallel()
	for _, name := range channelNames {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFakeChannel(t, name))
		})
	}
}

func (c *fakeChannel) set(tb testing.TB, key, value string) {
	tb.Helper()
	keys, err := config.Set([]byte(c.keys), strings.Split(key, "."), value)
	if err != nil {
		tb.Fatal(err)
	}
	c.keys = string(keys)
}

// wrap puts something between core and the real adapter.
func (c *fakeChannel) wrap(around func(chat.Adapter) chat.Adapter) {
	plain, wrapped := c.platform, *c.platform
	wrapped.New = func(s chat.Setup) (chat.Adapter, error) {
		adapter, err := plain.New(s)
		if err != nil {
			return nil, err
		}
		return around(adapter), nil
	}
	c.platform = &wrapped
}

func (c *fakeChannel) dm(user int) chat.Address { return chat.Address{User: c.User(user)} }

func (c *fakeChannel) origin(in chat.Address) *approval.Origin {
	return &approval.Origin{Channel: c.platform.Name, To: approval.Word(c.platform.To(in)), Thread: approval.Word(in.Thread)}
}

func (c *fakeChannel) identity(user int) string {
	return fmt.Sprintf("%s:%s", c.platform.Name, c.User(user))
}

// promptIn waits for a request's prompt in one chat.
func (c *fakeChannel) promptIn(tb testing.TB, in chat.Address, rec *approval.Record) adaptertest.Message {
	tb.Helper()
	return c.Await(tb, adaptertest.Containing(in, rec.ID.Short()))
}

// tap answers a prompt in the quickest way that it offers.
func (c *fakeChannel) tap(from approval.UserID, prompt adaptertest.Message, rec *approval.Record, decision approval.Decision) *adaptertest.Receipt {
	switch {
	case len(prompt.Buttons) > 0:
		return c.Press(from, prompt, decision.Label())
	case len(c.traits.Reactions) > 0:
		return c.React(from, prompt, c.traits.Reactions[decision])
	}
	return c.command(from, prompt.To, fmt.Sprintf("approve %s %s", rec.ID.Short(), decision))
}

func (c *fakeChannel) command(from approval.UserID, in chat.Address, text string) *adaptertest.Receipt {
	return c.Type(from, in, cmp.Or(c.traits.CommandPrefix, "/")+text)
}

// reply does an act and returns the answer that holds want, whether it is private or posted in the chat.
func (c *fakeChannel) reply(tb testing.TB, want string, act func() *adaptertest.Receipt) (text string) {
	tb.Helper()
	before := len(c.Messages())
	receipt := act()
	noWait, cancel := context.WithCancel(tb.Context())
	cancel()
	eventually(tb, fmt.Sprintf("the reply %q to %+v", want, receipt.Act.Text+receipt.Act.Emoji), func() bool {
		private, _ := receipt.WaitAnswer(noWait) // empty until there is one
		texts := []string{private}
		for _, m := range c.Messages()[before:] {
			if m.To.Conversation() == receipt.Act.In.Conversation() {
				texts = append(texts, m.Text)
			}
		}
		i := slices.IndexFunc(texts, func(text string) bool { return strings.Contains(text, want) })
		text = texts[max(i, 0)]
		return i >= 0
	})
	return text
}

// ask types a command and returns the reply that holds want.
func (c *fakeChannel) ask(tb testing.TB, user int, in chat.Address, command, want string) string {
	tb.Helper()
	return c.reply(tb, want, func() *adaptertest.Receipt { return c.command(c.User(user), in, command) })
}

// awaitClosing waits for a prompt to lose its buttons and show text, or for a reply that does.
func (c *fakeChannel) awaitClosing(tb testing.TB, prompt adaptertest.Message, rec *approval.Record, text string) adaptertest.Message {
	tb.Helper()
	return c.Await(tb, func(m adaptertest.Message) bool {
		closes := m.ID == prompt.ID || m.To == prompt.To && strings.Contains(m.Text, rec.ID.Short())
		return closes && len(m.Buttons) == 0 && strings.Contains(m.Text, text)
	})
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(adaptertest.Patience); !holds(); {
		if time.Now().After(deadline) || chat.Pause(tb.Context(), 5*time.Millisecond) != nil {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

// forwardTo is config that forwards both kinds to the targets and to a request's own chat.
func forwardTo(targets ...*approval.Origin) string {
	family := fmt.Sprintf(`{enabled: true, mode: "both", targets: %s}`, adaptertest.JSON(targets))
	return fmt.Sprintf("approvals: {exec: %s, plugin: %[1]s},", family)
}

func forwardToApprovers(channels ...*fakeChannel) string {
	targets := make([]*approval.Origin, len(channels))
	for i, c := range channels {
		targets[i] = c.origin(c.dm(0))
	}
	return forwardTo(targets...)
}

// chatGateway runs in this process, where WhatsApp's fake can reach it.
type chatGateway struct {
	*server.Gateway
	tb       testing.TB
	admin    *client.Client
	channels []*fakeChannel
	path     string
}

// startChatGateway returns once every account is connected or refused.
func startChatGateway(tb testing.TB, members string, channels ...*fakeChannel) *chatGateway {
	tb.Helper()
	dir, log := tb.TempDir(), &bottest.Output{}
	g := &chatGateway{tb: tb, channels: channels, path: filepath.Join(dir, "config.json5")}
	g.configure(members)
	o := server.Options{FindConfig: func() (string, error) { return g.path, nil }, StateDir: filepath.Join(dir, "state"), Log: slog.New(slog.NewTextHandler(log, nil))}
	for _, c := range channels {
		o.Platforms = append(o.Platforms, c.platform)
	}
	tb.Cleanup(func() {
		g.stop()
		for _, c := range channels {
			if slices.ContainsFunc(c.Secrets(), func(secret string) bool { return strings.Contains(log.String(), secret) }) {
				tb.Errorf("the log holds a secret of %s", c.platform.Name)
			}
		}
		if text := log.String(); tb.Failed() {
			tb.Logf("the gateway's log ends:\n%s", text[max(0, len(text)-1500):])
		}
	})
	g.start(o)
	return g
}

func (g *chatGateway) start(o server.Options) {
	tb := g.tb
	tb.Helper()
	var err error
	g.Gateway, err = server.Start(tb.Context(), o)
	if err != nil {
		tb.Fatal(err)
	}
	g.admin, err = client.New(g.URL, bottest.AdminToken)
	if err != nil {
		tb.Fatal(err)
	}
	for _, c := range g.channels {
		c.traits = g.Router.Config().Account(c.platform.Name, "").Adapter.Traits()
		c.SetGateway(g.URL)
	}
	eventually(tb, "the accounts to connect", func() bool {
		status, err := g.Router.Status(tb.Context())
		return err == nil && !slices.ContainsFunc(status.Accounts, func(h wire.AccountHealth) bool { return h.State != wire.Connected && h.State != wire.Refused })
	})
}

func (g *chatGateway) stop() {
	if g.Gateway == nil {
		return
	}
	g.admin.Close()
	if err := g.Close(); err != nil {
		g.tb.Error(err)
	}
}

func (g *chatGateway) restart() {
	g.stop()
	g.start(g.Options)
}

func (g *chatGateway) configure(members string) {
	var text strings.Builder
	fmt.Fprintf(&text, "{gateway: {listen: '127.0.0.1:0', auth: {token: %q}},\n%s\nchannels: {\n", bottest.AdminToken, members)
	for _, c := range g.channels {
		fmt.Fprintf(&text, "%s: %s,\n", c.platform.Name, c.keys)
	}
	if err := os.WriteFile(g.path, []byte(text.String()+"}}"), 0o600); err != nil {
		g.tb.Fatal(err)
	}
}

func subjectOfKind(kind approval.Kind, text string, origin *approval.Origin) approval.Subject {
	if kind == approval.Plugin {
		return approval.Subject{Kind: kind, Title: text, Origin: origin}
	}
	return approval.Subject{Kind: kind, Command: text, Origin: origin}
}

func (g *chatGateway) request(kind approval.Kind, text string, origin *approval.Origin) *approval.Record {
	g.tb.Helper()
	ticket, err := g.admin.Ask(g.tb.Context(), wire.Ask{Subject: subjectOfKind(kind, text, origin)})
	if err != nil {
		g.tb.Fatal(err)
	}
	return ticket.Approval
}

func (g *chatGateway) read(rec *approval.Record, wait time.Duration) *approval.Record {
	g.tb.Helper()
	now, err := g.admin.Get(g.tb.Context(), rec.ID, wait)
	if err != nil {
		g.tb.Fatal(err)
	}
	return now
}

// expectDecision waits for a request to end as one user of a channel decided.
func (g *chatGateway) expectDecision(rec *approval.Record, decision approval.Decision, c *fakeChannel, user int) {
	g.tb.Helper()
	now := g.read(rec, adaptertest.Patience)
	if by := now.ResolvedBy; now.Decision != decision || by == nil || by.Channel != c.platform.Name || by.User != c.User(user) {
		g.tb.Fatalf("%q is %s (%s) by %+v, want %s by %s; deliveries: %+v", rec.Summary(), now.Status, now.Decision, by, decision, c.identity(user), now.Deliveries)
	}
}

func (g *chatGateway) expectPending(rec *approval.Record) {
	g.tb.Helper()
	if now := g.read(rec, 0); now.Status != approval.Pending {
		g.tb.Fatalf("%q is %s by %+v, want it pending", rec.Summary(), now.Status, now.ResolvedBy)
	}
}
