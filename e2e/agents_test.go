//go:build realservice

package e2e

import (
	"cmp"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"approvalbot/core/chat"
	"approvalbot/internal/bottest"
)

func TestRealAgentRunsOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	for _, agent := range []realAgent{realClaude, realCodex, realGemini, realOpenCode} {
		t.Run(agent.name, func(t *testing.T) {
			t.Parallel()
			onLoopbackOnly(t, func(t *testing.T) {
				runsOnlyWhatIsAllowed(prepareAgent(t, agent, `tools: {exec: {allowlist: [{pattern: "mkdir"}]}},`))
			})
		})
	}
}

func runsOnlyWhatIsAllowed(r *agentRun) {
	t, tg, approver := r.t, r.tg, r.tg.User(0)
	r.start("--strict")
	r.call(r.shell("mkdir by-policy"))
	r.expect("by-policy", true)

	r.call(r.shell("touch allowed"))
	card := promptFor(t, tg, "touch allowed")
	if r.Exists("allowed") {
		t.Fatal("it ran before the answer")
	}
	tg.Press(approver, card, "Allow once")
	r.expect("allowed", true)

	r.call(r.write(r.Path("written"), "first line"))
	tg.Press(approver, promptFor(t, tg, "+first line"), "Allow once")
	r.expect("written", true)

	r.call(r.write(r.Path("unwritten"), "second line"))
	tg.Press(approver, promptFor(t, tg, "+second line"), "Deny")
	r.expect("unwritten", false, "approvalbot")

	if r.search != nil {
		r.Write("main.go", "KEY=public\n")
		r.Write(".npmrc", "KEY=private\n")
		r.call(r.search("*.go"))
		r.told("KEY=public")
		r.call(r.search("*"))
		tg.Press(approver, promptFor(t, tg, "would read .npmrc"), "Allow once")
		r.told("KEY=private")
	}

	r.call(r.shell("touch denied"))
	card = promptFor(t, tg, "touch denied")
	_, line, _ := strings.Cut(card.Text, "/approve ")
	tg.Type(approver, chat.Address{User: approver}, "/approve "+strings.Fields(line)[0]+" deny use staging")
	r.expect("denied", false, "use staging")
	r.Operator("history", "--json").Expect(0, "use staging")
	r.call(r.shell("touch denied"))
	r.expect("denied", false, "use staging")

	r.call(r.shell("touch killed"))
	promptFor(t, tg, "touch killed")
	for _, message := range tg.Messages() {
		if message.ID != card.ID && strings.Contains(message.Text, "touch denied") && strings.Contains(message.Text, "Expires") {
			t.Errorf("the retry rang again:\n%s", message.Text)
		}
	}
	hook := hookProcess(r.cmd.Process.Pid, bottest.Binary(t))
	if hook == 0 {
		t.Fatal("no hook is waiting")
	}
	if err := syscall.Kill(hook, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	r.expect("killed", false, "the hook failed")

	r.Process.Kill()
	r.call(r.shell("mkdir stopped"))
	r.expect("stopped", false, "unreachable")

	telegram := "channels: {telegram: " + tg.Config(approver) + "},"
	r.Configure(telegram + `approvals: {timeout: "1s"},`)
	r.Serve()
	r.call(r.shell("touch expired"))
	r.expect("expired", false, "xpired")

	r.Process.Kill()
	r.Configure(telegram)
	r.Serve()
	r.call(r.shell("touch abandoned"))
	card = promptFor(t, tg, "touch abandoned")
	r.agent.Signal(syscall.SIGKILL)
	awaitEdit(t, tg, card, "ithdrawn")
}

// Set APPROVALBOT_TEST_WAIT=11m to outwait Claude Code's default hook timeout for real.
func TestRealAgentWaitsForALateAnswer(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		wait, err := time.ParseDuration(cmp.Or(os.Getenv("APPROVALBOT_TEST_WAIT"), "0s"))
		if err != nil {
			t.Fatal(err)
		}
		r := prepareAgent(t, realClaude, `approvals: {timeout: "8h"},`)
		r.start("--strict")
		r.call(r.shell("touch late"))
		card := promptFor(t, r.tg, "touch late")
		select {
		case result := <-r.model.results:
			t.Fatalf("the agent did not wait: %s", result)
		case <-time.After(wait):
		}
		if r.Exists("late") {
			t.Fatal("it ran before the answer")
		}
		r.tg.Press(r.tg.User(0), card, "Allow once")
		r.expect("late", true)
	})
}

