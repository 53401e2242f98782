//go:build linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"approvalbot/agents/job"
	"approvalbot/agents/sandbox/proxy"
	"approvalbot/core/approval"
	"approvalbot/core/config"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// freezeCheckTimeout bounds how long a silent gateway holds up an allowed connection. Some clients give up after 15 s.
const freezeCheckTimeout = 5 * time.Second

func (l *launcher) listedHosts() []config.HostPattern {
	return slices.Concat(l.plan.modelHosts, l.Config.AllowHosts)
}

func (l *launcher) serveNetwork(ctx context.Context, listener net.Listener, forwards []net.Listener) {
	p := &proxy.Proxy{
		Listed: l.listedHosts(), Gate: hostGate{l},
		Lookup: net.DefaultResolver.LookupNetIP, Dial: new(net.Dialer).DialContext, Upstream: http.ProxyFromEnvironment,
	}
	for i, host := range l.forwarded {
		go p.Forward(ctx, forwards[i], host)
	}
	p.Serve(ctx, listener)
}

// hostGate puts the proxy's questions to the gateway.
type hostGate struct{ *launcher }

// Ask implements proxy.Gate. Allow once lasts for the session. A stored grant is
// looked up at each connection instead, so that revoking it takes effect at once.
func (g hostGate) Ask(ctx context.Context, address string, from proxy.Client, waiting func()) (bool, error) {
	owner := g.findProcess(order{Client: from})
	host, _, _ := net.SplitHostPort(address)
	// The agent's own process also fetches the pages that the model asks for.
	unprompted := !g.working.Load() || owner.IsAgent && !g.fetching.Load()
	if unprompted && slices.Contains(g.plan.agent.optionalHosts, host) {
		return false, errors.New("the agent's own calls to it are not asked about; to allow them, the user adds it to sandbox.allowHosts")
	}
	// Secrets are masked before the cut, which could otherwise leave half of one.
	command := "A program"
	if len(owner.Argv) > 0 {
		command = fmt.Sprintf("`%.200s`", mask.Secrets(commandText(owner.Argv)))
	}
	ticket, err := job.SubmitTool(ctx, g.Gateway, g.Host(), wire.Tool{
		Caller: g.Caller, Options: g.Terms, Asking: exchange.Asking{Way: exchange.Inside},
		Call:        exchange.ToolCall{Name: approval.NetworkTool, Class: exchange.ToolConnect, Address: address, Cwd: g.plan.project.root},
		Title:       "Connect to " + address,
		Description: command + " in the sandbox wants to reach it. Allow once lasts until this sandbox ends.",
	})
	if err != nil {
		return false, err
	}
	defer g.cleanup.noteTicket(ticket.Ticket)()
	if ticket.Approval != nil && ticket.Approval.Status == approval.Pending {
		waiting()
	}
	err = ticket.Await(ctx)
	return ticket.Approval != nil && ticket.Approval.Decision == approval.AllowOnce, err
}

// commandText writes a process's arguments for a card. A program such as npm puts its whole command line in the first.
func commandText(argv []string) string {
	if len(argv) == 1 {
		return argv[0]
	}
	return exchange.Command{Argv: argv}.Display()
}

// Open implements proxy.Gate. A freeze stops new connections, except to the model, which has to be told of it.
func (g hostGate) Open(ctx context.Context, host string, port uint16) error {
	if slices.ContainsFunc(g.plan.modelHosts, func(model config.HostPattern) bool { return model.Matches(host, port) }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, freezeCheckTimeout)
	defer cancel()
	if status, _ := g.Gateway.Status(ctx); status.Freeze != nil { // without a gateway, what the user allowed stays allowed
		return errors.New("approvals are frozen")
	}
	return nil
}

// Tell implements proxy.Gate.
func (g hostGate) Tell(to proxy.Client, text string) { g.findProcess(order{Client: to, Tell: text}) }

// findProcess has init find the process behind a connection.
func (l *launcher) findProcess(o order) process {
	l.finding.Lock()
	defer l.finding.Unlock()
	if l.init.Encode(o) != nil {
		return process{}
	}
	return <-l.found
}
