package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

func jsonText(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func hookEvent(g *bottest.Gateway, event, tool, input string) string {
	return fmt.Sprintf(`{"session_id":"s-1","cwd":%s,"hook_event_name":%q,"tool_name":%q,"tool_input":%s}`, jsonText(g.Work), event, tool, input)
}

func claudeBash(g *bottest.Gateway, event, command string) string {
	return hookEvent(g, event, "Bash", `{"command":`+jsonText(command)+`}`)
}

func callHook(tb testing.TB, g *bottest.Gateway, event string, args ...string) *bottest.Process {
	tb.Helper()
	cmd := g.Command(append([]string{"hook"}, args...)...)
	cmd.Stdin = strings.NewReader(event)
	return bottest.Spawn(tb, cmd)
}

// withMembers adds members to an event.
func withMembers(event, members string) string { return "{" + members + "," + event[1:] }

func expectSilence(tb testing.TB, hook *bottest.Process) {
	tb.Helper()
	if got := hook.Expect(0); got.Stdout+got.Stderr != "" {
		tb.Errorf("%v said %+v", hook.Cmd.Args[1:], got)
	}
}

func answerHook(tb testing.TB, g *bottest.Gateway, request *approval.Record, decision approval.Decision, reason string) {
	tb.Helper()
	if outcome, err := g.Admin.Decide(tb.Context(), request.ID, wire.Answer{Decision: decision, Reason: reason}); err != nil || !outcome.Applied {
		tb.Fatalf("%s: got %+v, %v", decision, outcome, err)
	}
}

func expectHookEnding(tb testing.TB, g *bottest.Gateway, request *approval.Record, cause approval.Cause) {
	tb.Helper()
	if record, err := g.Admin.Get(tb.Context(), request.ID, 30*time.Second); err != nil || record.Cause != cause {
		tb.Fatalf("got %+v, %v; want the cause %s", record, err, cause)
	}
}

const (
	claudeAllows = `"permissionDecision":"allow"`
	claudeDenies = `"permissionDecision":"deny"`
	allowLs      = `tools: {exec: {allowlist: [{pattern: "ls"}]}},`
)

func TestEachAgentsHookAnswersInItsOwnForm(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, allowLs)
	desk := g.Attach()
	tool := func(event, tool string) func(string) string {
		return func(command string) string { return hookEvent(g, event, tool, `{"command":"`+command+`"}`) }
	}
	cursorShell := func(command string) string {
		return "\ufeff" + `{"conversation_id":"s-1","hook_event_name":"beforeShellExecution","cwd":"","workspace_roots":[` + jsonText(g.Work) + `],"command":"` + command + `"}`
	}
	const claudeNo = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"`
	host, _ := os.Hostname()
	for _, c := range []struct {
		agent   string
		event   func(command string) string
		yes, no string
	}{
		{"claude", tool("PreToolUse", "Bash"), `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","permissionDecisionReason":"approvalbot allowed it"}}`, claudeNo},
		{"codex", tool("PreToolUse", "Bash"), "", claudeNo},
		{"gemini", tool("BeforeTool", "run_shell_command"), `{"decision":"allow"}`, `{"decision":"deny","reason":"`},
		{"opencode", tool("tool.execute.before", "bash"), `{"decision":"allow"}`, `{"decision":"deny","reason":"`},
		{"cursor", cursorShell, `{"permission":"allow"}`, `{"permission":"deny","user_message":"`},
	} {
		byPolicy, byPerson := callHook(t, g, c.event("ls"), c.agent), callHook(t, g, c.event("touch x"), c.agent)
		request := desk.Next()
		if string(request.Agent) != c.agent || request.Session != "s-1" || request.Host != host || request.Command != "touch x" || request.Cwd != g.Work {
			t.Errorf("%s asked %+v", c.agent, request.Subject)
		}
		answerHook(t, g, request, approval.AllowOnce, "")
		for _, allowed := range []*bottest.Process{byPolicy, byPerson} {
			if got := allowed.Expect(0); strings.TrimSpace(got.Stdout) != c.yes || got.Stderr != "" {
				t.Errorf("%s: an allow is %+v", c.agent, got)
			}
		}

		denied := callHook(t, g, c.event("touch y"), c.agent)
		answerHook(t, g, desk.Next(), approval.Deny, "use staging")
		if got := denied.Expect(0, "use staging").Stdout; !strings.HasPrefix(got, c.no) || !json.Valid([]byte(got)) {
			t.Errorf("%s: a denial is %s", c.agent, got)
		}
	}
}

