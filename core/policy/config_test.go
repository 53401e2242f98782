package policy

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/setting"
)

func TestAgentSettingsReplaceGlobalOnesButNeverLiftADenial(t *testing.T) {
	t.Parallel()
	w := newWorld(t, allowing("ls", `"safeBins":["cat","id"]`, `"safeBinProfiles":{"cat":{"maxPositional":1},"id":{}}`, `"denylist":[{"pattern":"rm"}]`))
	global := w.exec
	w.exec = global.Merge(decode[setting.ExecConfig](t, `{"safeBinProfiles":{"cat":{}},"denylist":[]}`))
	w.want(exchange.Allow, "ls", "id", "cat")
	w.want(exchange.Ask, "cat x")
	w.want(exchange.Deny, "rm x")
	w.exec = global.Merge(decode[setting.ExecConfig](t, `{"allowlist":[],"safeBins":[]}`))
	w.want(exchange.Ask, "ls", "id", "wc")

	w.plugin = decode[setting.PluginConfig](t, `{"rules":[{"tool":"A","action":"allow"},{"tool":"B","action":"deny"}]}`).Merge(setting.PluginConfig{})
	w.wantTools(exchange.Allow, "A other")
	w.plugin = w.plugin.Merge(setting.PluginConfig{Rules: []setting.ToolRule{}})
	w.wantTools(exchange.Ask, "A other")
	w.wantTools(exchange.Deny, "B other")
}

func TestBadSettingsAreExplained(t *testing.T) {
	t.Parallel()
	for config, words := range map[string]string{
		`{"security":"allow"}`:                                 "deny, allowlist, full",
		`{"ask":"never"}`:                                      "always, on-miss, off",
		`{"allowlist":[{"pattern":"{a"}]}`:                     "valid glob",
		`{"allowlist":[{"argPattern":"a"}]}`:                   "allowlist[0]: the pattern is empty",
		`{"denylist":[{"pattern":"a","argPattern":"("}]}`:      "regular expression",
		`{"denylist":[{"pattern":"git push"}]}`:                "argPattern matches its arguments",
		`{"harmlessEnv":["LD_PRELOAD"]}`:                       "never harmless",
		`{"harmlessEnv":["CI=1"]}`:                             "not a variable's name",
		`{"safeBinTrustedDirs":["bin"]}`:                       "start it with /",
		`{"safeBins":["/bin/wc"]}`:                             "bare name",
		`{"safeBinProfiles":{"a":{"minPositional":1}}}`:        "maxPositional",
		`{"safeBinProfiles":{"a":{"deniedFlags":["output"]}}}`: "not a flag",
		`{"writableDirs":["build/**"]}`:                        "not a folder",
	} {
		var exec setting.ExecConfig
		err := json.Unmarshal([]byte(config), &exec)
		if err == nil {
			_, err = Compile(Setup{Exec: exec})
		}
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", config, err, words)
		}
	}
}

func TestAuditReportsInterpretersAndDoctorLeavesThemOut(t *testing.T) {
	t.Parallel()
	if found := advice.Audit(setting.ExecConfig{}, exchange.Modes{}, nil); found != nil {
		t.Errorf("the defaults have findings: %+v", found)
	}
	exec := decode[setting.ExecConfig](t, `{"safeBins":["wc","python3.12","node","fold","tac","jq"],"safeBinProfiles":{"tac":{},"node":{}},
		"safeBinTrustedDirs":["/tmp/bin","/opt/homebrew/bin"],"allowlist":[{"pattern":"xargs"},{"pattern":"/usr/bin/*"}]}`)
	var ids []string
	for _, f := range advice.Audit(exec, exchange.Modes{Security: exchange.SecurityFull}, []approval.Grant{{Scope: approval.Program, Pattern: "/usr/bin/perl"}}) {
		ids = append(ids, strings.TrimPrefix(f.ID, "tools.exec."))
	}
	if want := strings.Fields(`security_full safe_bins_interpreter_unprofiled safe_bins_interpreter safe_bins_unprofiled safe_bins_never_safe
		safe_bin_trusted_dirs_risky allowlist_launcher allowlist_wildcard allowlist_interpreter_without_strict_inline_eval`); !slices.Equal(ids, want) {
		t.Errorf("got %v", ids)
	}
	if got := advice.Unprofiled(exec); !slices.Equal(got, []string{"fold"}) {
		t.Errorf("would scaffold %v", got)
	}
}

func TestSkillsDeclareTheirPrograms(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{}`)
	w.write("skills/a/SKILL.md", "---\nname: a\ndescription: use when: always\nmetadata:\n  {\n    \"openclaw\": {\"requires\": {\"bins\": [\"gh\", \"jq\"]}},\n  }\n---\n")
	w.write("skills/group/b/SKILL.md", "\ufeff---\r\nmetadata:\r\n  openclaw:\r\n    requires:\r\n      bins:\r\n        - op\r\nname: b: c\r\n---\r\n")
	w.write("skills/prose/SKILL.md", "# Title\nmetadata: {openclaw: {requires: {bins: [rm]}}}\n")
	w.write("skills/bad/SKILL.md", "---\nmetadata: {openclaw: {requires: {bins: 3}}}\n---\n")
	bins, err := host.SkillBins([]string{w.project + "/skills", w.project + "/gone"})
	if !slices.Equal(bins, []string{"gh", "jq", "op"}) || err == nil || !strings.Contains(err.Error(), "bad/SKILL.md") || !strings.Contains(err.Error(), "gone") {
		t.Errorf("got %v, %v", bins, err)
	}
}
