package policy

import (
	"reflect"
	"strings"
	"testing"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/setting"
)

// tool judges "Name class path…".
func (w *world) tool(call string) exchange.Verdict {
	w.t.Helper()
	fields := strings.Fields(call)
	q := w.query
	q.Command, q.Call = nil, &exchange.ToolCall{Name: fields[0], Class: exchange.ToolClass(fields[1]), Paths: fields[2:], Cwd: w.query.Command.Cwd}
	live := w.rules().Judge(on(q, w.host))
	if remote := w.rules().Judge(on(q, overWire(w.t, host.SurveyTool(*q.Call, w.host)))); !reflect.DeepEqual(live, remote) {
		w.t.Fatalf("%s: live %+v, remote %+v", call, live, remote)
	}
	return live
}

func (w *world) wantTools(outcome exchange.Outcome, calls ...string) {
	w.t.Helper()
	for _, call := range calls {
		if v := w.tool(call); v.Outcome != outcome {
			w.t.Errorf("%s: got %v (%s), want %v", call, v.Outcome, v.Reason, outcome)
		}
	}
}

func TestBookkeepingAndReadsInsideTheProjectPass(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	w.link("out", w.bin)
	w.wantTools(exchange.Allow, "TodoWrite bookkeeping", "Read read src/a.go", "Read read ~/project/a", "Grep read")
	w.wantTools(exchange.Ask, "Read read ../x", "Read read a out/ls", "Read read out/../x", "Edit write a.go", "WebFetch fetch", "mcp__db__drop new")
}

func TestOnlyARuleForTheWholeToolAllowsAReadThatExposesACredential(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	w.plugin = decode[setting.PluginConfig](t, `{"rules":[
		{"path":"src/**","action":"allow"}, {"tool":"Grep","action":"allow"}, {"path":"vault/**","action":"deny"}]}`)
	w.wantTools(exchange.Allow, "Grep exposing", "Grep exposing src/a")
	w.wantTools(exchange.Ask, "Find exposing", "Find exposing src/a", "Grep exposing .env")
	w.wantTools(exchange.Deny, "Grep exposing vault/a")
}

func TestAlwaysRemembersAToolInOneProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	w.write("vendor/lib/.git", "")
	ids := w.remember(w.tool("Edit write a.go").Offers[0], nil)
	if v := w.tool("Edit write src/b.go"); v.Outcome != exchange.Allow || !reflect.DeepEqual(v.Grants, ids) {
		t.Errorf("got %+v", v)
	}
	w.wantTools(exchange.Ask, "Editor write a.go", "Edit write ../.bashrc", "Edit write .env")
	w.query.Command.Cwd = w.project + "/vendor/lib"
	w.wantTools(exchange.Ask, "Edit write a.go")
}

func TestTheStrictestToolRuleWins(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	w.plugin = decode[setting.PluginConfig](t, `{"rules":[
		{"tool":"{Edit,Write}","path":"src/**","action":"allow"}, {"path":"~/notes/*","action":"allow"}, {"tool":"mcp__docs__*","action":"allow"},
		{"path":"src/gen/**","action":"ask"}, {"path":"**/*.lock","action":"deny"}, {"tool":"WebFetch"}]}`)
	w.write("src/a.go", "")
	w.link("src/alias", "../go.lock")
	w.link("src/out", "../Makefile")
	w.wantTools(exchange.Allow, "Edit write src/a.go ~/notes/x", "mcp__docs__search other")
	w.wantTools(exchange.Ask, "Edit write src/a.go Makefile", "Edit write src/out", "Edit write", "Read read src/gen/x", "Delete write src/a.go")
	w.wantTools(exchange.Deny, "Edit write src/a.go src/x.LOCK", "Read read src/alias", "WebFetch fetch")
}

func TestNoToolRuleReachesCredentialsOrSettings(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	w.plugin = setting.PluginConfig{Rules: []setting.ToolRule{{Action: exchange.Allow}}}
	w.link("notes", ".env")
	w.link("data", "../bot/state")
	w.link("hooks", ".git/hooks")
	for _, call := range []string{
		"Read read .env", "Read read notes", "Read read ~/.ssh/config", "Edit write .git/config", "Write write hooks/pre-commit", "Edit write .GIT/config",
		"Write write .claude/settings.json", "Write write ~/.config/opencode/plugins/x.js", "Read read data/bot.db", "Grep read ~", "Move other ../bot",
	} {
		if v := w.tool(call); v.Outcome != exchange.Ask || v.Offers != nil || v.Fallback != exchange.Deny {
			t.Errorf("%s: got %+v", call, v)
		}
	}
	w.wantTools(exchange.Allow, "Edit write .gitignore", "Read read .env.example", "Edit write ../x")
}
