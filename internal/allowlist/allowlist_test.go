package allowlist

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

const openClawFile = `{
  "version": 1,
  "socket": {"path": "/run/x.sock", "token": "hunter2hunter2"},
  "defaults": {"security": "allowlist", "ask": "on-miss"},
  "agents": {"main": {"ask": "always", "mcpTools": [], "allowlist": [
    {"id": "1", "pattern": "/usr/bin/uptime", "lastUsedAt": 1000, "lastUsedCommand": "uptime"},
    {"pattern": "git", "argPattern": "^status$"},
    "/bin/ls",
    {"pattern": "/usr/bin/rm", "source": "allow-always"},
    {"pattern": "/usr/bin/cp", "argPattern": "sha256:cwd-argv:v1:00"},
    {"pattern": "=command:00"},
    {"pattern": "/usr/bin/mv", "argpattern": "^a b$"},
    {"pattern": "/usr/bin/dd", "argPattern": "^a\u0000b$"},
    7
  ]}}
}`

func TestImportKeepsOnlyWhatMeansTheSameHere(t *testing.T) {
	want := wire.Document{
		Version: 1, Defaults: exchange.Modes{Security: exchange.SecurityAllowlist, Ask: exchange.AskOnMiss},
		Agents: map[approval.AgentID]wire.DocumentAgent{"main": {
			Modes:     exchange.Modes{Ask: exchange.AskAlways},
			Allowlist: []wire.DocumentEntry{{Pattern: "/usr/bin/uptime"}, {Pattern: "git", ArgPattern: "^status$"}, {Pattern: "/bin/ls"}},
		}},
	}
	for _, file := range []string{openClawFile, "\uFEFF" + strings.ReplaceAll(openClawFile, "\n", "\r\n")} {
		got, leftOut, err := Read("f.json", []byte(file))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v", got, err)
		}
		said := strings.Join(leftOut, "\n")
		for _, part := range []string{"socket", "agents.main.mcpTools", "allowlist[3]", "allowlist[4]", "allowlist[5]", "allowlist[6]", "allowlist[7]", "allowlist[8]"} {
			if !strings.Contains(said, part) {
				t.Errorf("%s is not among:\n%s", part, said)
			}
		}
		if strings.Contains(said, "hunter2") {
			t.Errorf("the socket's token is shown:\n%s", said)
		}
	}
}

func TestImportNamesWhatIsWrong(t *testing.T) {
	for file, want := range map[string]string{
		`{"version":1,`:             "f.json",
		`[]`:                        "not an approvals document",
		`{"version":2}`:             "not an approvals document",
		`{"version":1,"agents":[]}`: "agents: unexpected array",
		`{"version":1,"defaults":{"ask":"sometimes"}}`:                                                     "defaults.ask",
		`{"version":1,"agents":{"a":{"allowlist":"ls"}}}`:                                                  "agents.a.allowlist",
		`{"version":1,"agents":{"a":{"allowlist":[{"pattern":"rm","argPattern":"^x$","argPattern":""}]}}}`: "f.json:1: agents.a.allowlist[0].argPattern: repeated key",
	} {
		if _, _, err := Read("f.json", []byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}

func FuzzImportSurvivesItsOwnExport(f *testing.F) {
	f.Add([]byte(openClawFile))
	f.Add([]byte(`{"version":1,"agents":{"*":null}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, _, err := Read("f", data)
		if err != nil {
			return
		}
		exported, _ := json.Marshal(doc)
		if again, leftOut, err := Read("f", exported); err != nil || len(leftOut) > 0 || !reflect.DeepEqual(again, doc) {
			t.Fatalf("%s came back as %+v, %q, %v", exported, again, leftOut, err)
		}
	})
}

// asked returns a request for a command that a person answered.
func asked(status approval.Status, command string) *approval.Record {
	argv := strings.Fields(command)
	program := "/usr/bin/" + argv[0]
	return &approval.Record{
		Subject: approval.Subject{Kind: approval.Exec, Agent: "main", Command: command}, Status: status, Cause: approval.ByUser,
		Offers: []approval.Offer{
			{Scope: approval.Prefix, Summary: argv[0] + " " + argv[1], Grants: []approval.Grant{{Scope: approval.Prefix, Pattern: program, Args: argv[1:2]}}},
			{Scope: approval.Program, Summary: argv[0], Grants: []approval.Grant{{Scope: approval.Program, Pattern: program}}},
		},
	}
}

func TestSuggestions(t *testing.T) {
	allowed := func(command string) *approval.Record { return asked(approval.Allowed, command) }
	tests := []*approval.Record{allowed("npm test a"), allowed("npm test b")}
	unoffered := asked(approval.Denied, `sh -c "/bin/npm test; x"`)
	unoffered.Offers = nil
	underRule, automatic := allowed("npm test c"), allowed("npm test d")
	underRule.Terms, automatic.Cause = &approval.Terms{Quorum: 2}, approval.NoRoute

	for name, c := range map[string]struct {
		more   []*approval.Record
		stored []approval.Grant
		want   string
	}{
		"a prefix is preferred": {want: "npm test=2 "},
		"never all of a program that can do harm": {more: []*approval.Record{
			allowed("npm ci"), allowed("git add"), allowed("git commit"), allowed("node a.js"), allowed("node b.js"), allowed("rm a"), allowed("rm b"),
		}, want: "npm test=2 "},
		"a checker that saves more":          {more: []*approval.Record{allowed("pytest a"), allowed("pytest b"), allowed("pytest c")}, want: "pytest=3 npm test=2 "},
		"a denial rules the program out":     {more: []*approval.Record{allowed("pytest a"), allowed("pytest b"), asked(approval.Denied, "pytest c")}, want: "npm test=2 "},
		"a denial rules the prefix out":      {more: []*approval.Record{asked(approval.Denied, "npm test z")}},
		"so does one that offered nothing":   {more: []*approval.Record{unoffered}},
		"only a person's plain allow counts": {more: []*approval.Record{underRule, automatic}, want: "npm test=2 "},
		"a stored rule is not proposed":      {stored: []approval.Grant{{Agent: "main", Scope: approval.Prefix, Pattern: "/usr/bin/npm", Args: []string{"test"}}}},
	} {
		var h History
		for _, r := range append(c.more, tests...) {
			h.Add(r)
		}
		got := ""
		for _, s := range h.Suggest(c.stored, 2) {
			got += fmt.Sprintf("%s=%d ", s.Summary, s.Saved)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
