package convert

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"approvalbot/adapters/slack"
	"approvalbot/adapters/telegram"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/policy/setting"
)

var platforms = []*chat.Platform{telegram.Platform, slack.Platform}

type files map[string]string

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (f files) write(tb testing.TB) (dir string) {
	dir = tb.TempDir()
	for name, content := range f {
		must(tb, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func convertIn(dir string) ([]byte, Report, error) {
	return Convert(Options{
		Source: filepath.Join(dir, "openclaw.json"), Platforms: platforms,
		Getenv: func(name string) string { return map[string]string{"OWNER": "42"}[name] },
	})
}

// imported converts, and loads the result from elsewhere with every variable set.
func imported(t *testing.T, dir string) (*config.Config, Report) {
	t.Helper()
	text, report, err := convertIn(dir)
	must(t, err)
	cfg, err := config.Parse(filepath.Join(t.TempDir(), "config.json5"), text, config.Env{Platforms: platforms, Getenv: func(name string) string {
		if strings.Contains(name, "APP") {
			return "xapp-1"
		}
		return "xoxb-1-9f86d081884c7d65"
	}})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return cfg, report
}

func mentions(t *testing.T, lines []string, prefixes ...string) {
	t.Helper()
	for _, prefix := range prefixes {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, prefix) }) {
			t.Errorf("no line starts with %q in:\n%s", prefix, strings.Join(lines, "\n"))
		}
	}
}

