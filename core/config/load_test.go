package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/config/configtest"
	"approvalbot/core/config/json5"
	"approvalbot/core/policy/exchange"
)

var env = configtest.Env(map[string]string{"TOKEN": "from-env\n", "OTHER": "other-env", "BAD": "bad-s3cret"})

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("c.json5", []byte(text), env)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func keys(a *config.Account) configtest.Keys { return a.Adapter.(*configtest.Adapter).Keys }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestNoFileGivesTheDefaultsAndAMissingOneFails(t *testing.T) {
	cfg, err := config.Load("", config.Env{})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(cfg.Gateway.Listen, cfg.Approvals.Timeout, cfg.Approvals.RepeatDenialFor, cfg.Limits.MaxPendingPerAgent)
	equal(t, "defaults", got, "127.0.0.1:18790 30m 1m 1000\n")

	_, err = config.Load(filepath.Join(t.TempDir(), "absent.json5"), env)
	if _, typed := errors.AsType[*config.Error](err); !typed || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestFilesLoadTheSameHoweverTheyWereSaved(t *testing.T) {
	const clean = "{\n// ids\ncommands: {ownerAllowFrom: ['strict:é']},\nchannels: {strict: {allowFrom: ['123456789012345678', '+1555']}}}\n"
	want := parse(t, clean)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16,
		"bare numbers":    strings.Replace(clean, "'123456789012345678', '+1555'", "123456789012345678, +1555", 1),
	} {
		equal(t, name, parse(t, text).Accounts[0].Adapter.Access(), want.Accounts[0].Adapter.Access())
	}
}

