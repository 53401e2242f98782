package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

const (
	// ordinaryDialog is what Claude Code adds when it only lacks a rule for the call.
	ordinaryDialog = `"permission_mode":"default","permission_suggestions":[]`
	dialogAllows   = `"behavior":"allow"`
	claudePrompts  = `"permissionDecision":"ask"`
	atATerminal    = "CLAUDE_CODE_SESSION_ATTENDED=1"
	allowTouch     = `tools: {exec: {allowlist: [{pattern: "touch"}]}, plugin: {rules: [{tool: "Edit", action: "allow"}]}},`
	anEdit         = `{"file_path":"a.txt","old_string":"a","new_string":"b"}`
)

func expectRequests(tb testing.TB, g *bottest.Gateway, count int) {
	tb.Helper()
	if page, err := g.Admin.List(tb.Context(), wire.Query{}); err != nil || len(page.Items) != count {
		tb.Fatalf("there are %d requests, want %d: %v", len(page.Items), count, err)
	}
}

func TestPolicyNeverLiftsALimitThatTheUserSetInTheAgent(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, allowTouch)
	desk := g.Attach()
	for _, mode := range []string{"plan", "dontAsk", "auto", "aModeOfNextYear"} {
		for _, args := range [][]string{{"claude"}, {"claude", "--race"}, {"claude", "--follow"}} {
			for _, event := range []string{claudeBash(g, "PreToolUse", "touch x"), hookEvent(g, "PreToolUse", "Edit", anEdit)} {
				expectSilence(t, callHook(t, g, withMembers(event, `"permission_mode":"`+mode+`"`), args...))
			}
		}
	}
	expectSilence(t, callHook(t, g, withMembers(hookEvent(g, "PermissionRequest", "Edit", anEdit), `"permission_mode":"plan"`), "claude", "--race"))
	expectRequests(t, g, 0)

	touch := claudeBash(g, "PermissionRequest", "touch x")
	openCode := hookEvent(g, "permission.asked", "bash", `{"command":"touch x"}`)
	for _, c := range []struct{ agent, event, why string }{
		{"claude", withMembers(touch, `"permission_mode":"plan","permission_suggestions":[]`), "plan mode"},
		{"claude", withMembers(touch, `"permission_mode":"default"`), "ask rule"},
		{"claude", withMembers(hookEvent(g, "PermissionRequest", "Bash", `{"command":"touch x","dangerouslyDisableSandbox":true}`), ordinaryDialog), "sandbox"},
		{"codex", touch, "sandbox"},
		{"opencode", withMembers(openCode, `"permission_mode":"plan"`), "plan mode"},
		{"opencode", withMembers(openCode, `"permission_rule":"touch *"`), "touch *"},
	} {
		waiting := callHook(t, g, c.event, c.agent, "--follow")
		request := desk.Next()
		if !strings.Contains(request.Why, c.why) || request.Allows(approval.AllowAlways) {
			t.Errorf("%s: the card says %q and offers %v", c.event, request.Why, request.AllowedDecisions)
		}
		waiting.Signal(syscall.SIGTERM)
		waiting.Expect(0)
	}
	callHook(t, g, withMembers(touch, ordinaryDialog), "claude", "--follow").Expect(0, dialogAllows)
	callHook(t, g, openCode, "opencode", "--follow").Expect(0, `"allow"`)
}

