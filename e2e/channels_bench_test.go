package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// BenchmarkChannel times, through the HTTP API, the store and a real adapter, a request until
// its card is on the fake platform, and a tap until the requester has the decision.
// Nothing is paced, so no sample times a rate limit.
func BenchmarkChannel(b *testing.B) {
	for _, name := range channelNames {
		b.Run(name, func(b *testing.B) {
			c := newFakeChannel(b, name)
			if strings.Contains(c.keys, "execApprovals") || name == "matrix" {
				c.set(b, "execApprovals.enabled", "false") // so that the one card is the origin's
			}
			c.wrap(withoutPacing)
			g := startChatGateway(b, `approvals: {exec: {enabled: true}},`, c)
			var toCard, toDecision []time.Duration
			for b.Loop() {
				in := c.Group(len(toCard))
				ctx, cancel := context.WithTimeout(b.Context(), adaptertest.Patience)
				mark, asked := c.Mark(), time.Now()
				rec := g.request(approval.Exec, "make deploy", c.origin(in))
				card, err := c.Wait(ctx, mark, adaptertest.Containing(in, rec.ID.Short()))
				cancel()
				if err != nil {
					b.Fatalf("no card: %v; %+v", err, g.read(rec, 0).Deliveries)
				}
				toCard = append(toCard, card.SentAt.Sub(asked))

				eventually(b, "the card to be recorded", func() bool { return g.read(rec, 0).Deliveries[0].State == approval.Sent })
				tap := c.tap(c.User(0), card, rec, approval.AllowOnce)
				g.expectDecision(rec, approval.AllowOnce, c, 0)
				toDecision = append(toDecision, time.Since(tap.At))

				c.awaitClosing(b, card, rec, "Allowed once")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMillis(toCard), "request-to-card-ms")
			b.ReportMetric(medianMillis(toDecision), "tap-to-decision-ms")
		})
	}
}

// BenchmarkChannelAtScale times a request until every approver has the whole command and
// its card, and a denial until every card is closed, with each size at ten times another.
func BenchmarkChannelAtScale(b *testing.B) {
	for _, name := range channelNames {
		for _, size := range []struct{ kib, approvers int }{{25, 1}, {250, 1}, {1, 10}, {1, 100}} {
			b.Run(fmt.Sprintf("%s/%dKiB-to-%d", name, size.kib, size.approvers), func(b *testing.B) {
				c := newFakeChannel(b, name)
				g := startWithApprovers(b, c, size.approvers)
				command, _ := longCommand(size.kib << 10)
				var toCards, toClosed []time.Duration
				for b.Loop() {
					mark, asked := c.Mark(), time.Now()
					rec := g.request(approval.Exec, command, nil)
					toCards = append(toCards, awaitInEveryChat(b, c, mark, size.approvers, rec, "approve "+rec.ID.Short()).Sub(asked))

					mark, denied := c.Mark(), time.Now()
					c.command(c.User(0), c.dm(0), "approve "+rec.ID.Short()+" deny")
					toClosed = append(toClosed, awaitInEveryChat(b, c, mark, size.approvers, rec, "Denied").Sub(denied))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(medianMillis(toCards), "request-to-cards-ms")
				b.ReportMetric(medianMillis(toClosed), "denial-to-closed-ms")
			})
		}
	}
}

// awaitInEveryChat returns the time at which that many chats have shown text about a request.
func awaitInEveryChat(tb testing.TB, c *fakeChannel, since adaptertest.Mark, chats int, rec *approval.Record, text string) time.Time {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), adaptertest.Patience)
	defer cancel()
	shown := map[chat.Address]bool{}
	if _, err := c.Wait(ctx, since, func(m adaptertest.Message) bool {
		if strings.Contains(m.Text, text) && strings.Contains(m.Text, rec.ID.Short()) {
			shown[m.To] = true
		}
		return len(shown) == chats
	}); err != nil {
		tb.Fatalf("%q reached %d chats of %d", text, len(shown), chats)
	}
	return time.Now()
}

// startWithApprovers starts a gateway that prompts each of the first n users, as fast as it can.
func startWithApprovers(tb testing.TB, c *fakeChannel, n int) *chatGateway {
	users, targets := make([]approval.UserID, n), make([]*approval.Origin, n)
	for i := range n {
		users[i], targets[i] = c.User(i), c.origin(c.dm(i))
	}
	c.keys = c.Config(users...)
	c.wrap(withoutPacing)
	return startChatGateway(tb, forwardTo(targets...), c)
}

// longCommand returns a script of about size bytes, full of markup, and the words that number its lines.
func longCommand(size int) (command string, words []string) {
	var script strings.Builder
	for script.Len() < size {
		word := fmt.Sprintf("step%06d", len(words))
		words = append(words, word)
		fmt.Fprintf(&script, "curl -s 'https://example.com/a_b?%s' | grep -v '<@all> ```*naïve*```' && echo \"done\"\n", word)
	}
	return script.String(), words
}

func medianMillis(samples []time.Duration) float64 {
	slices.Sort(samples)
	return float64(samples[len(samples)/2]) / float64(time.Millisecond)
}

type unpaced struct{ chat.Adapter }

func (u unpaced) Traits() chat.Traits {
	traits := u.Adapter.Traits()
	traits.PerAccount, traits.PerDM, traits.PerGroup = chat.Rate{}, chat.Rate{}, chat.Rate{}
	return traits
}

// withoutPacing keeps the abilities to listen, take webhooks and edit.
func withoutPacing(a chat.Adapter) chat.Adapter {
	type hooked = chat.Webhook // a field named Webhook would hide the method
	editor, edits := a.(chat.Editor)
	listener, listens := a.(chat.Listener)
	hook, _ := a.(chat.Webhook)
	switch {
	case listens && edits:
		return struct {
			unpaced
			chat.Listener
			chat.Editor
		}{unpaced{a}, listener, editor}
	case listens:
		return struct {
			unpaced
			chat.Listener
		}{unpaced{a}, listener}
	case edits:
		return struct {
			unpaced
			hooked
			chat.Editor
		}{unpaced{a}, hook, editor}
	}
	return struct {
		unpaced
		hooked
	}{unpaced{a}, hook}
}
