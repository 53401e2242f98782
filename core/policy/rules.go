package policy

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
)

// Setup is everything that one agent's rules are made from.
type Setup struct {
	Agent approval.AgentID
	// Exec and Plugin have the agent's own settings merged in.
	Exec   ExecConfig
	Plugin PluginConfig
	// SkillBins come from SkillBins. They count only while autoAllowSkills is on.
	SkillBins []string
	// Protected are the gateway's config file, secret files and state folder.
	Protected []string
	// Team are all team rules, whichever agents they are for.
	Team []TeamRule
	// Links say where the allowlist's patterns that name a link led when they were written.
	Links map[string]string
}

// Rules judge for one agent. They are safe for concurrent use.
type Rules struct {
	agent     approval.AgentID
	exec      ExecConfig // with the preset's defaults filled in
	tools     []ToolRule
	team      []TeamRule
	allowlist Grants
	denylist  []denial
	filters   map[string]*filter
	trusted   []string
	skillBins []string
	protected []string
	// Inline code asks when it is given to a runtime, and when it is given to a tool such as sed or find.
	strictRuntimes, strictTools bool
}

type denial struct {
	Entry
	argsStart string
}

// Compile prepares an agent's rules. The error names the key at fault.
func Compile(s Setup) (*Rules, error) {
	if err := s.Exec.Validate(); err != nil {
		return nil, err
	}
	r := &Rules{
		agent: s.Agent, exec: s.Exec.withPreset(), tools: s.Plugin.Rules, filters: s.Exec.filters(),
		trusted: []string{"/usr/bin", "/bin"}, skillBins: s.SkillBins, protected: spellings(s.Protected),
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
		r.denylist = append(r.denylist, denial{entry, entry.ArgPattern.literalStart()})
	}
	return r, nil
}

// withPreset fills the keys that the preset gives other defaults.
func (c ExecConfig) withPreset() ExecConfig {
	if c.Preset != PresetCoding {
		return c
	}
	return ExecConfig{
		StrictInlineEval: new(true), UnboundRuntime: UnboundAsk, OfferGrant: new(approval.Duration(time.Hour)),
	}.Merge(c)
}

// Validate reports what decoding alone cannot, naming the key below tools.exec.
func (c ExecConfig) Validate() error {
	var errs []error
	check := func(err error, key string, index any) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s[%v]: %w", key, index, err))
		}
	}
	for i, entry := range c.Allowlist {
		check(checkPattern(entry.Pattern), "allowlist", i)
	}
	for i, entry := range c.Denylist {
		check(checkPattern(entry.Pattern), "denylist", i)
	}
	for i, name := range c.SafeBins {
		if name == "" || strings.ContainsAny(name, "/ ") {
			check(fmt.Errorf("%q is not a program's bare name; put its folder in safeBinTrustedDirs", name), "safeBins", i)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.SafeBinProfiles)) {
		check(c.SafeBinProfiles[name].validate(), "safeBinProfiles", name)
	}
	for i, dir := range c.WritableDirs {
		if dir == "" || strings.ContainsAny(dir, "*?") {
			check(fmt.Errorf("%q is not a folder; write it like build or /tmp/logs, which covers all below it", dir), "writableDirs", i)
		}
	}
	return errors.Join(errs...)
}

func (p Profile) validate() error {
	if p.MinPositional < 0 || p.MaxPositional < p.MinPositional {
		return errors.New("minPositional must be between 0 and maxPositional, which is 0 when unset")
	}
	for _, flag := range slices.Concat(p.AllowedValueFlags, p.DeniedFlags) {
		short, long := len(flag) == 2 && flag[0] == '-' && flag != "--", len(flag) > 2 && strings.HasPrefix(flag, "--")
		if !short && !long || strings.ContainsAny(flag, "= ") {
			return fmt.Errorf("%q is not a flag; write it like -n or --limit", flag)
		}
	}
	return nil
}

// trusts reports whether a program was found in a trusted folder.
func (r *Rules) trusts(prog program, home string) bool {
	return prog.path != "" && slices.ContainsFunc(r.trusted, func(dir string) bool {
		if dir[0] != '/' {
			dir = anchor(dir, home, "/")
		}
		return parent(prog.path) == dir || parent(prog.spelled) == dir
	})
}

// denied returns the first call that the denylist refuses. If it is not sure, the call only might be one.
func (r *Rules) denied(p *plan) (m *miss, sure bool) {
	for _, c := range p.calls {
		for _, entry := range r.denylist {
			if c.role == names || !entry.names(c.program, p.machine.Home) {
				continue
			}
			readings, complete := programs.Readings(c.program.name, texts(c.args()))
			if entry.ArgPattern.re == nil || slices.ContainsFunc(readings, entry.ArgPattern.re.MatchString) {
				return c.missAt(c.span, "it matches "+entry.describe()+" in tools.exec.denylist"), true
			}
			if !complete && m == nil {
				m = c.missAt(c.span, "it has too many options to tell whether it matches "+entry.describe()+" in tools.exec.denylist")
			}
			if i := firstExpanding(c.args()); i >= 0 && m == nil {
				if couldStart(c.program.name, c.args()[:i], entry.argsStart) {
					w := c.args()[i]
					m = c.missAt(w.span, "once expanded, "+c.token(w)+" could match "+entry.describe()+" in tools.exec.denylist")
				}
			}
		}
	}
	if m == nil && p.blind && len(r.denylist) > 0 {
		m = &miss{why: "not every program in the command can be named, so it cannot be checked against tools.exec.denylist"}
		if p.fault != nil {
			m = &miss{why: p.fault.why + "; so it cannot be checked against tools.exec.denylist", span: p.fault.span}
		}
	}
	return m, false
}

// names reports whether an entry is about a program, however that was reached.
func (d denial) names(prog program, home string) bool {
	if !strings.Contains(string(d.Pattern), "/") {
		return d.Pattern.Match(prog.name) || prog.real != "" && d.Pattern.Match(baseName(prog.real))
	}
	pattern := d.Pattern
	if rest, ok := strings.CutPrefix(string(pattern), "~/"); ok {
		pattern = Glob(pathname.Escape(home) + "/" + rest)
	}
	return prog.path != "" && slices.ContainsFunc([]string{prog.path, prog.spelled, prog.real}, func(file string) bool {
		// /bin is a link to /usr/bin on most systems.
		return pattern.Match(file) || systemFile(file) && pattern.Match(strings.TrimPrefix(file, "/usr"))
	})
}

func (e Entry) describe() string {
	return strings.TrimSpace(string(e.Pattern) + " " + e.ArgPattern.String())
}

// couldStart reports whether arguments that begin with the known words, and go on with anything, could start with start.
func couldStart(program string, known []word, start string) bool {
	const anything = "\x00"
	readings, _ := programs.Readings(program, append(texts(known), anything))
	return slices.ContainsFunc(readings, func(args string) bool {
		args, _, _ = strings.Cut(args, anything)
		return strings.HasPrefix(args, start) || strings.HasPrefix(start, args)
	})
}
