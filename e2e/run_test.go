package e2e

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

const allowEverything = `tools: {exec: {security: "full", ask: "off"}}`

// settle answers a request as an operator.
func settle(t testing.TB, g *bottest.Gateway, id approval.ID, answer wire.Answer) {
	t.Helper()
	if outcome, err := g.Admin.Decide(t.Context(), id, answer); err != nil || !outcome.Applied {
		t.Fatalf("%s of %s: applied %v, %v", answer.Decision, id, outcome.Applied, err)
	}
}

var (
	yes = wire.Answer{Decision: approval.AllowOnce}
	no  = wire.Answer{Decision: approval.Deny, Reason: "use staging"}
)

// ending returns a request once it is no longer pending.
func ending(t testing.TB, g *bottest.Gateway, id approval.ID) *approval.Record {
	t.Helper()
	record, err := g.Admin.Get(t.Context(), id, bottest.Patience)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

// feed writes to a process's input.
func feed(t testing.TB, in io.Writer, text string) {
	t.Helper()
	if _, err := io.WriteString(in, text); err != nil {
		t.Fatal(err)
	}
}

func expectWithdrawn(t testing.TB, g *bottest.Gateway, id approval.ID) {
	t.Helper()
	if r := ending(t, g, id); r.Status != approval.Cancelled || r.Cause != approval.Withdrawn {
		t.Errorf("the request is %s (%s), not withdrawn", r.Status, r.Cause)
	}
}

func TestRunPassesInputOutputAndStatusThroughAndRecordsTheResult(t *testing.T) {
	t.Parallel()
	g, telegram := bottest.StartTelegram(t, "")
	cmd := g.Command("run", "--shell", "cat; echo complaint >&2; exit 3")
	cmd.Stdin = strings.NewReader("in\x00\xffput")
	run := bottest.Spawn(t, cmd)
	id := run.AwaitStderr(`asked telegram:\d+ \(native card\); id (\w+), 30m left`)[1]
	telegram.Press(telegram.User(0), telegram.Await(t, func(m adaptertest.Message) bool { return len(m.Buttons) > 0 }), "Allow once")

	if r := run.Expect(3, "complaint"); r.Stdout != "in\x00\xffput" || strings.ContainsAny(r.Stderr, "\r\x1b") {
		t.Errorf("stdout %q, stderr %q", r.Stdout, r.Stderr)
	}
	if result := ending(t, g, approval.ID(id)).Result; result == nil || result.ExitCode != 3 || result.Output != "" {
		t.Errorf("the recorded result is %+v", result)
	}
}

func TestRunPassesSignalsOn(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, allowEverything)
	for name, signal := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "USR1": syscall.SIGUSR1} {
		cmd := g.Command("run", "--shell", "trap 'echo caught; exit 9' "+name+"; echo ready >&2; while :; do sleep 0.05; done")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the developer's terminal
		run := bottest.Spawn(t, cmd)
		run.AwaitStderr("ready")
		run.Signal(signal)
		run.Expect(9, "caught")
	}
	g.Bot("run", "--shell", "kill -KILL $$").Expect(137)
}

func TestASignalWhileWaitingWithdrawsTheRequest(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		for _, args := range [][]string{{"run", "--", "touch", "x"}, {"ask", "--title", "Go?"}} {
			run := g.Bot(args...)
			id := desk.Next().ID
			run.Signal(signal)
			run.Expect(128 + int(signal))
			expectWithdrawn(t, g, id)
		}
	}
	if g.Exists("x") {
		t.Error("the command ran")
	}
}

func TestATerminalShowsACountdownAndCtrlCReachesTheCommandOnce(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	terminal, device, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	cmd := g.Command("run", "--shell", `trap 'echo relayed' INT; trap 'echo end; exit 0' USR1; echo ready; while :; do sleep 0.05; done`)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = device, device, device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	run := bottest.Spawn(t, cmd)
	device.Close()
	var screen bottest.Output
	go func() { _, _ = io.Copy(&screen, terminal) }()

	screen.Await(t, `waiting, \d+m\d+s left`)
	settle(t, g, desk.Next().ID, yes)
	screen.Await(t, `ready\r\n`)
	run.Signal(syscall.SIGINT) // bot's share of a Ctrl-C; the terminal would send the command its own
	run.Signal(syscall.SIGUSR1)
	run.Expect(0)
	screen.Await(t, `end\r\n`)
	if strings.Contains(screen.String(), "relayed\r\n") {
		t.Errorf("bot repeated a signal that the terminal sends by itself:\n%s", &screen)
	}
}