func TestHookRefusesWhatItCannotUnderstand(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {exec: {security: "full", ask: "off"}, plugin: {rules: [{action: "allow"}]}},`)
	good := claudeBash(g, "PreToolUse", "ls")
	callHook(t, g, good, "claude").Expect(0, claudeAllows)

	for cause, event := range map[string]string{
		"is empty":        " \n",
		"in JSON":         good[:len(good)-1],
		"after top-level": good + good,
		"not UTF-8":       strings.Replace(good, `"ls"`, "\"ls \xff\"", 1),
		"8 MiB":           claudeBash(g, "PreToolUse", strings.Repeat("x", 9<<20)),
		`"SessionStart"`:  claudeBash(g, "SessionStart", "ls"),
		`"" is not`:       "null",
	} {
		if got := callHook(t, g, event, "claude").Expect(2, cause); got.Stdout != "" {
			t.Errorf("%s: stdout is %q", cause, got.Stdout)
		}
	}
	for cause, args := range map[string][]string{
		"unknown flag": {"claude", "--nope"}, "length of time": {"claude", "--timeout", "soon"}, "need --channel": {"claude", "--to", "1"},
		"not an agent": {"clod"}, "name one agent": {}, "longer than": {"claude", "--agent-timeout", "5s"},
	} {
		callHook(t, g, good, args...).Expect(2, cause)
	}
	for cause, event := range map[string]string{
		"missing or empty":  hookEvent(g, "PreToolUse", "Bash", `{}`),
		"is not text":       hookEvent(g, "PreToolUse", "Bash", `{"command":["ls"]}`),
		"not a JSON object": hookEvent(g, "PreToolUse", "Bash", `null`),
		"names no tool":     hookEvent(g, "PreToolUse", "", `{}`),
		"working folder":    strings.Replace(good, `"cwd"`, `"dir"`, 1),
		"256 KiB":           claudeBash(g, "PreToolUse", strings.Repeat("x", 300<<10)),
		"1 MiB":             hookEvent(g, "PreToolUse", "Write", `{"file_path":"a","content":"`+strings.Repeat(`x\n`, 1<<20)+`"}`),
	} {
		callHook(t, g, event, "claude").Expect(0, claudeDenies, cause)
	}

	g.Process.Kill()
	callHook(t, g, good, "claude").Expect(0, claudeDenies, "unreachable", "bot serve")
}

func TestHookRefusesAnAgentThatCouldAnswerItself(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, allowLs)
	env := g.Env
	for name, secret := range map[string]string{
		"APPROVALBOT_OPERATOR_TOKEN": bottest.AdminToken, "APPROVALBOT_ADMIN_TOKEN": bottest.AdminToken, "MINE": g.Token("--scope", "approve"),
	} {
		g.Env = slices.Concat(env, []string{name + "=" + secret})
		if got := callHook(t, g, claudeBash(g, "PreToolUse", "ls"), "claude").Expect(0, claudeDenies, name); strings.Contains(got.Stdout, secret) {
			t.Errorf("the token is in %s", got.Stdout)
		}
	}
}

func TestHookAsksAsItsTokensAgentAndIgnoresTheLocalConfig(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	g.Write("broken.json5", "{")
	callHook(t, g, claudeBash(g, "PreToolUse", "touch x"), "claude", "--agent", "web", "--config", "broken.json5")
	if request := desk.Next(); request.Agent != "web" {
		t.Errorf("--agent gave %q", request.Agent)
	}
	g.Env = append(g.Env, "APPROVALBOT_TOKEN="+g.Token("--scope", "request", "--agent", "laptop"), "APPROVALBOT_URL="+g.URL)
	callHook(t, g, claudeBash(g, "PreToolUse", "touch x"), "claude")
	if request := desk.Next(); request.Agent != "laptop" {
		t.Errorf("a request token gave %q", request.Agent)
	}
}

func TestHookAsksAboutWritesAndGuardedFilesButNotProjectReads(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	tool := func(name, input string) *bottest.Process {
		return callHook(t, g, hookEvent(g, "PreToolUse", name, input), "claude")
	}
	tool("Read", `{"file_path":"main.go"}`).Expect(0, claudeAllows)
	if got := tool("ExitPlanMode", `{}`).Expect(0); got.Stdout != "" {
		t.Errorf("the agent's own dialog is answered with %s", got.Stdout)
	}

	g.Write("main.go", "old\n")
	for name, input := range map[string]string{"Write": `{"file_path":"main.go","content":"new\n"}`, "mcp__files__read": `{"path":"main.go"}`} {
		first := tool(name, input)
		request := desk.Next()
		if name == "Write" && (request.Kind != approval.Plugin || request.Title != "Write main.go" || !strings.Contains(request.Detail, "-old\n+new")) {
			t.Errorf("the card is %+v", request.Subject)
		}
		answerHook(t, g, request, approval.AllowAlways, "")
		first.Expect(0, claudeAllows)
		tool(name, strings.Replace(input, "main.go", "other.go", 1)).Expect(0, claudeAllows)
	}

	for _, c := range [][2]string{
		{"Write", `{"file_path":".git/config","content":"x"}`},
		{"Write", `{"file_path":".claude/settings.local.json","content":"{}"}`},
		{"Write", `{"file_path":` + jsonText(g.ConfigPath) + `,"content":"{}"}`},
		{"Read", `{"file_path":"~/notes"}`},
		{"Grep", `{"pattern":"KEY","glob":"**/.env*"}`},
		{"mcp__files__read", `{"path":".env"}`},
	} {
		guarded := tool(c[0], c[1])
		request := desk.Next()
		if strings.Contains(request.Detail, bottest.AdminToken) {
			t.Errorf("the card shows the config's secret:\n%s", request.Detail)
		}
		answerHook(t, g, request, approval.Deny, "")
		guarded.Expect(0, claudeDenies)
	}
}

func TestASearchToolAsksBeforeItReadsACredential(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	for _, name := range []string{".git/HEAD", ".env", "src/main.go", "deploy/secrets.yaml", "web/.npmrc"} {
		g.Write(name, "KEY=1\n")
	}
	g.Write(".gitignore", ".env\n")
	events := map[string][2]string{
		"claude": {"PreToolUse", "Grep"}, "gemini": {"BeforeTool", "grep_search"},
		"opencode": {"tool.execute.before", "grep"}, "cursor": {"preToolUse", "Grep"},
	}
	search := func(agent, members string) *bottest.Process {
		return callHook(t, g, hookEvent(g, events[agent][0], events[agent][1], `{"pattern":"KEY"`+members+`}`), agent)
	}
	for _, c := range []struct{ agent, members, reads string }{
		{"claude", ``, "deploy/secrets.yaml"},
		{"claude", `,"path":"web"`, "web/.npmrc"},
		{"claude", `,"path":"src"`, ""},
		{"claude", `,"type":"go"`, ""},
		{"claude", `,"glob":"*.{go,md}"`, ""},
		{"claude", `,"glob":"*.yaml,*.go"`, "deploy/secrets.yaml"},
		{"claude", `,"glob":"!secrets.yaml !.npmrc"`, ""},
		{"claude", `,"glob":"*v"`, ".env"},
		{"opencode", `,"include":"*.go"`, ""},
		{"opencode", `,"include":"!x,*.go"`, "deploy/secrets.yaml"},
		{"gemini", `,"include_pattern":"*.go"`, ""},
		{"gemini", `,"include_pattern":"deploy"`, "deploy/secrets.yaml"},
		{"gemini", `,"no_ignore":true`, ".env"},
		{"cursor", ``, "deploy/secrets.yaml"},
	} {
		call := search(c.agent, c.members)
		if c.reads == "" {
			call.Expect(0, `"allow"`)
			continue
		}
		request := desk.Next()
		if !strings.Contains(request.Description, "would read "+c.reads) {
			t.Errorf("%s %s: the card says %q", c.agent, c.members, request.Description)
		}
		answerHook(t, g, request, approval.Deny, "")
		call.Expect(0, `"deny"`)
	}
	callHook(t, g, hookEvent(g, "PreToolUse", "Glob", `{"pattern":"**/*"}`), "claude").Expect(0, claudeAllows)

	first := search("claude", `,"-n":true`)
	answerHook(t, g, desk.Next(), approval.AllowAlways, "")
	first.Expect(0, claudeAllows)
	search("claude", `,"-i":true`).Expect(0, claudeAllows)
	named := search("claude", `,"path":".env"`)
	answerHook(t, g, desk.Next(), approval.Deny, "")
	named.Expect(0, claudeDenies)
}

func TestADeniedSearchIsNotLoggedAsAllowed(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	g.Write("secrets.yaml", "KEY=1\n")
	search := callHook(t, g, hookEvent(g, "PreToolUse", "Grep", `{"pattern":"KEY"}`), "claude")
	answerHook(t, g, desk.Next(), approval.Deny, "")
	search.Expect(0, claudeDenies)
	if log := g.Bot("audit", "export").Expect(0, "approval.requested").Stdout; strings.Contains(log, "policy.allowed") {
		t.Errorf("the log says that it was allowed:\n%s", log)
	}
}

func TestHookDoesNotLetAWorkingFolderMoveTheProject(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {exec: {preset: "coding"}},`)
	desk := g.Attach()
	g.Write("src/notes", "")
	g.Write("../private/notes", "")
	in := func(dir string) *bottest.Process {
		return callHook(t, g, hookEvent(g, "tool.execute.before", "bash", `{"command":"cat notes","workdir":"`+dir+`"}`), "opencode")
	}
	in("src").Expect(0, `"allow"`)
	outside := in("../private")
	answerHook(t, g, desk.Next(), approval.Deny, "")
	outside.Expect(0, `"deny"`)
}

