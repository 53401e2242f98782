package advice

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/safebin"
	"approvalbot/core/policy/setting"
)

// Finding is a risk in a config.
type Finding struct {
	// ID is stable: "tools.exec.safe_bins_interpreter_unprofiled".
	ID       string            `json:"checkId"`
	Severity approval.Severity `json:"severity"`
	Detail   string            `json:"detail"`
	Fix      string            `json:"remediation"`
}

// runsCode reports whether a program exists to run code or other programs.
func runsCode(name string) bool {
	return programs.InterpreterNamed(name) != nil || programs.IsPackageManager(name) || programs.Carries(name)
}

// Unprofiled lists the safe bins for which doctor --fix scaffolds an empty profile.
func Unprofiled(c setting.ExecConfig) []string {
	var names []string
	for name, f := range safebin.Filters(c) {
		if f == nil && !safebin.Never(name) && !runsCode(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Audit lists the risks in one agent's merged settings, stored modes and grants.
func Audit(c setting.ExecConfig, stored exchange.Modes, grants []approval.Grant) []Finding {
	var out []Finding
	add := func(id string, severity approval.Severity, fix, detail string, args ...any) {
		found := Finding{ID: "tools.exec." + id, Severity: severity, Detail: fmt.Sprintf(detail, args...), Fix: fix}
		if !slices.Contains(out, found) {
			out = append(out, found)
		}
	}
	c = c.WithPreset()
	modes := c.Modes().Stricter(stored).Effective()
	if modes.Security == exchange.SecurityFull && modes.Ask != exchange.AskAlways {
		add("security_full", approval.Critical, `Set security to "allowlist".`, "security is full, so nearly every command runs without a person.")
	}
	if modes.AskFallback == exchange.SecurityFull {
		add("ask_fallback_full", approval.Warning, `Set askFallback to "deny".`, "askFallback is full, so a command runs whenever nobody can be asked.")
	}
	if *modes.AutoAllowSkills {
		add("auto_allow_skills", approval.Warning, "Allowlist the programs and turn autoAllowSkills off.",
			"autoAllowSkills is on, so whoever can write a skill can allow a program.")
	}
	filters := safebin.Filters(c)
	for _, name := range c.SafeBins {
		switch profiled := filters[name] != nil; {
		case safebin.Never(name):
			add("safe_bins_never_safe", approval.Warning, "Remove it from safeBins, and allowlist it if it is needed.",
				"%s is in safeBins but is never treated as one.", name)
		case runsCode(name) && !profiled:
			add("safe_bins_interpreter_unprofiled", approval.Warning, "Remove it from safeBins, and allowlist it if it is needed.",
				"%s runs code, and is in safeBins with no profile.", name)
		case runsCode(name):
			add("safe_bins_interpreter", approval.Critical, "Remove it from safeBins.", "%s is a safe bin, so it runs any code that is piped to it.", name)
		case !profiled:
			add("safe_bins_unprofiled", approval.Info, "Run bot doctor --fix, then widen the profile as needed.",
				"%s is in safeBins with no profile, so it always asks.", name)
		}
	}
	for _, dir := range c.SafeBinTrustedDirs {
		if slices.ContainsFunc([]string{"/tmp", "/var/tmp", "/private/tmp", "/dev/shm", "/home", "/Users", "/root", "~"}, func(risky string) bool {
			return pathname.Within(path.Clean(string(dir)), risky)
		}) {
			add("safe_bin_trusted_dirs_risky", approval.Warning, "Trust only folders that an agent cannot write to.",
				"%s is trusted, but an agent can probably put programs there.", dir)
		}
	}
	var patterns []string
	for _, entry := range c.Allowlist {
		if !entry.ArgPattern.IsSet() {
			patterns = append(patterns, string(entry.Pattern))
		}
	}
	for _, g := range grants {
		if g.Scope == approval.Program || g.Scope == approval.Pattern && g.ArgPattern == "" {
			patterns = append(patterns, g.Pattern)
		}
	}
	for _, pattern := range patterns {
		switch name := pathname.Base(pattern); {
		case strings.Trim(name, "*") == "":
			add("allowlist_wildcard", approval.Warning, "List the programs one by one.", "%s allows every program that it reaches, with any arguments.", pattern)
		case programs.Carries(name):
			add("allowlist_launcher", approval.Warning, "Remove the entry, or give it an argPattern.", "%s is allowed, and can start any other program.", pattern)
		case programs.InterpreterNamed(name) != nil && (c.StrictInlineEval == nil || !*c.StrictInlineEval):
			add("allowlist_interpreter_without_strict_inline_eval", approval.Warning, "Set strictInlineEval to true.",
				"%s is allowed, and runs any code that is given inline.", pattern)
		}
	}
	return out
}