func TestTheDeskIsNotAskedWhatATeamRuleCovers(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `approvals: {rules: [{name: "release", match: {command: "^make release|VERSION"}, quorum: 2}]}, people: {ada: ["telegram:1"], bo: ["telegram:2"]},`)
	approvers := []*client.Client{g.Client(g.Token("--scope", "approve", "--person", "ada")), g.Client(g.Token("--scope", "approve", "--person", "bo"))}
	g.Env = append(g.Env, atATerminal)
	desk := g.Attach()
	for _, way := range []string{"--race", "--follow"} {
		callHook(t, g, claudeBash(g, "PreToolUse", "git push origin main"), "claude", way).Expect(0, claudePrompts)
		for tool, input := range map[string]string{"Bash": `{"command":"make release"}`, "Write": `{"file_path":"VERSION","content":"2"}`} {
			waiting := callHook(t, g, hookEvent(g, "PreToolUse", tool, input), "claude", way)
			request := desk.Next()
			for _, approver := range approvers {
				if _, err := approver.Decide(t.Context(), request.ID, wire.Answer{Decision: approval.AllowOnce}); err != nil {
					t.Fatal(err)
				}
			}
			if got := waiting.Expect(0).Stdout; strings.Contains(got, claudePrompts) || strings.Contains(got, claudeDenies) {
				t.Errorf("%s %s: got %s", way, tool, got)
			}
		}
	}
}

func TestOneActionIsOneCardAndOneCardIsOneAction(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	const push = `{"command":"git push origin main"}`
	for i, c := range []struct{ agent, before, dialog, tool string }{
		{"claude", "PreToolUse", "PermissionRequest", "Bash"},
		{"codex", "PreToolUse", "PermissionRequest", "Bash"},
		{"opencode", "tool.execute.before", "permission.asked", "bash"},
	} {
		send := func(event, input string) *bottest.Process {
			return callHook(t, g, hookEvent(g, event, c.tool, input), c.agent, "--follow")
		}
		if got := send(c.before, `{"command":"make test"}`).Expect(0).Stdout; got != "" && c.agent != "opencode" {
			t.Errorf("%s: an ordinary call got %s", c.agent, got)
		}
		before := send(c.before, push)
		request := desk.Next()
		if request.Context.MayLeaveSandbox != (c.agent == "codex") {
			t.Errorf("%s: the card has %+v", c.agent, request.Context)
		}
		answerHook(t, g, request, approval.AllowOnce, "")
		before.Expect(0)

		other := send(c.dialog, `{"command":"git push origin other"}`)
		answerHook(t, g, desk.Next(), approval.Deny, "")
		other.Expect(0, `"deny"`)
		send(c.dialog, `{"command":"git push origin main","description":"it needs the network"}`).Expect(0, `"allow"`)

		again := send(c.before, push)
		answerHook(t, g, desk.Next(), approval.Deny, "")
		again.Expect(0, `"deny"`)
		send(c.dialog, push).Expect(0, `"deny"`)
		expectRequests(t, g, 4*(i+1))
	}
}

func TestAFollowingHookLeavesTheDialogToTheDeskWhenNobodyElseCanBeAsked(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	for _, agent := range []string{"claude", "codex"} {
		expectSilence(t, callHook(t, g, withMembers(claudeBash(g, "PermissionRequest", "make test"), ordinaryDialog), agent, "--follow"))
		callHook(t, g, claudeBash(g, "PreToolUse", "git push"), agent, "--follow").Expect(0, claudeDenies)
	}
	g.Process.Kill()
	callHook(t, g, claudeBash(g, "PreToolUse", "ls"), "claude", "--follow").Expect(0, claudeDenies, "unreachable")
	callHook(t, g, hookEvent(g, "BeforeTool", "run_shell_command", `{"command":"ls"}`), "gemini", "--follow").Expect(2, "only gate")
}