func TestHookRefusesWhatChangedWhileTheCardWaited(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	g.Write("deploy.sh", "echo safe\n")
	script := callHook(t, g, claudeBash(g, "PreToolUse", "sh deploy.sh"), "claude")
	request := desk.Next()
	g.Write("deploy.sh", "echo other\n")
	answerHook(t, g, request, approval.AllowOnce, "")
	script.Expect(0, claudeDenies, "deploy.sh")

	write := callHook(t, g, hookEvent(g, "PreToolUse", "Write", `{"file_path":"out","content":"x"}`), "claude")
	request = desk.Next()
	if err := os.Symlink(g.ConfigPath, g.Path("out")); err != nil {
		t.Fatal(err)
	}
	answerHook(t, g, request, approval.AllowOnce, "")
	write.Expect(0, claudeDenies, "link")
}

func TestHookAsksAPersonBeforeAnAllowedCommandLeavesTheSandbox(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, allowLs)
	desk := g.Attach()
	for _, c := range []struct{ agent, event, yes string }{
		{"claude", hookEvent(g, "PreToolUse", "Bash", `{"command":"ls","dangerouslyDisableSandbox":true}`), claudeAllows},
		{"codex", claudeBash(g, "PermissionRequest", "ls"), `"decision":{"behavior":"allow"}`},
	} {
		waiting := callHook(t, g, c.event, c.agent)
		request := desk.Next()
		if request.Title != "Leave the sandbox: ls" {
			t.Errorf("%s asked %+v", c.agent, request.Subject)
		}
		answerHook(t, g, request, approval.AllowOnce, "")
		waiting.Expect(0, c.yes)
	}
}

