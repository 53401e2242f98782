package policy

import (
	"fmt"
	"path"
	"slices"
	"strconv"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/safebin"
	"approvalbot/core/policy/setting"
)

// Setup is everything that one agent's rules are made from.
type Setup struct {
	Agent approval.AgentID
	// Exec and Plugin have the agent's own settings merged in.
	Exec   setting.ExecConfig
	Plugin setting.PluginConfig
	// SkillBins come from host.SkillBins. They count only while autoAllowSkills is on.
	SkillBins []string
	// Protected are the gateway's config file, secret files and state folder, as host.Spellings gives them.
	Protected []string
	// Team are all team rules, whichever agents they are for.
	Team []TeamRule
	// Links say where the allowlist's patterns that name a link led when they were written.
	Links map[string]string
}

// Rules judge for one agent. They are safe for concurrent use.
type Rules struct {
	agent     approval.AgentID
	exec      setting.ExecConfig // with the preset's defaults filled in
	tools     []setting.ToolRule
	team      []TeamRule
	allowlist Grants
	denylist  []denial
	filters   map[string]*safebin.Filter
	trusted   []string
	skillBins []string
	protected []string
	// Inline code asks when it is given to a runtime, and when it is given to a tool such as sed or find.
	strictRuntimes, strictTools bool
}

// Compile prepares an agent's rules. The error names the key at fault.
func Compile(s Setup) (*Rules, error) {
	if err := s.Exec.Validate(); err != nil {
		return nil, err
	}
	r := &Rules{
		agent: s.Agent, exec: s.Exec.WithPreset(), tools: s.Plugin.Rules, filters: safebin.Filters(s.Exec),
		trusted: []string{"/usr/bin", "/bin"}, skillBins: s.SkillBins, protected: s.Protected,
	}
	if r.agent == "" {
		r.agent = approval.DefaultAgent
	}
	for _, rule := range s.Team {
		if len(rule.Agents) == 0 || slices.Contains(rule.Agents, r.agent) || slices.Contains(rule.Agents, approval.EveryAgent) {
			r.team = append(r.team, rule)
		}
	}
	r.strictTools = s.Exec.StrictInlineEval != nil && *s.Exec.StrictInlineEval
	r.strictRuntimes = r.exec.StrictInlineEval != nil && *r.exec.StrictInlineEval
	for _, dir := range s.Exec.SafeBinTrustedDirs {
		r.trusted = append(r.trusted, path.Clean(string(dir)))
	}
	for i, entry := range s.Exec.Allowlist {
		err := r.allowlist.Add(approval.Grant{
			ID: approval.GrantID(strconv.Itoa(i)), Agent: approval.EveryAgent, Scope: approval.Pattern,
			Pattern: string(entry.Pattern), ArgPattern: entry.ArgPattern.String(), Target: s.Links[string(entry.Pattern)],
		})
		if err != nil {
			return nil, fmt.Errorf("allowlist[%d]: %w", i, err)
		}
	}
	for _, entry := range s.Exec.Denylist {
		r.denylist = append(r.denylist, denial{entry, setting.LiteralStart(entry.ArgPattern.String())})
	}
	return r, nil
}

// trusts reports whether a program was found in a trusted folder, or comes with the agent.
func (r *Rules) trusts(program *lookup.Program, machine *exchange.Machine) bool {
	holds := func(dir string) bool {
		dir = pathname.Anchor(dir, machine.Home, "/")
		return pathname.Parent(program.Path) == dir || pathname.Parent(program.Spelled) == dir
	}
	return program.Path != "" && (slices.ContainsFunc(r.trusted, holds) || slices.ContainsFunc(machine.Programs, holds))
}