func is(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestSettingsThatWeShareCarryOverWhole(t *testing.T) {
	t.Parallel()
	cfg, report := imported(t, files{"openclaw.json": `{
		tools: { exec: { safeBins: ["fold"], safeBinProfiles: { fold: { maxPositional: 0, allowedValueFlags: ["-w"], deniedFlags: ["-s"] }, tac: {} } } },
		approvals: {
			exec: { enabled: true, mode: "both", agentFilter: ["release"], sessionFilter: ["^ci:"], // a comment
				targets: [{ channel: "telegram", to: "-1009876543210", accountId: "night.shift", threadId: "5" }] },
			plugin: { enabled: true, mode: "targets", targets: [{ channel: "slack", to: "U0ABCDEF1" }] },
		},
		channels: { telegram: { accounts: {
			default: { name: "Day", botToken: "env:DAY_TOKEN" }, "night.shift": { name: "Night", botToken: "env:NIGHT_TOKEN" },
		} } },
	}`}.write(t))
	is(t, report.LeftOut, "[]")
	is(t, report.Unset, "[DAY_TOKEN NIGHT_TOKEN]")
	is(t, cfg.Tools.Exec.SafeBinProfiles, "map[fold:{0 0 [-w] [-s]} tac:{0 0 [] []}]")
	is(t, cfg.Approvals.Exec.Targets, "[telegram/night.shift:-1009876543210 thread 5]")
	is(t, len(cfg.Accounts), "2")
}

func TestAWholeInstallIsConvertedAndTheRestIsListed(t *testing.T) {
	t.Parallel()
	cfg, report := imported(t, files{
		"openclaw.json": `{
			audit: { enabled: true }, gateway: { port: 18789, auth: { mode: "token", token: "${GATEWAY_TOKEN}" } },
			commands: { native: "auto", ownerAllowFrom: ["telegram:${OWNER}", "irc:someone"], allowFrom: { "*": ["7", "U0ABCDEF1"] } },
			agents: { defaults: { model: "m" }, entries: { $include: "agents.json5" } },
			skills: { load: { extraDirs: ["/opt/skills"] } },
			approvals: { exec: { enabled: true, mode: "targets", targets: [{ channel: "irc", to: "#ops" }, { channel: "telegram", to: "42" }] } },
			channels: {
				irc: { nick: "bot" },
				telegram: { tokenFile: "token", dmPolicy: "pairing", allowFrom: ["@someone", 7] },
				slack: { execApprovals: { approvers: ["U0ABCDEF1"] } },
			},
		}`,
		"agents.json5": `{ ops: { workspace: "/w", tools: { exec: { mode: "auto", host: "gateway" } } }, reader: { tools: { deny: ["exec"] } } }`,
		"token":        "1:from-a-file",
	}.write(t))
	mentions(t, report.LeftOut, "audit:", "gateway.port:", "gateway.auth.mode:", "commands.native:", "commands.ownerAllowFrom[1]:", "agents.defaults:",
		"agents.list[0].tools.exec.host:", "approvals.exec.targets[0]:", "channels.irc:", "channels.telegram.dmPolicy:", `channels.telegram.allowFrom: "@someone"`)
	mentions(t, report.Differs, "agents.list[0].tools.exec.mode:", "commands.ownerAllowFrom: ${OWNER}", "No approvals document")
	is(t, report.Unset, "[GATEWAY_TOKEN SLACK_BOT_TOKEN SLACK_APP_TOKEN]")
	is(t, cfg.Commands, "{[telegram:42] map[slack:[U0ABCDEF1] telegram:[7]]}")
	is(t, cfg.Approvals.Exec.Targets, "[telegram:42]")
	is(t, cfg.Skills.Dirs, "[/opt/skills]")
	is(t, cfg.Account("telegram", "").Adapter.Access().AllowFrom, "[7]")
	is(t, cfg.Account("slack", "").Adapter.Access().Exec.Approvers, "[U0ABCDEF1]")
	is(t, cfg.ToolsFor("ops").Exec.Modes(), "{allowlist on-miss  <nil>}")
	is(t, cfg.ToolsFor("reader").Exec.Security, "deny")
}

func TestAnAccountThatCannotCarryOverIsTurnedOff(t *testing.T) {
	t.Parallel()
	cfg, report := imported(t, files{"openclaw.json": `{
		commands: { ownerAllowFrom: ["telegram:42"] },
		channels: { telegram: { accounts: {
			default: { botToken: "1:a" },
			named: { botToken: "2:b", execApprovals: { approvers: ["@someone"] } },
			vault: { botToken: { source: "exec", provider: "vault", id: "telegram" } },
		} } },
	}`}.write(t))
	mentions(t, report.LeftOut, "channels.telegram.accounts.named: turned off", "channels.telegram.accounts.vault: turned off")
	is(t, len(cfg.Accounts), "1")
}

func TestTheStricterOfConfigAndDocumentHoldsForEachAgent(t *testing.T) {
	t.Parallel()
	cfg, report := imported(t, files{
		"openclaw.json": `{ tools: { exec: { security: "full", ask: "on-miss" } },
			agents: { list: [{ id: "loose", tools: { exec: { security: "full", ask: "off" } } }, { id: "plain" }] } }`,
		"exec-approvals.json": `{"version": 1, "defaults": {"security": "allowlist", "ask": "off"}, "agents": {
			"*": {"allowlist": [{"pattern": "ls"}]},
			"default": {"allowlist": [{"pattern": "git", "argPattern": "^status"}, {"pattern": "/bin/rm", "source": "allow-always"}]},
			"free": {"security": "full"}, "shut": {"security": "deny"}}}`,
	}.write(t))
	for agent, want := range map[approval.AgentID]string{
		"other": "allowlist on-miss [ls]", "plain": "allowlist on-miss [ls]", "main": "allowlist on-miss [ls git]",
		"loose": "allowlist off [ls]", "free": "full on-miss [ls]", "shut": "deny on-miss [ls]",
	} {
		exec, patterns := cfg.ToolsFor(agent).Exec, []setting.Glob{}
		for _, entry := range exec.Allowlist {
			patterns = append(patterns, entry.Pattern)
		}
		is(t, fmt.Sprintf("%s: %s %s %s", agent, exec.Security, exec.Ask, patterns), string(agent)+": "+want)
	}
	argPattern, err := cfg.ToolsFor("main").Exec.Allowlist[1].ArgPattern.MarshalText()
	must(t, err)
	is(t, string(argPattern), "^status")
	is(t, report.Entries, "2")
	mentions(t, report.LeftOut, "approvals document: agents.default.allowlist[1]:")
}

func TestAnAgentGetsTheIDThatOpenClawKnewItBy(t *testing.T) {
	t.Parallel()
	cfg, _ := imported(t, files{"openclaw.json": `{ tools: { exec: { security: "full" } }, agents: {
		list: [{ id: "Ops", tools: { exec: { security: "deny" } } }], entries: { "Night Shift!": { tools: { deny: ["exec"] } } } } }`}.write(t))
	is(t, cfg.ToolsFor("ops").Exec.Security, "deny")
	is(t, cfg.ToolsFor("night-shift").Exec.Security, "deny")
}

func TestTheDocumentIsFoundInOpenClawsDatabase(t *testing.T) {
	t.Parallel()
	dir := files{"openclaw.json": `{}`}.write(t)
	must(t, os.Mkdir(filepath.Join(dir, "state"), 0o700))
	db, err := sql.Open("sqlite", filepath.Join(dir, "state", "openclaw.sqlite"))
	must(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE exec_approvals_config (config_key TEXT, raw_json TEXT);
		INSERT INTO exec_approvals_config VALUES ('current', '{"version": 1, "defaults": {"security": "deny"}}')`)
	must(t, err)
	cfg, _ := imported(t, dir)
	is(t, cfg.Tools.Exec.Security, "deny")
}

func TestAFaultWhoseRemovalCouldAllowMoreIsAnError(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		`{ tools: { exec: { security: "denied" } } }`:     "tools.exec.security",
		`{ tools: { exec: { mode: "strict" } } }`:         "tools.exec.mode",
		`{ approvals: { exec: { agentFilter: "main" }} }`: "approvals.exec.agentFilter",
		`{tools: {exec: {mode: "full", ask: "always"}}}`:  "keep one",
		`{ tools: { $include: "absent.json5" } }`:         "absent.json5",
		`{ $include: "openclaw.json" }`:                   "include itself",
		"{\n tools: ":                                     "openclaw.json:2",
		`[]`:                                              "not an OpenClaw config",
	} {
		if _, _, err := convertIn(files{"openclaw.json": source}.write(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func FuzzWhateverIsWrittenLoads(f *testing.F) {
	f.Add(`{agents: {entries: {a: {tools: {deny: ["exec"], exec: {mode: "ask"}}}}, list: [{id: "b", x: 1}]}, skills: {load: {extraDirs: ["a"]}}}`)
	f.Add(`{commands: {allowFrom: {"*": [1]}}, channels: {telegram: {botToken: "1:a", allowFrom: ["x"], accounts: {a: {y: null}}}}}`)
	f.Add(`{tools: {deny: ["*"], exec: 1}, agents: {list: 1, entries: {a: 2}}, gateway: {auth: {token: []}}, skills: 1}`)
	f.Fuzz(func(t *testing.T, source string) {
		if strings.Contains(source, "include") || strings.Contains(strings.ToLower(source), "file") {
			t.Skip("it may name any file")
		}
		dir := files{"openclaw.json": source, "exec-approvals.json": `{"version": 1, "agents": {"a": {"ask": "always", "allowlist": ["ls"]}}}`}.write(t)
		if text, report, err := convertIn(dir); err == nil && len(report.Unset) == 0 {
			if _, err := config.Parse("config", text, config.Env{Platforms: platforms, Getenv: func(string) string { return "42" }}); err != nil {
				t.Fatalf("%v\n%s", err, text)
			}
		}
	})
}
