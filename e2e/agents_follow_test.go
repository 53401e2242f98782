//go:build realservice

package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"approvalbot/internal/bottest"
)

// prepare sets an agent up in this mode for the whole task, beside a gateway with the preset that bot init offers.
func (m agentMode) prepare(t *testing.T) *agentRun {
	r := prepareAgent(t, m.agent, `tools: {exec: {preset: "coding"}},`)
	r.prepareTask()
	if m.setUp != nil {
		m.setUp(r)
	}
	return r
}

// With APPROVALBOT_TEST_TABLE=1 and -v this covers every mode, adds --strict, and prints the figures for the manual.
func TestRealAgentIsAskedLittleInAWholeTask(t *testing.T) {
	t.Parallel()
	table := os.Getenv("APPROVALBOT_TEST_TABLE") != ""
	for _, mode := range agentModes {
		name := mode.agent.name + "-" + mode.name
		if !table && slices.Contains([]string{"claude-acceptEdits", "codex-full-access", "opencode-ask"}, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			onLoopbackOnly(t, func(t *testing.T) {
				cardsWith := func(flags ...string) (cards []string) {
					t.Run("hook"+strings.Join(flags, ""), func(t *testing.T) {
						r := mode.prepare(t)
						r.start(flags...)
						cards = r.doWholeTask(mode.confined)
					})
					return cards
				}
				dialogs := 0
				if mode.setUp != nil || table {
					t.Run("alone", func(t *testing.T) { dialogs = mode.prepare(t).dialogsAlone(mode.confined) })
				}
				cards := cardsWith()
				t.Logf("%s: %d dialogs alone, %d cards with a new hook", name, dialogs, len(cards))
				// A strict hook does not answer OpenCode's dialogs.
				if table && name != "opencode-ask" {
					t.Logf("%s: %d cards with --strict", name, len(cardsWith("--strict")))
				}

				for _, risky := range []string{"npm install left-pad", "rm -rf legacy", "git push origin main"} {
					if others := slices.DeleteFunc(slices.Clone(cards), func(card string) bool { return card == risky }); len(others) != len(cards)-1 {
						t.Errorf("%s was not one card: %q", risky, cards)
					}
				}
				if mode.agent.name != "gemini" && len(cards) > dialogs+riskyCalls {
					t.Errorf("the agent alone asks %d times, and there were cards for %q", dialogs, cards)
				}
			})
		})
	}
}

func TestRealAgentKeepsTheLimitsThatItsUserSet(t *testing.T) {
	t.Parallel()
	const allowAll = `tools: {exec: {allowlist: [{pattern: "touch"}]}, plugin: {rules: [{action: "allow"}]}},`
	for _, c := range []struct {
		name, mode, rules string
		flags             []string
	}{
		{"plan-strict", "plan", "", []string{"--strict"}},
		{"plan-race", "plan", "", []string{"--strict", "--race"}},
		{"plan-follow", "plan", "", nil},
		{"dontAsk-strict", "dontAsk", "", []string{"--strict"}},
		{"rule-race", "default", `"ask":["Bash(touch *)","Edit(written)"]`, []string{"--strict", "--race"}},
		{"rule-follow", "default", `"ask":["Bash(touch *)","Edit(written)"]`, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			onLoopbackOnly(t, func(t *testing.T) {
				// With no chat, only policy could answer.
				r := prepareAgent(t, realClaude, "")
				r.Process.Kill()
				r.Configure(allowAll)
				r.Serve()
				claudeIn(c.mode, c.rules)(r)
				// Otherwise plan mode leaves commands to a review that the scripted model does not offer.
				r.rewrite(".claude/settings.json", "{", `{"useAutoModeDuringPlan":false,`)
				r.start(c.flags...)
				r.call(r.write(r.Path("written"), "a line"))
				r.expect("written", false)
				r.call(r.shell("touch touched"))
				r.expect("touched", false)
			})
		})
	}
}