// Codex reports a patch that a command applies as a call of its own, in the folder that the model chose.
func TestAPatchInAnotherFolderDoesNotMoveTheProject(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {plugin: {rules: [{tool: "apply_patch", path: "**", action: "allow"}]}},`)
	g.Write("src/main.go", "")
	g.Write("../other/main.go", "")
	desk := g.Attach()
	patchIn := func(dir string, flags ...string) *bottest.Process {
		event := hookEvent(g, "PreToolUse", "apply_patch", `{"command":"*** Begin Patch\n*** Add File: new\n+x\n*** End Patch"}`)
		event = strings.Replace(event, jsonText(g.Work), jsonText(g.Path(dir)), 1)
		return callHook(t, g, event, append([]string{"codex", "--project", g.Work}, flags...)...)
	}
	for _, flags := range [][]string{{"--follow"}, nil} {
		expectSilence(t, patchIn("src", flags...))
		waiting := patchIn("../other", flags...)
		request := desk.Next()
		if request.Cwd != g.Work || request.Title == "apply_patch new" {
			t.Errorf("%v: the card is %q in %s", flags, request.Title, request.Cwd)
		}
		answerHook(t, g, request, approval.AllowOnce, "")
		expectSilence(t, waiting)
	}
}

func TestACardHasTheContextThatTheEventsGave(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	g.Write("../main/.git/worktrees/app/HEAD", "ref: refs/heads/fix/login\n")
	g.Write(".git", "gitdir: ../main/.git/worktrees/app\n")
	g.Write("../transcript", `{"type":"ai-title","aiTitle":"Old"}`+"\n"+`{"type":"ai-title","aiTitle":"Login fix"}`+"\n"+`{"type":"user"}`+"\n")
	expectSilence(t, callHook(t, g, withMembers(hookEvent(g, "UserPromptSubmit", "", "null"), `"prompt":"Fix the login"`), "claude"))
	expectSilence(t, callHook(t, g, withMembers(hookEvent(g, "UserPromptSubmit", "", "null"), `"prompt":"<task-notification>done"`), "claude"))
	members := `"permission_mode":"acceptEdits","agent_type":"reviewer","transcript_path":` + jsonText(g.Path("../transcript"))
	callHook(t, g, withMembers(hookEvent(g, "PreToolUse", "Bash", `{"command":"make","description":"Build it"}`), members), "claude")
	want := approval.Context{Intent: "Build it", Task: "Fix the login", Title: "Login fix", Branch: "fix/login", Subagent: "reviewer", Mode: "acceptEdits"}
	if got := desk.Next().Context; got != want {
		t.Errorf("got %+v", got)
	}
}

func TestTheAgentsOwnWorkingFilesAreNotOutsideTheProject(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {exec: {preset: "coding"}},`)
	g.Env = append(g.Env, "TMPDIR="+g.Home+"/tmp", "PATH="+g.Home+"/codex/codex-path:/usr/bin:/bin")
	event := func(tool, input string) string {
		return withMembers(hookEvent(g, "PreToolUse", tool, input), `"transcript_path":`+jsonText(g.Home+"/.claude/projects/-app/s-1.jsonl"))
	}
	for file, want := range map[string]string{
		".claude/plans/plan.md": claudeAllows, ".claude/skills/pdf/SKILL.md": claudeAllows, ".claude/projects/-app/s-1/tool-results/1.txt": claudeAllows,
		fmt.Sprintf("tmp/claude-%d/-app/s-1/tasks/b1.output", os.Getuid()): claudeAllows,
		".claude/.credentials.json":                                        claudeDenies, ".claude/projects/-app/s-2.jsonl": claudeDenies, ".claude/plans/../history.jsonl": claudeDenies,
	} {
		g.Write("../"+file, "text\n")
		callHook(t, g, event("Read", `{"file_path":`+jsonText(g.Home+"/"+file)+`}`), "claude").Expect(0, want)
		callHook(t, g, event("Bash", `{"command":`+jsonText("tail "+g.Home+"/"+file)+`}`), "claude").Expect(0, want)
	}
	write := func(file string) *bottest.Process {
		return callHook(t, g, event("Write", `{"content":"x","file_path":`+jsonText(g.Home+"/"+file)+`}`), "claude", "--follow")
	}
	expectSilence(t, write(".claude/plans/plan.md"))
	write(".claude/skills/pdf/SKILL.md").Expect(0, claudeDenies)

	g.Write("../codex/codex-path/rg", "#!/bin/sh\n")
	callHook(t, g, claudeBash(g, "PreToolUse", "rg KEY"), "codex").Expect(0, claudeDenies)
	g.Write("../codex/bin/codex", "#!/bin/sh\n")
	expectSilence(t, callHook(t, g, claudeBash(g, "PreToolUse", "rg KEY"), "codex"))
}
