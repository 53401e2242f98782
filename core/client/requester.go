package client

import (
	"context"
	"net/http"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// Question is Ask for a plugin request that can only be allowed once or denied.
func (c *Client) Question(ctx context.Context, caller wire.Caller, subject approval.Subject, options wire.Options) (*Ticket, error) {
	subject.Kind = approval.Plugin
	subject.Agent, subject.Session, subject.Host, subject.Origin = caller.Agent, caller.Session, caller.Host, caller.Origin
	options.AllowedDecisions = []approval.Decision{approval.AllowOnce, approval.Deny}
	return c.Ask(ctx, wire.Ask{Subject: subject, Options: options})
}

// Millis is d for Options.TimeoutMs, rounded up so that a short time never means the default.
func Millis(d approval.Duration) int64 {
	return (time.Duration(d) + time.Millisecond - 1).Milliseconds()
}

// SecretEnv is Ruling.SecretEnv, for a requester that launches a program before it has anything to ask.
func (c *Client) SecretEnv(ctx context.Context, caller wire.Caller, cwd string) ([]string, error) {
	probe := wire.Exec{Caller: caller, Command: exchange.Command{Argv: []string{"true"}, Cwd: cwd}, DryRun: true}
	ruling, err := do[wire.Ruling](ctx, c, apiCall{method: http.MethodPost, path: "/v1/exec", body: probe})
	return ruling.SecretEnv, err
}
