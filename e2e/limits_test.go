package e2e

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

func TestAGatewayWhoseStateFolderIsGoneAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	g.Attach()
	const request = `{"kind":"exec","command":"make deploy"}`
	curl(t, g, bottest.AdminToken, "POST /v1/approvals", request, http.StatusCreated)
	mustSucceed(t, os.RemoveAll(g.StateDir))
	curl(t, g, bottest.AdminToken, "POST /v1/approvals", request, http.StatusServiceUnavailable)
	curl(t, g, "", "GET /readyz", "", http.StatusServiceUnavailable)
	g.Process.AwaitStderr("has been deleted, moved or replaced")
}

func TestStalledConnectionsLeaveTheLocalSocketWorking(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, `tools: {exec: {preset: "coding"}}`)
	serve := exec.Command("sh", "-c", `ulimit -n 256 && exec "$0" serve`, bottest.Binary(t))
	serve.Env = g.Env
	gateway := bottest.Spawn(t, serve)
	address := gateway.AwaitStderr(`msg=listening url=http://(\S+) `)[1]
	for range 1000 {
		conn, err := net.Dial("tcp", address)
		mustSucceed(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: a\r\nContent-Length: 10\r\n\r\n")
		mustSucceed(t, err)
	}
	g.Bot("run", "--", "ls").Expect(0)
	if log := gateway.Stderr.String(); strings.Contains(log, "too many open files") {
		t.Error(log)
	}
}

func TestManyCallsOfTheLargestSizeFitInBoundedMemory(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {exec: {preset: "coding"}}`)
	command := exchange.Command{Text: strings.Repeat("ls;", 80_000), Cwd: g.Work, Launcher: exchange.ByAgent}
	machine := host.New(func(name string) string { return map[string]string{"PATH": "/usr/bin:/bin"}[name] })
	call := wire.Exec{Command: command, Facts: host.Survey(command, machine)}
	expectBoundedMemory(t, g, func(ctx context.Context) error {
		_, err := g.Admin.Exec(ctx, call)
		return err
	})
}

func TestManyToolCallsWithLargeArgumentsFitInBoundedMemory(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {exec: {preset: "coding"}}`)
	call := wire.Tool{Call: exchange.ToolCall{Name: "import", Arguments: []byte(`{"rows": [` + strings.Repeat("{},", 100_000) + `{}]}`)}}
	expectBoundedMemory(t, g, func(ctx context.Context) error {
		_, err := g.Admin.Tool(ctx, call)
		return err
	})
}

func TestManyCallsWithLargeEnvironmentsFitInBoundedMemory(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {exec: {preset: "coding"}}`)
	ask := wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Command: "make", Env: map[string]string{}}}
	for i := range 20_000 {
		ask.Env["V"+strconv.Itoa(i)] = ""
	}
	expectBoundedMemory(t, g, func(ctx context.Context) error {
		_, err := g.Admin.Ask(ctx, ask)
		return err
	})
}

// expectBoundedMemory makes many large calls at once, and a usual one among them.
func expectBoundedMemory(t *testing.T, g *bottest.Gateway, call func(context.Context) error) {
	t.Helper()
	// Memory peaks while the most calls are queued, so the test withdraws them once a few have been answered.
	const sent, awaited = 64, 4
	ctx, withdraw := context.WithCancel(t.Context())
	defer withdraw()
	answers := make(chan error, sent)
	for range sent {
		go func() { answers <- call(ctx) }()
	}
	g.Bot("run", "--", "ls").Expect(0)
	for range awaited {
		mustSucceed(t, <-answers)
	}
	peak := procValue(t, g, "VmHWM") / 1024
	if peak > 256 {
		t.Errorf("the gateway took %.0f MiB", peak)
	}
	t.Logf("the gateway took %.0f MiB", peak)
}

func TestJSONOutputEscapesWhatATerminalWouldObey(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	events := bufio.NewReader(openEvents(t, g, bottest.AdminToken))
	const raw, escaped = "echo \u202egpj.exe \u009b2J", `echo \u202egpj.exe \u009b2J`
	ticket, err := g.Admin.Ask(t.Context(), wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Command: raw}})
	mustSucceed(t, err)
	id := string(ticket.Approval.ID)
	curl(t, g, bottest.AdminToken, "GET /v1/approvals/"+id, "", http.StatusOK, escaped)
	event, err := events.ReadString('}')
	if err != nil || !strings.Contains(event, escaped) {
		t.Errorf("the event stream gave %q, %v", event, err)
	}
	for _, args := range [][]string{
		{"pending", "--json"}, {"show", id, "--json"}, {"deny", id, "--json"}, {"history", "--json"}, {"audit", "export"},
	} {
		if out := g.Operator(args...).Expect(0, escaped).Stdout; strings.ContainsAny(out, "\u202e\u009b") {
			t.Errorf("%v printed %q", args, out)
		}
	}
	if out := g.Bot("audit", "export").Expect(0).Stdout; strings.Contains(out, `"stored"`) {
		t.Errorf("a new entry is not exported as it is stored: %s", out)
	}
}