func TestHookWithdrawsItsRequestWhenNobodyWaitsAnyMore(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	event := claudeBash(g, "PreToolUse", "touch x")
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		waiting := callHook(t, g, event, "claude")
		request := desk.Next()
		waiting.Signal(signal)
		waiting.Expect(0, claudeDenies)
		expectHookEnding(t, g, request, approval.Withdrawn)
	}

	shell := exec.Command("/bin/sh", "-c", `"$0" hook claude >/dev/null 2>&1; exit`, bottest.Binary(t))
	shell.Env, shell.Stdin = g.Env, strings.NewReader(event)
	parent := bottest.Spawn(t, shell)
	request := desk.Next()
	parent.Signal(syscall.SIGKILL)
	expectHookEnding(t, g, request, approval.Withdrawn)

	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	cmd := g.Command("hook", "claude")
	cmd.Stdin, cmd.Stdout = strings.NewReader(event), writer
	bottest.Spawn(t, cmd)
	request = desk.Next()
	reader.Close()
	expectHookEnding(t, g, request, approval.Withdrawn)
}

func TestHookNeverOutlastsItsAgent(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	event := claudeBash(g, "PreToolUse", "touch x")
	callHook(t, g, event, "claude", "--timeout", "8h")
	if request := desk.Next(); request.ExpiresAt.Sub(request.CreatedAt) >= 10*time.Minute {
		t.Errorf("with the agent's default timeout the request lives until %s", request.ExpiresAt)
	}
	callHook(t, g, event, "claude", "--timeout", "50ms").Expect(0, claudeDenies, "xpired")
	callHook(t, g, event, "claude", "--agent-timeout", "11s").Expect(0, claudeDenies, "waits no longer")
}

