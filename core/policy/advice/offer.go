package advice

import (
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/setting"
	"approvalbot/core/policy/shell"
)

// MaxStored is the most grants that one answer may leave behind: more than that cannot be read on a card.
const MaxStored = 8

// Missed are the calls of one command that a grant would have to cover.
type Missed struct {
	Calls []*shell.Call
	// Start is the command's working folder, and Project the repository that holds it.
	Start, Project string
	// OnlyExact has the calls that nothing wider than an exact grant could cover.
	OnlyExact map[*shell.Call]bool
	// Leave means that the grants are for leaving the sandbox.
	Leave bool
	// Default is the scope that a plain allow-always stores, and Lifetime that of the prefix grant to suggest.
	Default  setting.AlwaysScope
	Lifetime *approval.Duration
}

// Offers returns what allow-always could store, the default first, and the timed grant to suggest.
func (m Missed) Offers() (offers []approval.Offer, suggested *approval.GrantTerms) {
	unnamed := func(c *shell.Call) bool { return c.GrantName() == "" || programs.Carries(c.Program.Name) }
	if len(m.Calls) > MaxStored || slices.ContainsFunc(m.Calls, unnamed) {
		return nil, nil
	}
	order := []approval.Scope{approval.Exact, approval.Prefix, approval.Program}
	if m.Default == setting.AlwaysProgram {
		order = []approval.Scope{approval.Program, approval.Exact, approval.Prefix}
	}
	for _, scope := range order {
		covers, complete := m.covers(scope)
		switch {
		case !complete && len(offers) == 0:
			return nil, nil // a plain Always must never store more than the config says
		case !complete || !slices.ContainsFunc(covers, func(c cover) bool { return c.grant.Scope == scope }):
			continue
		}
		offers = append(offers, m.offer(scope, covers))
		if scope == approval.Prefix && m.Lifetime != nil && *m.Lifetime > 0 {
			suggested = &approval.GrantTerms{Scope: scope, For: *m.Lifetime}
		}
	}
	return offers, suggested
}

// cover is a grant for one call, and the words for where it holds.
type cover struct {
	grant approval.Grant
	where string
}

// covers has a cover for each call: of the given scope where that is safe, and otherwise exact.
func (m Missed) covers(scope approval.Scope) (covers []cover, complete bool) {
	for _, c := range m.Calls {
		part, ok := m.wideCover(scope, c)
		if !ok {
			part, ok = m.exactCover(c)
		}
		if !ok {
			return nil, false
		}
		if !c.Builtin && c.Program.Real != c.Program.Path {
			part.grant.Target = c.Program.Real
		}
		part.grant.Leave = m.Leave
		covers = append(covers, part)
	}
	return covers, true
}

// offer puts the covers into words.
func (m Missed) offer(scope approval.Scope, covers []cover) approval.Offer {
	offer := approval.Offer{Scope: scope}
	var phrases []string
	for i, part := range covers {
		g := part.grant
		if slices.ContainsFunc(offer.Grants, func(have approval.Grant) bool {
			return have.Pattern == g.Pattern && have.Digest == g.Digest && have.Dir == g.Dir && slices.Equal(have.Args, g.Args)
		}) {
			continue
		}
		phrase := "`" + g.Summary + "` " + part.where
		if g.Scope == approval.Exact {
			phrase = "exactly " + phrase
			if m.Calls[i].Code.Script != "" {
				phrase += " while its script is unchanged"
			}
		}
		offer.Grants, phrases = append(offer.Grants, g), append(phrases, phrase)
	}
	offer.Summary = strings.Join(phrases, ", and ")
	if m.Leave {
		offer.Summary += ", outside the sandbox"
	}
	return offer
}

func (m Missed) where(dir string) string {
	if dir == m.Start || dir == m.Project {
		return "here"
	}
	return "in " + Show(dir)
}

func (m Missed) exactCover(c *shell.Call) (cover, bool) {
	digest, dir := c.ExactDigest(), c.At.Dirs[0].Real
	if digest == "" {
		return cover{}, false
	}
	summary := ""
	for _, a := range c.Env {
		summary += a.Name + "=… "
	}
	summary += briefPart(c.Source.Text, approval.Span{Start: c.Words[0].Span.Start, End: c.Words[len(c.Words)-1].Span.End})
	if input := c.Input(); input != nil {
		summary += " <…"
	}
	return cover{approval.Grant{Scope: approval.Exact, Pattern: c.GrantName(), Digest: digest, Dir: dir, Summary: shorten(summary)}, m.where(dir)}, true
}

// wideCover returns a prefix or program grant for a call, if there is a safe one.
func (m Missed) wideCover(scope approval.Scope, c *shell.Call) (cover, bool) {
	name := c.Program.Name
	if scope == approval.Exact || m.OnlyExact[c] || programs.IsShell(name) {
		return cover{}, false
	}
	g := approval.Grant{Scope: scope, Pattern: c.GrantName(), Dir: m.Project}
	if scope == approval.Program && m.Default == setting.AlwaysProgram {
		g.Dir, g.Summary = "", Brief(name)+" …"
		return cover{g, "with any arguments, anywhere"}, true
	}
	if !c.At.Inside(g.Dir) {
		dir, sure := c.At.Only()
		if !sure {
			return cover{}, false
		}
		g.Dir = dir
	}
	if scope == approval.Prefix {
		leading := c.LiteralArgs()
		n, routine := programs.RoutinePrefix(name, leading)
		if !routine {
			return cover{}, false
		}
		g.Args = append(g.Args, leading[:n]...)
	}
	words := strings.Join(append([]string{name}, g.Args...), " ")
	if mask.Secrets(words) != words {
		return cover{}, false
	}
	g.Summary = shorten(words) + " …"
	return cover{g, m.where(g.Dir)}, true
}
