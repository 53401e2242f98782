package e2e

import (
	"context"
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
// Each sample has a fresh chat and the account is not paced, so no sample times a rate limit.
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

func medianMillis(samples []time.Duration) float64 {
	slices.Sort(samples)
	return float64(samples[len(samples)/2]) / float64(time.Millisecond)
}

type unpaced struct{ chat.Adapter }

func (u unpaced) Traits() chat.Traits {
	traits := u.Adapter.Traits()
	traits.PerAccount = chat.Rate{}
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