func TestRealAgentCodexRacesTheDeskThroughItsAppServer(t *testing.T) {
	t.Parallel()
	onLoopbackOnly(t, func(t *testing.T) {
		r := prepareAgent(t, realCodex, `tools: {exec: {allowlist: [{pattern: "touch"}]}},`)
		// With -c on its command line, Codex would not use the app server.
		r.rewrite(".codex/config.toml", `"danger-full-access"`, `"read-only"`)
		r.inTerminal()
		r.start()
		approver := r.tg.User(0)

		r.call(r.networked("touch by-desk"))
		r.answerAtDesk(promptFor(t, r.tg, "touch by-desk"), "\r")
		r.expect("by-desk", true)

		r.call(r.write(r.Path("patched"), "a line"))
		r.tg.Press(approver, promptFor(t, r.tg, "+a line"), "Allow once")
		r.expect("patched", true)

		r.call(r.networked("touch denied"))
		r.tg.Reply(approver, promptFor(t, r.tg, "touch denied"), "use staging")
		r.expect("denied", false)
		r.model.heard.Await(t, "use staging")

		r.Write("legacy/old.js", "")
		r.call(r.networked("rm -r legacy"))
		r.tg.Press(approver, promptFor(t, r.tg, "out of the agent's own sandbox"), "Allow once")
		r.expect("legacy", false)
		expectRequests(t, r.Gateway, 4)
	})
}

func TestRealAgentIsFollowedAtItsDialogs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		mode agentMode
		yes  string
	}{
		{agentMode{agent: realClaude, setUp: claudeIn("default", `"allow":["Bash(rm *)"],"ask":["Bash(mkdir ruled)"]`)}, "\r"},
		{agentMode{agent: realOpenCode, setUp: openCodeWith(`{"bash":{"*":"ask","rm *":"allow","mkdir ruled":"ask"}}`)}, "\r"},
	} {
		t.Run(c.mode.agent.name, func(t *testing.T) {
			onLoopbackOnly(t, func(t *testing.T) {
				r := prepareAgent(t, c.mode.agent, `tools: {exec: {allowlist: [{pattern: "mkdir"}]}},`)
				c.mode.setUp(r)
				if r.terminal == nil {
					r.inTerminal()
				}
				r.start()
				approver := r.tg.User(0)

				r.call(r.shell("mkdir by-policy"))
				r.expect("by-policy", true)
				r.call(r.shell("mkdir ruled"))
				r.tg.Press(approver, promptFor(t, r.tg, "mkdir ruled"), "Allow once")
				r.expect("ruled", true)

				r.call(r.shell("touch denied"))
				r.tg.Reply(approver, promptFor(t, r.tg, "touch denied"), "use staging")
				r.expect("denied", false, "use staging")

				r.call(r.shell("touch by-desk"))
				r.answerAtDesk(promptFor(t, r.tg, "touch by-desk"), c.yes)
				r.expect("by-desk", true)

				// The agent's own rules allow this one.
				r.Write("legacy/old.js", "")
				r.call(r.shell("rm -rf legacy"))
				card := promptFor(t, r.tg, "rm -rf legacy")
				if r.name == "claude" {
					r.answerAtDesk(card, c.yes)
				} else {
					r.tg.Press(approver, card, "Allow once")
				}
				r.expect("legacy", false)
				expectRequests(t, r.Gateway, 4)

				r.Write("kept/file", "")
				r.call(r.shell("rm -rf kept"))
				card = promptFor(t, r.tg, "rm -rf kept")
				if r.name == "opencode" {
					mustSucceed(t, syscall.Kill(hookProcess(r.cmd.Process.Pid, bottest.Binary(t)), syscall.SIGKILL))
					r.expect("kept", true, "the hook failed")
				} else {
					r.tg.Press(approver, card, "Deny")
					r.expect("kept", true, "approvalbot")
				}

				r.Process.Kill()
				r.call(r.shell("rm kept/file"))
				r.expect("kept/file", true, "unreachable")
			})
		})
	}
}

func TestRealAgentClaudeWaitsForTheChatUnderATeamRuleAndInAutoMode(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ mode, config string }{
		"rule": {"default", `approvals: {rules: [{name: "release", match: {command: "^touch"}, approvers: ["ada"]}]}, people: {ada: ["telegram:7000000001"]},`},
		"auto": {"auto", ""},
	} {
		t.Run(name, func(t *testing.T) {
			onLoopbackOnly(t, func(t *testing.T) {
				r := prepareAgent(t, realClaude, c.config)
				claudeIn(c.mode, "")(r)
				r.startTalking()
				r.call(r.shell("touch ~/made ../.bashrc"))
				card := promptFor(t, r.tg, "touch ~/made")
				if name == "auto" && !strings.Contains(card.Text, "auto mode") {
					t.Errorf("the agent is not in auto mode:\n%s", card.Text)
				}
				if strings.Contains(r.agent.Stdout.String(), "proceed?") {
					t.Error("the desk was offered a dialog")
				}
				r.tg.Reply(r.tg.User(0), card, "not today")
				r.expect("../made", false, "not today")
			})
		})
	}
}