func TestErrorsNameTheLineTheKeyAndTheWayOut(t *testing.T) {
	for _, c := range [][3]string{
		{"aprovals: {}", "aprovals", `did you mean "approvals"`},
		{"gateway: {listen: 'a:1', listen: 'a:2'}", "gateway.listen", `"listen" is already set on line 2`},
		{"gateway: {listen: 8080}", "gateway.listen", "a host and a port"},
		{"gateway: {publicUrl: 'example.com'}", "gateway.publicUrl", "https://"},
		{"gateway: {auth: {token: 'env:UNSET'}}", "gateway.auth.token", "UNSET is not set"},
		{"gateway: {auth: {token: 'env:12:s3cret'}}", "gateway.auth.token", "name of a variable"},
		{"gateway: {auth: {token: '${TOKEN}'}}", "gateway.auth.token", "env:NAME"},
		{"gateway: {auth: {token: {source: 'exec', id: 'x'}}}", "gateway.auth.token", `"env" or "file"`},
		{"gateway: {auth: {token: 'file:absent'}}", "gateway.auth.token", "cannot read"},
		{"gateway: {auth: 's3cret'}", "gateway.auth", "expected an object, found text"},
		{"gateway: {auth: {token: s3cret}}", "", "put text in quotes"},
		{"gateway: {publicUrl: 'https://example.com/#pending'}", "gateway.publicUrl", "https://"},
		{"audit: {retention: '6M'}", "audit.retention", `"180d"`},
		{"approvals: {rules: [{quorum: 2, match: {agents: ['ci, main']}}]}", "approvals.rules[0].match.agents[0]", "one agent"},
		{"approvals: {rules: [{quorum: 2, match: {command: '/^git push/'}}]}", "approvals.rules[0].match.command", "slashes"},
		{"tools: {exec: {denylist: [{pattern: 'git', argPattern: '/--force$/i'}]}}", "tools.exec.denylist[0].argPattern", "slashes"},
		{"limits: {maxPendingPerAgent: 1.5}", "limits.maxPendingPerAgent", "whole number"},
		{"limits: {maxPendingPerAgent: 0}", "limits.maxPendingPerAgent", "at least 1"},
		{"approvals: {timeout: 30}", "approvals.timeout", `"30m"`},
		{"approvals: {timeout: '0s'}", "approvals.timeout", "longer than zero"},
		{"approvals: {exec: {enabled: 'yes'}}", "approvals.exec.enabled", "true or false"},
		{"approvals: {exec: {mode: 'target'}}", "approvals.exec.mode", `"targets"`},
		{"approvals: {exec: {agentFilter: 'main'}}", "approvals.exec.agentFilter", "[ ]"},
		{"approvals: {exec: {targets: [{channel: 'strikt', to: 1}]}}", "approvals.exec.targets[0].channel", `"strict"`},
		{"approvals: {plugin: {targets: [{channel: 'strict', to: '@me'}]}}", "approvals.plugin.targets[0].to", "not a user id"},
		{"approvals: {exec: {targets: [{channel: 'strict'}]}}", "approvals.exec.targets[0]", `"to"`},
		{
			"approvals: {exec: {targets: [{channel: 'strict', to: 1, accountId: 'opps'}]}}, channels: {strict: {accounts: {ops: {}}}}",
			"approvals.exec.targets[0].accountId", `"ops"`,
		},
		{"approvals: {rules: [{match: {kind: 'exec'}}]}", "approvals.rules[0]", "demands nothing"},
		{"approvals: {rules: [{quorum: 2, match: {kind: 'tool'}}]}", "approvals.rules[0].match.kind", `"plugin"`},
		{"approvals: {rules: [{quorum: 2, match: {command: '('}}]}", "approvals.rules[0].match.command", "missing closing"},
		{`approvals: {rules: [{quorum: 2, match: {command: '\brm'}}]}`, "approvals.rules[0].match.command", `\\b`},
		{"approvals: {rules: [{escalate: {to: ['x']}}]}", "approvals.rules[0].escalate", `"after"`},
		{"people: {lead: ['text:1']}, approvals: {rules: [{escalate: {after: '1m', to: ['led']}}]}", "approvals.rules[0].escalate.to[0]", `"lead"`},
		{"people: {a: ['text:X'], b: ['text:x']}", "people.b[0]", `already belongs to "a"`},
		{"commands: {ownerAllowFrom: [42]}", "commands.ownerAllowFrom[0]", "channel:id"},
		{"commands: {ownerAllowFrom: ['strict:@me']}", "commands.ownerAllowFrom[0]", "not a user id"},
		{"channels: {Strict: {}}", "channels.Strict", `"strict"`},
		{"channels: {strict: true}", "channels.strict", "expected an object"},
		{"channels: {strict: {enabld: true}}", "channels.strict.enabld", `"enabled"`},
		{"channels: {strict: {token: 'env:BAD'}}", "channels.strict", "cannot use ***"},
		{"channels: {strict: {execApprovals: {enabled: 'on'}}}", "channels.strict.execApprovals.enabled", `"auto"`},
		{"channels: {strict: {accounts: {a: {allowFrom: ['@me']}}}}", "channels.strict.accounts.a.allowFrom", "not a user id"},
		{"channels: {strict: {defaultAccount: 'b', accounts: {a: {}}}}", "channels.strict.defaultAccount", `"a"`},
		{"tools: {exec: {security: 'open'}}", "tools.exec.security", "allowlist"},
		{"tools: {exec: {denylist: [{argPattern: 'x'}]}}", "tools.exec.denylist[0]", "pattern"},
		{"agents: {list: [{id: 'a', tools: {exec: {safeBins: ['/bin/wc']}}}]}", "agents.list[0].tools.exec.safeBins[0]", "bare name"},
		{"tools: {exec: {safeBinProfiles: {x: {minPositional: 1}}}}", "tools.exec.safeBinProfiles.x", "maxPositional"},
		{"agents: {list: [{id: 'a'}, {id: 'a'}]}", "agents.list[1].id", "twice"},
	} {
		_, err := config.Parse("c.json5", []byte("{\r\n"+c[0]+"\r\n}"), env)
		fault, ok := errors.AsType[*config.Error](err)
		if !ok || fault.Key != c[1] || !strings.HasPrefix(err.Error(), "c.json5:2: ") ||
			!strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s\n got %v\nwant line 2, key %q and %q", c[0], err, c[1], c[2])
		}
	}
}

func TestAccountsInheritTheirChannelsKeys(t *testing.T) {
	cfg := parse(t, `{channels: {strict: {
		token: {source: "env", provider: "default", id: "TOKEN"}, execApprovals: {approvers: [1], target: "both"},
		accounts: {ops: {name: "Ops", token: "env:OTHER", execApprovals: {approvers: [2], enabled: false}}},
	}}}`)
	equal(t, "default", keys(cfg.Account("strict", "")), configtest.Keys{
		Token: "from-env", ExecApprovals: chat.ExecApprovals{Approvers: []string{"1"}, Target: chat.ToBoth},
	})
	equal(t, "ops", keys(cfg.Account("strict", "ops")), configtest.Keys{
		Token: "other-env", ExecApprovals: chat.ExecApprovals{Approvers: []string{"2"}, Target: chat.ToBoth, Enabled: chat.Off},
	})
}