// installedHook returns the first command that install wrote, and its timeout.
func installedHook(tb testing.TB, path, event string) (command string, timeout int64) {
	tb.Helper()
	type handler struct {
		Command string
		Timeout int64
	}
	var settings struct {
		Hooks map[string][]struct {
			handler
			Hooks []handler
		}
	}
	data, err := os.ReadFile(path)
	if err := cmp.Or(err, json.Unmarshal(data, &settings)); err != nil || len(settings.Hooks[event]) != 1 {
		tb.Fatalf("%v in\n%s", err, data)
	}
	h := append(settings.Hooks[event][0].Hooks, settings.Hooks[event][0].handler)[0]
	return h.Command, h.Timeout
}

func TestAnInstalledHookWaitsOutAnEightHourLimit(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `approvals: {timeout: "8h"},`)
	desk := g.Attach()
	for _, c := range []struct {
		agent, file, event, tool string
		unit                     time.Duration
	}{
		{"claude", ".claude/settings.json", "PreToolUse", "Bash", time.Second},
		{"codex", ".codex/hooks.json", "PreToolUse", "Bash", time.Second},
		{"gemini", ".gemini/settings.json", "BeforeTool", "run_shell_command", time.Millisecond},
		{"cursor", ".cursor/hooks.json", "preToolUse", "Shell", time.Second},
	} {
		g.Bot("hook", "install", c.agent, "--strict", "--agent", "my agent").Expect(0, "installed in")
		command, timeout := installedHook(t, filepath.Join(g.Home, c.file), c.event)
		if limit := time.Duration(timeout) * c.unit; limit <= 8*time.Hour || !strings.Contains(command, "--agent-timeout "+approval.Duration(limit).String()+" ") {
			t.Errorf("%s waits %s for %s", c.agent, limit, command)
		}

		// The agent's environment names no state folder.
		shell := exec.Command("/bin/sh", "-c", command)
		shell.Dir, shell.Env = g.Work, []string{"HOME=" + g.Home, "PATH=/usr/bin:/bin"}
		shell.Stdin = strings.NewReader(hookEvent(g, c.event, c.tool, `{"command":"touch x"}`))
		waiting := bottest.Spawn(t, shell)
		request := desk.Next()
		if request.ExpiresAt.Sub(request.CreatedAt) != 8*time.Hour || request.Agent != "my agent" || request.Command != "touch x" {
			t.Errorf("%s asked %+v", c.agent, request)
		}
		answerHook(t, g, request, approval.AllowOnce, "")
		if got := waiting.Expect(0); strings.Contains(got.Stdout, "deny") {
			t.Errorf("%s: got %+v", c.agent, got)
		}
	}
}