func TestRealAgentRacesTheDeskAgainstThePhone(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		r := prepareAgent(t, realClaude, `tools: {exec: {allowlist: [{pattern: "mkdir"}]}},`)
		r.inTerminal()
		r.start("--strict", "--race")
		answerAtDesk := func(command, key string) {
			r.call(r.shell(command))
			r.answerAtDesk(promptFor(t, r.tg, command), key)
		}

		r.call(r.shell("mkdir by-policy"))
		r.expect("by-policy", true)
		for label, made := range map[string]bool{"Allow once": true, "Deny": false} {
			file := strings.Fields(label)[0]
			r.call(r.shell("touch " + file))
			r.tg.Press(r.tg.User(0), promptFor(t, r.tg, "touch "+file), label)
			r.expect(file, made)
		}

		// The command cannot end before the test lets it, so the card closes while it is still running.
		if err := syscall.Mkfifo(r.Path("fifo"), 0o600); err != nil {
			t.Fatal(err)
		}
		answerAtDesk("cp fifo yes", "\r")
		if err := os.WriteFile(r.Path("fifo"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		r.expect("yes", true)

		answerAtDesk("touch no", "2")
		if r.Exists("no") {
			t.Error("it ran after a no at the desk")
		}
	})
}

func TestRealAgentCodexTrustSandboxAndWorkingFolder(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		r := prepareAgent(t, realCodex, `tools: {exec: {preset: "coding", allowlist: [{pattern: "touch"}]}},`)
		r.Bot("hook", "install", "codex", "--trust").Expect(0)
		r.Bot("hook", "install", "codex", "--timeout", "1h").Expect(0, "Codex has not trusted the hook")
		r.Bot("hook", "status", "codex").Expect(1, "Codex has not trusted the hook", "--trust")

		r.Bot("hook", "install", "codex", "--trust").Expect(0)
		r.Write(".codex/config.toml", "features.hooks = false\n")
		r.Bot("hook", "status", "codex").Expect(1, "does not load the hook")
		r.Write(".codex/config.toml", "")

		r.cmd.Args = append(r.cmd.Args, "-s", "read-only", "-c", `approval_policy="on-request"`)
		r.start("--strict")
		if config, _ := os.ReadFile(r.Path("../.codex/config.toml")); !strings.HasPrefix(string(config), "# my settings\n") {
			t.Errorf("trusting left the config as\n%s", config)
		}

		r.call(modelCall{"exec_command", `{"cmd":"sh","tty":true}`})
		r.told("would wait for input")

		r.Write("../private/notes", "")
		r.call(modelCall{"exec_command", `{"cmd":"cat notes","workdir":"../private"}`})
		r.tg.Press(r.tg.User(0), promptFor(t, r.tg, "cd "+r.Home+"/private"), "Deny")
		r.told("approvalbot")

		for label, made := range map[string]bool{"Allow once": true, "Deny": false} {
			file := strings.Fields(label)[0]
			r.call(modelCall{"exec_command", `{"cmd":"touch ` + file + `","sandbox_permissions":"require_escalated","justification":"to write"}`})
			r.tg.Press(r.tg.User(0), promptFor(t, r.tg, "Leave the sandbox: touch "+file), label)
			r.expect(file, made)
		}
	})
}
