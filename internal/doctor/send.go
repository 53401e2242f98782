package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/client"
	"approvalbot/core/wire"
)

const (
	sendCheck = "test card"
	// cardLifetime is long enough to find the phone and try a button.
	cardLifetime = 2 * time.Minute
	pollEvery    = 50 * time.Millisecond
)

// Send has the gateway deliver a real request, which nothing will run, and reports each copy.
// With withdraw it then closes the cards, for a gateway that is about to stop.
func Send(ctx context.Context, gateway *client.Client, withdraw bool) []Check {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	ticket, err := gateway.Ask(ctx, wire.Ask{
		Subject: approval.Subject{Kind: approval.Exec, Command: "echo 'A test card from bot doctor. No answer runs anything.'"},
		Options: wire.Options{TimeoutMs: cardLifetime.Milliseconds()},
	})
	if err != nil {
		return []Check{{Fail, sendCheck, "the gateway did not take it: " + err.Error(), "mend that, then run `bot doctor --send` again"}}
	}
	rec := ticket.Approval
	poll(ctx, func() bool {
		if latest, err := gateway.Get(ctx, rec.ID, 0); err == nil {
			rec = latest
		}
		return !slices.ContainsFunc(rec.Deliveries, func(d approval.Delivery) bool { return d.State == approval.Queued })
	})
	if withdraw || len(rec.Deliveries) == 0 {
		if _, err := gateway.Cancel(ctx, rec.ID, approval.Withdrawn); err == nil && withdraw {
			poll(ctx, func() bool {
				status, err := gateway.Status(ctx)
				return err != nil || status.Owed == 0
			})
		}
	}
	return copies(rec)
}

// poll returns once done holds, or after callTimeout.
func poll(ctx context.Context, done func() bool) {
	for deadline := time.Now().Add(callTimeout); !done() && time.Now().Before(deadline); {
		if chat.Pause(ctx, pollEvery) != nil {
			return
		}
	}
}

func copies(rec *approval.Record) (checks []Check) {
	for _, d := range rec.Deliveries {
		switch {
		case d.State == approval.Sent:
			checks = append(checks, Passed(sendCheck, "delivered to %s", d.Origin))
		case d.State == approval.Queued || d.Error != "":
			checks = append(checks, Check{Fail, sendCheck, fmt.Sprintf("not delivered to %s: %s", d.Origin, cmp.Or(d.Error, "the platform has not answered")),
				"mend that, then run `bot doctor --send` again"})
		}
	}
	if checks == nil {
		return []Check{{Fail, sendCheck, "it went to no chat", "`bot route explain` says why; `bot init` connects one"}}
	}
	return checks
}