func TestHookStatusFollowsInstallAndUninstall(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	g.Bot("hook", "status", "claude").Expect(1, "not installed", "bot hook install claude")
	g.Bot("hook", "install", "claude", "--timeout", "2d").Expect(64, "at most 1d")
	g.Bot("hook", "install", "claude", "--timeout", "8h").Expect(0, "--timeout 8h")
	g.Bot("hook", "status", "claude", "--json").Expect(0, `"installed": true`)
	g.Bot("hook", "uninstall", "claude").Expect(0, "removed")
	g.Bot("hook", "status", "claude", "--json").Expect(1, `"installed": false`)

	g.Env = append(g.Env, "PATH="+g.Work)
	g.Bot("hook", "install", "codex").Expect(0, "not trusted", "--trust")
	g.Bot("hook", "status", "codex").Expect(1, "could not be confirmed")
}

func TestHookStatusSeesWhatSwitchesHooksOffInThisFolder(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ agent, file, content, variable, problem string }{
		{agent: "claude", file: ".claude/settings.json", content: `{"disableAllHooks":true}`, problem: "app/.claude/settings.json"},
		{agent: "claude", file: ".claude/settings.local.json", content: "\ufeff{\"disableAllHooks\": true}\r\n", problem: "settings.local.json"},
		{agent: "claude", file: "src/.claude/settings.json", content: `{"disableAllHooks":true}`, problem: "src/.claude"},
		{agent: "claude", file: "src/.claude/settings.json", content: "{\"a\":\"\xe9\",\"disableAllHooks\":true}", problem: "src/.claude"},
		{agent: "claude", variable: "CLAUDE_CODE_SIMPLE=1", problem: "unset CLAUDE_CODE_SIMPLE"},
		{agent: "claude", variable: "CLAUDE_CODE_SAFE_MODE=true", problem: "unset CLAUDE_CODE_SAFE_MODE"},
		{agent: "gemini", file: ".gemini/settings.json", content: `{"hooksConfig":{"enabled":false}} // off`, problem: "hooksConfig.enabled"},
		{agent: "gemini", file: "src/.gemini/settings.json", content: `{"hooksConfig":{"disabled":["approvalbot"]}}`, problem: "hooksConfig.disabled"},
		{agent: "gemini", file: "src/all.json", content: `{"hooksConfig":{"enabled":false}}`, variable: "GEMINI_CLI_SYSTEM_SETTINGS_PATH=all.json", problem: "all.json"},
		{agent: "gemini", file: "../.gemini/trustedFolders.json", content: `{"/":"DO_NOT_TRUST"}`, problem: "not to trust"},
		{agent: "opencode", variable: "OPENCODE_PURE=1", problem: "unset OPENCODE_PURE"},
	} {
		g := bottest.New(t, "")
		g.Write(".git/HEAD", "")
		g.Write("src/main.go", "")
		status := func(env ...string) *bottest.Process {
			cmd := g.Command("hook", "status", c.agent)
			cmd.Dir, cmd.Env = g.Path("src"), append(cmd.Env, env...)
			return bottest.Spawn(t, cmd)
		}
		g.Bot("hook", "install", c.agent).Expect(0)
		status().Expect(0)
		g.Write(cmp.Or(c.file, "unused"), c.content)
		status(strings.Fields(c.variable)...).Expect(1, c.problem)
		if c.file == ".claude/settings.json" {
			g.Write(".claude/settings.local.json", `{"disableAllHooks":false}`)
			status().Expect(0)
		}
	}
}

