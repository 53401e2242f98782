package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/client"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

const (
	// ExitRefused is the one failing status at which every agent stops the call, if stderr says why.
	ExitRefused = 2
	// ExitWake says that stderr holds a reply for Claude Code. That wakes at status 2, which a crash has too,
	// so the installed command turns this status into 2 and every other into 0.
	ExitWake = 3
)

const (
	// margin is how long before the agent's timeout the hook stops waiting.
	margin = 10 * time.Second
	// withdrawTimeout is the part of that in which it may withdraw its request.
	withdrawTimeout = 7 * time.Second
)

// Gate answers one event of one agent.
type Gate struct {
	Agent   Name
	Gateway *client.Client
	Host    exchange.Host
	// Environ is the agent's environment.
	Environ []string
	// Caller and Options go into each request. The session comes from the event unless it is set.
	Caller  wire.Caller
	Options wire.Options
	// AgentTimeout is how long the agent waits for the hook. Zero means that agent's default.
	AgentTimeout time.Duration
	// Project is where the agent was started, for one whose events carry the command's own folder instead.
	Project string
	// Follow leaves the agent's own rules in charge: policy objects only to what is risky, and answers the agent's dialogs.
	Follow bool
	// Race makes a strict hook ask in Claude Code's dialog, where the desk and the gateway can both answer.
	Race bool
	// Background says that the agent does not wait for this hook, so it can wait for a person without blocking the desk.
	Background bool
}

// handler answers the one event of a hook process.
type handler struct {
	Gate
	contract
	event   payload
	started time.Time
}

// Run reads an event and prints the answer. Ending ctx withdraws the request and refuses the call.
// After an error nothing was printed, and the process must say why on stderr and exit with ExitRefused,
// or with ExitWake for a *Wake.
func (g Gate) Run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	h := &handler{Gate: g, contract: g.Agent.contract(), started: time.Now()}
	timeout := cmp.Or(g.AgentTimeout, h.defaultTimeout)
	if timeout <= margin {
		return Refusal(fmt.Errorf("the agent's hook timeout must be longer than %s", margin))
	}
	if g.Follow && !g.Agent.CanFollow() {
		return Refusal(fmt.Errorf("the hook is the only gate of %s, so it cannot follow it; run `bot hook install %[1]s`", g.Agent))
	}
	wait := timeout - margin
	h.Options.TimeoutMs = min(g.Options.TimeoutMs, wait.Milliseconds())
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf(
		"nobody answered within %s, and the agent waits no longer; `bot hook install %s` sets a longer timeout", approval.Duration(wait), g.Agent))
	defer cancel()

	var err error
	h.event, err = bounded(ctx, 0, func() (payload, error) { return readPayload(stdin) })
	h.Caller.Session = cmp.Or(g.Caller.Session, h.event.Conversation, h.event.Session)
	stage := h.stages[h.event.Event]
	switch {
	case stage.reports() && err != nil:
		return nil
	case stage.reports():
		return h.report(ctx, stage, stdout)
	case err != nil:
		return Refusal(err)
	case stage == 0:
		return Refusal(fmt.Errorf("%.60q is not an event that `bot hook %s` answers; check the settings with `bot hook status %[2]s`", h.event.Event, g.Agent))
	}
	a, err := bounded(ctx, withdrawTimeout, func() (answer, error) { return h.decide(ctx, stage) })
	if errors.Is(err, client.ErrAnsweredAtTerminal) {
		a = answer{verdict: abstain}
	} else if err != nil {
		a = answer{verdict: refuse, reason: Refusal(err).Error()}
	}
	return h.print(stdout, a)
}

func (h *handler) print(stdout io.Writer, a answer) error {
	if reply := h.reply(h.event.Event, a); reply != nil {
		return json.NewEncoder(stdout).Encode(reply)
	}
	return nil
}

func (g Gate) getenv(name string) string {
	for _, entry := range g.Environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

const refusalLead = "approvalbot stopped this call, and it did not run. "

// Refusal words an error for the model, which is told nothing else.
func Refusal(err error) error {
	return errors.New(refusalLead + mask.Visible(err.Error()))
}

// bounded returns what work does, or an error if it panics or is still going a grace period after ctx ends.
func bounded[T any](ctx context.Context, grace time.Duration, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		var r result
		defer func() {
			if cause := recover(); cause != nil {
				r.err = fmt.Errorf("the hook crashed: %v", cause)
			}
			done <- r
		}()
		r.value, r.err = work()
	}()
	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		select {
		case r = <-done:
		case <-time.After(grace):
		}
	}
	if ctx.Err() == nil || errors.Is(r.err, client.ErrAnsweredAtTerminal) {
		return r.value, r.err
	}
	return r.value, context.Cause(ctx)
}

// checkEnviron refuses to gate an agent that could answer its own requests.
func checkEnviron(environ []string) error {
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		value = strings.TrimSpace(value)
		if auth.CanDecide(value) || value != "" && (name == client.OperatorTokenEnv || name == "APPROVALBOT_ADMIN_TOKEN") {
			return fmt.Errorf("the agent's environment holds a token that can approve requests, in %s; start the agent without it", name)
		}
	}
	return nil
}
