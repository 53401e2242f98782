package doctor

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
	"approvalbot/core/policy/advice"
	"approvalbot/internal/atomicfile"
)

// Config lists what is amiss in a config that loads.
func Config(cfg *config.Config) []Check {
	if cfg.Path == "" {
		return []Check{Passed("config", "there is no file, so the defaults apply")}
	}
	checks := []Check{Passed("config", "%s loads", cfg.Path)}
	for _, warning := range cfg.Warnings {
		checks = append(checks, Check{Warn, "config", warning, "edit that line"})
	}
	if info, err := os.Stat(cfg.Path); err == nil && info.Mode().Perm()&0o004 != 0 && cfg.HoldsSecret {
		_, fix := Loose(cfg.Path, info)
		checks = append(checks, Check{Warn, "config", "it holds a secret, and every user of this machine can read it", fix})
	}
	for _, key := range missingProfiles(cfg) {
		checks = append(checks, Check{Warn, "config", "the safe bin " + key[len(key)-1] + " has no profile, so it always asks", "run `bot doctor --fix`"})
	}
	return checks
}

// missingProfiles returns the key of each profile to scaffold. An agent gets only those that no global one covers.
func missingProfiles(cfg *config.Config) (keys [][]string) {
	global := advice.Unprofiled(cfg.Tools.Exec)
	for _, bin := range global {
		keys = append(keys, []string{"tools", "exec", "safeBinProfiles", bin})
	}
	for i, agent := range cfg.Agents.List {
		for _, bin := range advice.Unprofiled(cfg.ToolsFor(agent.ID).Exec) {
			if !slices.Contains(global, bin) {
				keys = append(keys, []string{"agents", "list", strconv.Itoa(i), "tools", "exec", "safeBinProfiles", bin})
			}
		}
	}
	return keys
}

// Fix gives each safe bin that needs one an empty profile, in the file at path.
func Fix(path string, platforms []*chat.Platform) (done []Check, err error) {
	err = atomicfile.Update(path, func(text []byte) ([]byte, error) {
		cfg, err := config.Parse(path, text, config.Env{Platforms: platforms, PolicyOnly: true})
		if err != nil {
			return nil, err
		}
		for _, key := range missingProfiles(cfg) {
			text, err = config.Set(text, key, "{}")
			if err != nil {
				return nil, err
			}
			done = append(done, Passed("fixed", "added %s: {}, which allows no operand and no flag", strings.Join(key, ".")))
		}
		return text, nil
	})
	if err != nil {
		return nil, err
	}
	return done, nil
}

// Routes says whether a request that comes from no chat reaches one.
func Routes(cfg *config.Config) []Check {
	if len(cfg.Accounts) == 0 {
		return []Check{{Warn, "routes", "no chat is connected, so only a terminal or the console can answer", "run `bot init`"}}
	}
	if len(cfg.Approvals.DefaultApprovers) > 0 {
		return nil // every request then has named approvers, whom Team checks
	}
	var checks []Check
	for _, kind := range approval.Kinds {
		plan := route.WithoutOrigin(cfg, kind)
		rec := &approval.Record{Subject: approval.Subject{Kind: kind}}
		fix := fmt.Sprintf("list approvers, or targets under approvals.%s; `bot route explain --kind %[1]s` says why", kind)
		switch {
		case len(plan.Prompts) == 0:
			level := Fail
			if kind == approval.Plugin || selective(cfg, kind) || cfg.NamesApprovers() {
				level = Warn
			}
			checks = append(checks, Check{level, "routes", string(kind) + " requests reach no chat unless they come from one", fix})
		case len(route.Answerers(cfg, rec)) == 0:
			checks = append(checks, Check{Fail, "routes", string(kind) + " requests are posted, but nobody may answer them", fix})
		default:
			checks = append(checks, Passed("routes", "%s requests reach %d chat(s)", kind, len(plan.Prompts)))
		}
	}
	return checks
}

// selective reports whether some route is meant for certain agents, sessions or chats alone.
func selective(cfg *config.Config, kind approval.Kind) bool {
	filters := func(f chat.Filter) bool { return len(f.AgentFilter)+len(f.SessionFilter) > 0 }
	family := cfg.Approvals.Forwarding(kind)
	return family.Enabled && (family.Mode == config.ToSession || filters(family.Filter)) ||
		slices.ContainsFunc(cfg.Accounts, func(a config.Account) bool {
			client := a.Adapter.Access().For(kind)
			return len(client.Approvers) > 0 && (client.Native == chat.ToOrigin || filters(client.Filter))
		})
}