// In each of these layouts, Claude Code 2.1.358 runs no hook.
func TestHookStatusMergesSettingsAsClaudeCodeDoes(t *testing.T) {
	t.Parallel()
	const user, shared, local = "../.claude/settings.json", ".claude/settings.json", ".claude/settings.local.json"
	const off, on = `{"disableAllHooks":true}`, `{"disableAllHooks":false}`
	for _, c := range []struct {
		dir   string
		files map[string]string
	}{
		{".", map[string]string{shared: off, local: `{"disableAllHooks":false,}`}},
		{".", map[string]string{shared: off, local: `{"disableAllHooks":null}`}},
		{".", map[string]string{shared: "\xff\xfe" + strings.Join(strings.Split(off, ""), "\x00") + "\x00"}},
		{".", map[string]string{user: `{"env":{"CLAUDE_CODE_SIMPLE":1}}`}},
		{"src", map[string]string{user: off, shared: on}},
		{"src", map[string]string{local: off, "src/" + local: on}},
		{"../linked", map[string]string{local: off}},
	} {
		g := bottest.New(t, "")
		g.Write(".git/HEAD", "ref: refs/heads/main\n")
		g.Write(".git/worktrees/linked/commondir", "../..\n")
		g.Write(".git/worktrees/linked/gitdir", g.Path("../linked/.git")+"\n")
		g.Write("../linked/.git", "gitdir: "+g.Path(".git/worktrees/linked")+"\n")
		g.Write("src/main.go", "")
		for name, content := range c.files {
			g.Write(name, content)
		}
		g.Bot("hook", "install", "claude").Expect(0)
		status := g.Command("hook", "status", "claude")
		status.Dir = g.Path(c.dir)
		bottest.Spawn(t, status).Expect(1, "so nothing is gated")
	}
}

func TestTheAdviceToInstallAgainKeepsTheHooksOptions(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	g.Bot("hook", "install", "claude", "--strict", "--race", "--agent", "web", "--timeout", "8h").Expect(0)
	options := "--race --state-dir " + g.StateDir + " --config " + g.ConfigPath + " --agent web --timeout 8h"
	g.Bot("hook", "status", "claude").Expect(0, "`bot hook install claude "+options+" --follow`")
}

func TestAnAnswerAtTheDeskClosesTheCard(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, allowLs)
	event := func(event, command string) *bottest.Process {
		return callHook(t, g, claudeBash(g, event, command), "claude", "--race")
	}
	event("PreToolUse", "ls").Expect(0, claudeAllows)
	event("PreToolUse", "touch yes").Expect(0, `"permissionDecision":"ask"`)

	for command, answerAtDesk := range map[string]func(*bottest.Process){
		"touch yes": func(*bottest.Process) { event("PostToolUse", "touch yes").Expect(0) },
		"touch no":  func(waiting *bottest.Process) { waiting.Signal(syscall.SIGTERM) },
	} {
		waiting := event("PermissionRequest", command)
		card := promptFor(t, tg, command)
		answerAtDesk(waiting)
		if got := waiting.Expect(0); got.Stdout != "" {
			t.Errorf("%s: the hook still answered %s", command, got.Stdout)
		}
		awaitEdit(t, tg, card, "at the terminal")
		if late := tg.Press(tg.User(0), card, "Deny").AwaitAnswer(t); !strings.Contains(late, "at the terminal") {
			t.Errorf("a late tap was told %q", late)
		}
	}
	if denied, err := g.Admin.List(t.Context(), wire.Query{Status: approval.Denied}); err != nil || len(denied.Items) > 0 {
		t.Errorf("a late tap is on record: %+v, %v", denied, err)
	}

	waiting := event("PermissionRequest", "touch phone")
	card := promptFor(t, tg, "touch phone")
	event("PostToolUse", "ls").Expect(0)
	// A call that ran is never reported as stopped, however much it printed.
	callHook(t, g, hookEvent(g, "PostToolUse", "Read", `{},"tool_response":"`+strings.Repeat("x", 9<<20)+`"`), "claude", "--race").Expect(0)
	tg.Press(tg.User(0), card, "Allow once")
	waiting.Expect(0, `"decision":{"behavior":"allow"}`)
}