func TestAChangeWhileTheCardWaitsDeniesTheRun(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	for _, c := range []struct {
		file string
		args []string
	}{
		{"job.sh", []string{"--", "sh", "job.sh"}},
		{"job.sh", []string{"--shell", "./job.sh"}},
		{"bin/mkdir", []string{"--", "mkdir", "ran"}},
	} {
		g.Write("job.sh", "#!/bin/sh\ntouch ran\n")
		run := g.BotWith([]string{"PATH=" + g.Path("bin") + ":/usr/bin:/bin"}, append([]string{"run"}, c.args...)...)
		id := desk.Next().ID
		g.Write(c.file, "#!/bin/sh\ntouch ran changed\n")
		settle(t, g, id, yes)
		run.Expect(77)
		if result := ending(t, g, id).Result; g.Exists("ran") || result == nil || result.Error == "" {
			t.Errorf("%v: ran %v, result %+v", c.args, g.Exists("ran"), result)
		}
	}
}

func TestAllowAlwaysEndsThePromptsForThatCommandUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	run := g.Bot("run", "--", "touch", "x")
	settle(t, g, desk.Next().ID, wire.Answer{Decision: approval.AllowAlways})
	run.Expect(0)
	if r := g.Bot("run", "--", "touch", "x").Expect(0); r.Stderr != "" {
		t.Errorf("an allowed run printed %q", r.Stderr)
	}
	g.Bot("check", "touch y").Expect(0, "ask:")
	g.Bot("allowlist", "list").Expect(0, "touch x")

	var grants wire.Page[approval.Grant]
	if err := json.Unmarshal([]byte(g.Bot("grants", "list", "--json").Expect(0).Stdout), &grants); err != nil || len(grants.Items) != 1 {
		t.Fatalf("%+v, %v", grants, err)
	}
	g.Bot("grants", "revoke", string(grants.Items[0].ID)).Expect(77, "operator token")
	g.Operator("grants", "revoke", string(grants.Items[0].ID)).Expect(0, "Revoked")
	g.Bot("check", "touch x").Expect(0, "ask:")
}

func TestAnotherMachineRunsByURLAndRequestTokenAndInheritsNoSecret(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, `channels: {telegram: {enabled: false, botToken: "env:CHAT_SECRET"}}`)
	g.Env = append(g.Env, "CHAT_SECRET=1:not-for-commands")
	g.Serve()
	desk := g.Attach()
	remote := bottest.New(t, "")
	remote.Write(remote.ConfigPath, "a requester never reads this")
	remote.Env = append(remote.Env, "APPROVALBOT_URL="+g.URL, "CHAT_SECRET=1:not-for-commands", "APPROVALBOT_TOKEN="+g.Token("--scope", "request", "--agent", "ci"))
	if err := os.Mkdir(remote.Path("sub"), 0o700); err != nil {
		t.Fatal(err)
	}

	run := remote.Bot("run", "--cwd", "sub", "--env", "STAGE=a=b", "--", "printenv")
	request := desk.Next()
	if request.Agent != "ci" || request.Cwd != remote.Path("sub") || request.Env["STAGE"] != "a=b" {
		t.Errorf("the request is %+v", request.Subject)
	}
	settle(t, g, request.ID, yes)
	if r := run.Expect(0, "STAGE=a=b"); strings.Contains(r.Stdout, "TOKEN") || strings.Contains(r.Stdout, "CHAT_SECRET") {
		t.Errorf("the command inherited a secret:\n%s", r.Stdout)
	}
	remote.BotWith([]string{"APPROVALBOT_TOKEN=wrong"}, "run", "--", "true").Expect(77)
}

func TestAskExitsByTheAnswer(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	ask := g.Bot("ask", "--title", "Deploy?", "--severity", "critical", "--json")
	request := desk.Next()
	if request.Allows(approval.AllowAlways) || request.Kind != approval.Plugin || request.Severity != approval.Critical {
		t.Errorf("the request is %+v", request)
	}
	settle(t, g, request.ID, yes)
	ask.Expect(0, `"status": "allowed"`)

	ask = g.Bot("ask", "--title", "Deploy again?", "--json")
	settle(t, g, desk.Next().ID, no)
	ask.Expect(77, "use staging", `"status": "denied"`)

	g.Bot("ask", "--title", "Anyone?", "--timeout", "1s").Expect(75)
}
