//go:build realservice && linux

package e2e

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// inSandbox makes the agent start under bot sandbox, with no hook installed and nothing about the sandbox in the config.
func (r *agentRun) inSandbox() {
	realtest.Program(r.t, "bwrap")
	r.cmd.Path = bottest.Binary(r.t)
	r.cmd.Args = append([]string{r.cmd.Path, "sandbox", "--"}, r.cmd.Args...)
	r.cmd.Env = append(r.cmd.Env, "APPROVALBOT_CONFIG="+r.ConfigPath, "APPROVALBOT_STATE_DIR="+r.StateDir)
}

// moveRegistry puts the task's registry on a host of its own, as a real one is, in the test's network namespace.
func (r *agentRun) moveRegistry() {
	r.sh("ip route add local 203.0.113.0/24 dev lo")
	listener, err := net.Listen("tcp", "203.0.113.7:0")
	mustSucceed(r.t, err)
	server := &http.Server{Handler: r.model.mux}
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(func() { server.Close() })
	r.cmd.Env = append(r.cmd.Env, "npm_config_registry=http://"+listener.Addr().String())
}

// The agents are in their most cautious modes, in which they would ask about every edit and command.
var sandboxedModes = []agentMode{
	{agent: realClaude, setUp: claudeIn("default", "")},
	{agent: realCodex, setUp: func(r *agentRun) { r.rewrite(".codex/config.toml", `"danger-full-access"`, `"read-only"`) }},
	{agent: realGemini, setUp: func(r *agentRun) {
		r.cmd.Args = slices.DeleteFunc(r.cmd.Args, func(word string) bool { return word == "--approval-mode" || word == "yolo" })
	}},
	{agent: realOpenCode, setUp: openCodeWith(`{"bash":"ask","edit":"ask"}`)},
}

func TestRealAgentDoesAWholeTaskInTheSandbox(t *testing.T) {
	t.Parallel()
	for _, mode := range sandboxedModes {
		t.Run(mode.agent.name, func(t *testing.T) {
			t.Parallel()
			onLoopbackOnly(t, func(t *testing.T) {
				r := prepareAgent(t, mode.agent, "")
				r.prepareTask()
				r.moveRegistry()
				mode.setUp(r)
				r.inSandbox()
				r.launch()
				cards := r.doWholeTask(false)
				if len(cards) != 2 || !strings.HasPrefix(cards[0], "Connect to") || !strings.Contains(cards[1], "git push origin main") {
					t.Errorf("the cards were %q", cards)
				}
				r.Operator("audit", "export").Expect(0, "sed -i")
				r.Bot("undo", "1", "--yes").Expect(0)
				if changed := r.sh("git status --short; git log --format=%s; ls legacy"); changed != "Start\nold.js\n" {
					t.Errorf("after undo:\n%s", changed)
				}
			})
		})
	}
}

// Each agent's own settings are out of reach, the denylist holds, and a turn starts with a checkpoint.
func TestRealAgentInTheSandboxInATerminal(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		agent    realAgent
		settings string
	}{
		{realClaude, ".claude/settings.json"},
		{realCodex, ".codex/config.toml"},
		{realGemini, ".gemini/settings.json"},
		{realOpenCode, ".config/opencode/opencode.json"},
	} {
		t.Run(c.agent.name, func(t *testing.T) {
			t.Parallel()
			onLoopbackOnly(t, func(t *testing.T) {
				r := prepareAgent(t, c.agent, `tools: {exec: {denylist: [{pattern: "shred"}]}},`)
				settings := filepath.Join(r.Home, c.settings)
				before, _ := os.ReadFile(settings)
				r.inTerminal()
				r.inSandbox()
				r.launch()
				r.call(r.shell("echo >> ~/" + c.settings + " && touch made"))
				r.expect("made", true)
				r.call(r.shell("shred -u made"))
				r.expect("made", true, "approvalbot")
				r.call(r.shell("echo x > .mcp.json"))
				r.expect(".mcp.json", false, "can make code run outside")

				r.call(r.shell("touch inside && git ls-remote git@host.test:a && touch after"))
				r.tg.Press(r.tg.User(0), promptFor(t, r.tg, "git ls-remote"), "Deny")
				r.expect("inside", true, "Denied")

				r.call(says("That was the first turn."))
				r.agent.Stdout.Await(t, "first turn")
				_, err := r.terminal.WriteString("again")
				mustSucceed(t, err)
				r.pressUntil("\r", func() { r.model.heard.Await(t, `"again"`) })
				r.Bot("undo", "--list").Expect(0, "before: again")

				if after, _ := os.ReadFile(settings); string(after) != string(before) {
					t.Errorf("the user's settings are now:\n%s", after)
				}
			})
		})
	}
}

func TestRealAgentKeepsItsOwnDenyRuleForACommandThatLeaves(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		r := prepareAgent(t, realClaude, "")
		claudeIn("default", `"deny":["Bash(git push:*)"]`)(r)
		r.inSandbox()
		r.launch()
		r.call(r.shell("git push origin main"))
		r.told("denied")
	})
}

func TestRealAgentResumesInTheNextSandbox(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		agent  realAgent
		resume func(argv []string) []string
	}{
		{realClaude, replacing("go", "more", "--continue")},
		{realCodex, replacing("go", "resume", "--last", "more")},
		{realGemini, replacing("go", "more", "--resume", "latest")},
		{realOpenCode, replacing("go", "--continue", "more")},
	} {
		t.Run(c.agent.name, func(t *testing.T) {
			t.Parallel()
			onLoopbackOnly(t, func(t *testing.T) {
				r := prepareAgent(t, c.agent, "")
				r.inSandbox()
				next := exec.Command(r.cmd.Path, c.resume(slices.Clone(r.cmd.Args))[1:]...)
				next.Dir, next.Env, next.SysProcAttr = r.cmd.Dir, r.cmd.Env, r.cmd.SysProcAttr
				for _, words := range []string{"Remember the walrus.", "Done."} {
					r.launch()
					r.call(says(words))
					r.agent.Expect(0)
					r.cmd = next
				}
				r.model.heard.Await(t, "walrus")
			})
		})
	}
}