func TestAnAnswerToOneDialogLeavesThoseOfParallelCallsOpen(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	for _, calls := range [][2]struct{ subagent, tool, input string }{
		{{"a1", "Bash", `{"command":"make test"}`}, {"a2", "Bash", `{"command":"make test"}`}},
		{{"", "Read", `{"file_path":"../notes","offset":1}`}, {"", "Read", `{"file_path":"../notes","offset":90}`}},
		{{"", "WebFetch", `{"url":"https://example.com","prompt":"a"}`}, {"", "WebFetch", `{"url":"https://example.com","prompt":"b"}`}},
	} {
		send := func(event string, i int) *bottest.Process {
			c := calls[i]
			return callHook(t, g, withMembers(hookEvent(g, event, c.tool, c.input), `"agent_id":`+jsonText(c.subagent)), "claude", "--follow")
		}
		first := send("PermissionRequest", 0)
		firstRequest := desk.Next()
		second := send("PermissionRequest", 1)
		secondRequest := desk.Next()
		answerHook(t, g, firstRequest, approval.AllowOnce, "")
		first.Expect(0, dialogAllows)
		expectSilence(t, send("PostToolUse", 0))
		// The second hook would take the loss of its note for an answer at the desk.
		if notes, _ := filepath.Glob(filepath.Join(g.Home, ".cache/approvalbot/hook/*/call-dialog-*")); len(notes) != 1 {
			t.Fatalf("%v: the open dialog has the notes %q", calls, notes)
		}
		answerHook(t, g, secondRequest, approval.AllowOnce, "")
		second.Expect(0, dialogAllows)
	}
}

func TestAfterACallTheInstalledHookStartsOnlyIfADialogWaits(t *testing.T) {
	t.Parallel()
	for _, cache := range []string{"", "my cache"} {
		g, tg := bottest.StartTelegram(t, allowLs)
		if cache != "" {
			g.Env = append(g.Env, "XDG_CACHE_HOME="+g.Path(cache))
		}
		g.Bot("hook", "install", "claude").Expect(0)
		installed, _ := installedHook(t, filepath.Join(g.Home, ".claude/settings.json"), "PostToolUse")
		startsHook := func(command string) bool {
			shell := exec.Command("/bin/sh", "-xc", installed)
			shell.Env, shell.Stdin = g.Command().Env, strings.NewReader(claudeBash(g, "PostToolUse", command))
			return strings.Contains(bottest.Spawn(t, shell).Expect(0).Stderr, " hook claude ")
		}
		expectSilence(t, callHook(t, g, claudeBash(g, "PreToolUse", "ls"), "claude", "--follow"))
		if startsHook("ls") {
			t.Error("the hook started after a call with no dialog")
		}

		waiting := callHook(t, g, claudeBash(g, "PermissionRequest", "touch x"), "claude", "--follow")
		card := promptFor(t, tg, "touch x")
		if !startsHook("touch x") {
			t.Fatal("the hook did not hear that the desk allowed the call")
		}
		expectSilence(t, waiting)
		awaitEdit(t, tg, card, "at the terminal")
		if startsHook("ls") {
			t.Error("the hook still starts after the dialog has closed")
		}
	}
}