func TestWhichAccountsExistAndWhichIsTheDefault(t *testing.T) {
	for channel, want := range map[string]string{
		"{}":                                   "default*",
		"{enabled: false, token: 'env:UNSET'}": "",
		"{token: 't', accounts: {a: {}}}":      "default* a",
		"{allowFrom: [1], accounts: {a: {}, b: {}}}":                   "a* b",
		"{token: 't', accounts: {a: {}, default: {}}}":                 "a default*",
		"{defaultAccount: 'b', accounts: {default: {}, b: {}}}":        "default b*",
		"{accounts: {a: {enabled: false, token: 'env:UNSET'}, b: {}}}": "b*",
	} {
		var got []string
		for _, a := range parse(t, "{channels: {strict: "+channel+"}}").Accounts {
			got = append(got, string(a.ID)+map[bool]string{true: "*"}[a.Default])
		}
		equal(t, channel, strings.Join(got, " "), want)
	}
}

func TestSecretsAreResolvedAndListed(t *testing.T) {
	dir := t.TempDir()
	path, token := filepath.Join(dir, "c.json5"), filepath.Join(dir, "token")
	write(t, token, "\ufefffrom-file-9f86d081884c\r\n")
	write(t, path, `{gateway: {auth: {token: "file:token"}}, skills: {dirs: ["skills"]},
		channels: {strict: {token: "env:TOKEN", tokenFile: "token"}, text: {enabled: false, token: "env:UNSET"}}}`)
	cfg, err := config.Load(path, env)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "Secrets", cfg.Secrets, []chat.Secret{"from-file-9f86d081884c", "from-env"})
	equal(t, "SecretEnv", cfg.SecretEnv, []string{"TOKEN", "UNSET"})
	equal(t, "SecretFiles", cfg.SecretFiles, []string{token})
	equal(t, "tokenFile", keys(&cfg.Accounts[0]).TokenFile.Secret, chat.Secret("from-file-9f86d081884c"))
	equal(t, "skills", cfg.Skills.Dirs, []string{filepath.Join(dir, "skills")})

	bare, err := config.Load(path, config.Env{PolicyOnly: true})
	if err != nil || len(bare.Secrets)+len(bare.Accounts) > 0 || !slices.Equal(bare.SecretEnv, cfg.SecretEnv) {
		t.Errorf("PolicyOnly gave %+v, %v", bare, err)
	}
}

func TestAPatternThatLooksLikeAReferenceNamesNoSecret(t *testing.T) {
	cfg := parse(t, `{tools: {exec: {denylist: [{pattern: "curl", argPattern: "file://"}]}}, approvals: {exec: {sessionFilter: ["env:PATH"]}}}`)
	equal(t, "references", len(cfg.SecretFiles)+len(cfg.SecretEnv), 0)
}

func TestASecretFileHoldsOneLineOrAnObject(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	for content, loads := range map[string]bool{"\ns3cret-9f86d081884c\n\n": true, "{\n\"key\": \"s3cret\"\n}": true, "# the token\r\ns3cret": false} {
		write(t, file, content)
		_, err := config.Parse("", fmt.Appendf(nil, `{gateway: {auth: {token: %q}}}`, "file:"+file), env)
		if (err == nil) != loads || strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("%q gave %v", content, err)
		}
	}
}

func TestASecretUnderAFileKeyIsMaskedAndBounded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	text := fmt.Sprintf(`{channels: {strict: {tokenFile: %q}}}`, file)
	write(t, file, "\xff\xfes\x003\x00c\x00\r\x00\n\x00") // as PowerShell's > saves it
	equal(t, "Secrets", parse(t, text).Secrets, []chat.Secret{"s3c"})

	write(t, file, strings.Repeat("x", json5.MaxSize+1))
	if _, err := config.Parse("", []byte(text), env); !strings.Contains(fmt.Sprint(err), json5.ErrTooLarge.Error()) {
		t.Errorf("an oversized file gave %v", err)
	}
}

func TestASecretWrittenOutIsNoticedAmongReferences(t *testing.T) {
	const references = `channels: {strict: {token: "env:TOKEN"}, text: {enabled: false, token: "env:UNSET"}}`
	equal(t, "references alone", parse(t, "{"+references+"}").HoldsSecret, false)
	equal(t, "with a literal", parse(t, `{gateway: {auth: {token: "s3cret-9f86d081884c"}}, `+references+"}").HoldsSecret, true)
}

func TestSpaceAroundAnAgentsIDIsDropped(t *testing.T) {
	cfg := parse(t, `{tools: {exec: {security: "full"}}, agents: {list: [{id: "ops ", tools: {exec: {security: "deny"}}}]}}`)
	equal(t, "security", cfg.ToolsFor("ops").Exec.Security, exchange.SecurityDeny)
}

