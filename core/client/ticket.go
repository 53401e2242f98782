package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

const (
	// restartTimeout is how long a call that may have taken effect is repeated.
	restartTimeout = 30 * time.Second
	// withdrawTimeout is how long a requester that has given up tries to say so.
	withdrawTimeout = 3 * time.Second
	// expiryGrace lets the gateway, not this clock, say that a request has expired.
	expiryGrace = 2 * time.Second
	// lastLook is how long a gateway gets to answer after a first failure, however late that comes.
	lastLook       = 3 * time.Second
	longPoll       = 30 * time.Second
	reconnectEvery = 200 * time.Millisecond
)

// Ticket is something that was put to the gateway. Nothing may run before Await returns nil.
type Ticket struct {
	// Ruling is policy's answer. Its Approval is the latest record, or nil if nobody was asked.
	wire.Ruling
	client *Client
	// claim tells this process's redemption from any other.
	claim string
	// arguments are those of a tool call, which its approval is bound to.
	arguments json.RawMessage
}

// Ask asks a person.
func (c *Client) Ask(ctx context.Context, ask wire.Ask) (*Ticket, error) {
	record, err := submit[*approval.Record](ctx, c, "/v1/approvals", ask)
	return c.ticket(wire.Ruling{Verdict: exchange.Verdict{Outcome: exchange.Ask}, Approval: record}, err)
}

// Exec puts a command to policy, which may ask a person.
func (c *Client) Exec(ctx context.Context, exec wire.Exec) (*Ticket, error) {
	exec.DryRun = false
	return c.ticket(submit[wire.Ruling](ctx, c, "/v1/exec", exec))
}

// Tool puts an agent's tool call to policy, which may ask a person.
func (c *Client) Tool(ctx context.Context, tool wire.Tool) (*Ticket, error) {
	ticket, err := c.ticket(submit[wire.Ruling](ctx, c, "/v1/tools", tool))
	if err != nil {
		return nil, err
	}
	ticket.arguments = tool.Call.Arguments
	return ticket, nil
}

func (c *Client) ticket(ruling wire.Ruling, err error) (*Ticket, error) {
	if err != nil {
		return nil, err
	}
	return &Ticket{Ruling: ruling, client: c, claim: rand.Text()}, nil
}

// submit fails at once if no connection can be made, and repeats a call whose answer was lost.
func submit[T any](ctx context.Context, c *Client, path string, body any) (T, error) {
	request := apiCall{method: http.MethodPost, path: path, body: body, key: rand.Text()}
	// A call that is cut short could leave a card that nobody can withdraw, so it gets a moment to finish.
	finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(withdrawTimeout, cancel) })()
	// A refused connection can be net/http's own second try, after a first that arrived.
	var connected atomic.Bool
	finishing = httptrace.WithClientTrace(finishing, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	try := func() (T, error) { return do[T](finishing, c, request) }

	answer, err := try()
	if !Unreachable(err) || !connected.Load() {
		return answer, err
	}
	return Persist(ctx, time.Now().Add(restartTimeout), try)
}

// Persist repeats try while the gateway is unreachable, until the deadline. The last try always begins
// after it, and after a moment to reconnect: a failure may only mean that this machine slept or a connection died.
func Persist[T any](ctx context.Context, deadline time.Time, try func() (T, error)) (T, error) {
	var firstFailure time.Time
	grace := min(lastLook, time.Until(deadline))
	for {
		began := time.Now()
		answer, err := try()
		if !Unreachable(err) {
			return answer, err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if began.After(deadline) && time.Since(firstFailure) >= grace {
			return answer, err
		}
		select {
		case <-time.After(reconnectEvery):
		case <-ctx.Done():
			return answer, ctx.Err()
		}
	}
}

// pollUntil is how long one call waits for something that expires. It ends soon after the expiry, so that a dead connection shows by then.
func pollUntil(expiry time.Time) time.Duration {
	return min(longPoll, max(time.Until(expiry), 0).Round(time.Second)+expiryGrace)
}

// ErrAnsweredAtTerminal makes Await close the card with those words, when it is the cause of a context's end.
var ErrAnsweredAtTerminal = errors.New("answered at the terminal")

// Await returns nil once the action is allowed and its allowance is redeemed. It
// waits through restarts of the gateway, and withdraws the request if ctx ends.
// A no from policy, a person or the clock is a *Refusal.
func (t *Ticket) Await(ctx context.Context) error {
	if t.Approval == nil {
		if t.Outcome != exchange.Allow {
			return &Refusal{Reason: t.Reason}
		}
		return ctx.Err()
	}
	for t.Approval.Status == approval.Pending {
		record, err := Persist(ctx, t.Approval.ExpiresAt.Add(expiryGrace), func() (*approval.Record, error) {
			return t.client.Get(ctx, t.Approval.ID, pollUntil(t.Approval.ExpiresAt))
		})
		if ctx.Err() != nil {
			return errors.Join(ctx.Err(), t.client.withdraw(ctx, approvalPath(t.Approval.ID)))
		}
		if err != nil {
			return err
		}
		t.Approval = record
	}
	if t.Approval.Status != approval.Allowed {
		return &Refusal{Approval: t.Approval}
	}
	return t.redeem(ctx)
}

// withdraw cancels the request or the question at path, for a requester whose context has ended.
func (c *Client) withdraw(ended context.Context, path string) error {
	cause := approval.Withdrawn
	if errors.Is(context.Cause(ended), ErrAnsweredAtTerminal) {
		cause = approval.AtTerminal
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ended), withdrawTimeout)
	defer cancel()
	_, err := do[struct{}](ctx, c, apiCall{method: http.MethodPost, path: path + "/cancel", body: wire.Cancel{Cause: cause}})
	return err
}

func (t *Ticket) redeem(ctx context.Context) error {
	redeem := wire.Redeem{Arguments: t.arguments}
	if t.Binding != nil {
		redeem.Binding = t.Binding.Digest()
	}
	deadline := time.Now().Add(max(restartTimeout, time.Until(t.Approval.ExpiresAt)))
	outcome, err := Persist(ctx, deadline, func() (wire.Outcome, error) {
		return do[wire.Outcome](ctx, t.client, apiCall{method: http.MethodPost, path: approvalPath(t.Approval.ID) + "/redeem", body: redeem, key: t.claim})
	})
	if err != nil {
		return err
	}
	if outcome.Approval == nil || outcome.Approval.RedeemedAt.IsZero() {
		return errors.New("the gateway did not confirm the redemption")
	}
	t.Approval = outcome.Approval
	return nil
}

// Refusal says that something may not run.
type Refusal struct {
	// Approval is the request that ended without an allow. It is nil when policy refused, with Reason.
	Approval *approval.Record
	Reason   string
}

// Unanswered reports whether the request expired or reached nobody, as opposed to being denied.
func (r *Refusal) Unanswered() bool {
	return r.Approval != nil && r.Approval.Status != approval.Denied
}

func (r *Refusal) Error() string {
	if r.Approval == nil {
		return "Denied by policy: " + r.Reason
	}
	return wording.Outcome(r.Approval)
}