func TestConnectionChangesWithCredentialsAndNotWithApprovers(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	connection := func(fromEnv, fromFile, rest string) string {
		write(t, file, fromFile)
		text := fmt.Sprintf(`{channels: {strict: {%s token: "env:T", tokenFile: %q}}}`, rest, file)
		cfg, err := config.Parse("", []byte(text), configtest.Env(map[string]string{"T": fromEnv}))
		if err != nil {
			t.Fatal(err)
		}
		return cfg.Accounts[0].Connection
	}
	base := connection("a", "a", "")
	equal(t, "with approvers", connection("a", "a", "name: 'x', allowFrom: [1], execApprovals: {approvers: [2]},"), base)
	if connection("b", "a", "") == base || connection("a", "b", "") == base {
		t.Error("a rotated secret kept its connection")
	}
}

func TestIdentitiesAreMadeCanonical(t *testing.T) {
	cfg := parse(t, `{
		commands: {
			ownerAllowFrom: ["strict:U1", " Strict: user:u1 ", "work:a:b", "openclaw:approval-disabled", "*"],
			allowFrom: {work: ["U2", "*"], text: []},
		},
		people: {lead: ["strict:U1", "phone:+1555"]},
	}`)
	equal(t, "owners", fmt.Sprint(cfg.Commands.Owners), "[strict:u1 work:a:b]")
	equal(t, "allowFrom", fmt.Sprint(cfg.Commands.AllowFrom), "map[text:[] work:[u2]]")
	equal(t, "people", fmt.Sprint(cfg.People), "map[phone:+1555:lead strict:u1:lead]")
	equal(t, "warnings", len(cfg.Warnings), 2)
	equal(t, "as a list", fmt.Sprint(parse(t, `{commands: {allowFrom: ["work:U2"]}}`).Commands.AllowFrom), "map[work:[u2]]")
}

func TestSettingsThatCannotWorkLoadWithAWarning(t *testing.T) {
	const target = "targets: [{channel: 'text', to: 1}]"
	for text, want := range map[string]string{
		"approvals: {exec: {enabled: true, mode: 'targets', " + target + "}}":                 "channels.text",
		"approvals: {exec: {enabled: true, " + target + "}}":                                  "until mode",
		"approvals: {exec: {mode: 'both', " + target + "}}":                                   "until enabled",
		"channels: {strict: {}}":                                                              "no approvers",
		"people: {a: ['text:1']}, approvals: {rules: [{escalate: {after: '1h', to: ['a']}}]}": "before the backups",
	} {
		if got := strings.Join(parse(t, "{"+text+"}").Warnings, "\n"); !strings.Contains(got, want) {
			t.Errorf("%s warned %q, want %q", text, got, want)
		}
	}
}

func TestAnEmptyFileIsReported(t *testing.T) {
	equal(t, "warnings", parse(t, "").Warnings, []string{"c.json5:1: the file holds no settings, so the defaults apply"})
}

func TestAnAgentsSettingsLieOverTheGlobalOnes(t *testing.T) {
	cfg := parse(t, `{tools: {exec: {ask: "always", safeBins: ["wc"], strictInlineEval: true}},
		agents: {list: [{id: "ci", tools: {exec: {safeBins: [], strictInlineEval: false}}}]}}`)
	ci, main := cfg.ToolsFor("ci").Exec, cfg.ToolsFor(approval.DefaultAgent).Exec
	if ci.Ask != exchange.AskAlways || len(ci.SafeBins) != 0 || *ci.StrictInlineEval || len(main.SafeBins) != 1 || !*main.StrictInlineEval {
		t.Errorf("ci has %+v and main has %+v", ci, main)
	}
}

func FuzzLoadingFailsOnlyWithALocatedError(f *testing.F) {
	f.Add(`{channels: {strict: {token: "t", accounts: {a: {execApprovals: {enabled: true}}}}}, people: {a: ["text:1"]}}`)
	f.Add(`{approvals: {exec: {targets: [{channel: "text", to: 1}]}, rules: [{quorum: 2}]}, commands: {allowFrom: {text: [1]}}}`)
	f.Add(`{tools: {exec: {allowlist: [{pattern: "ls", argPattern: "x"}]}}, agents: {list: [{id: "a"}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ToLower(text), "file") {
			t.Skip("it could name any file")
		}
		_, err := config.Parse("c.json5", []byte(text), env)
		if fault, ok := errors.AsType[*config.Error](err); err != nil && (!ok || fault.Line < 1) {
			t.Errorf("%q gave %#v", text, err)
		}
	})
}
