package allowlist

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"approvalbot/core/approval"
	"approvalbot/core/policy/programs"
)

// Suggestion is a rule that would have answered some prompts. A command of several parts needs several grants.
type Suggestion struct {
	Agent   approval.AgentID `json:"agentId"`
	Scope   approval.Scope   `json:"scope"`
	Summary string           `json:"summary"`
	Saved   int              `json:"promptsSaved"`
	Grants  []approval.Grant `json:"grants"`

	// narrower are the prefix rules that were on offer along with this program rule.
	narrower []*Suggestion
}

// History gathers what people allowed and denied. The zero value is empty.
type History struct {
	candidates map[string]*Suggestion
	// denied holds, under each word of a denied command, the words that follow it.
	denied map[string][][]string
}

// Add takes in one ended request.
func (h *History) Add(r *approval.Record) {
	if h.candidates == nil {
		h.candidates, h.denied = map[string]*Suggestion{}, map[string][][]string{}
	}
	switch {
	case r.Kind != approval.Exec || r.Cause != approval.ByUser:
	case r.Status == approval.Denied:
		h.addDenied(r)
	case r.Status == approval.Allowed && (r.Terms == nil || r.Terms.Rule == "" && !r.Terms.Strict()): // no grant gets round a team rule
		prefix, program := h.count(r, approval.Prefix), h.count(r, approval.Program)
		if prefix != nil && program != nil {
			program.narrower = append(program.narrower, prefix)
		}
	}
}

// addDenied reads the text as well as the offers, since the riskiest commands offer nothing.
func (h *History) addDenied(r *approval.Record) {
	text := words(r.Command)
	for i, word := range text {
		name := filepath.Base(word)
		h.denied[name] = append(h.denied[name], text[i+1:])
	}
	for _, offer := range r.Offers {
		for _, grant := range offer.Grants {
			name := filepath.Base(grant.Pattern)
			h.denied[name] = append(h.denied[name], words(strings.Join(grant.Args, " ")))
		}
	}
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`;|&()<>", r) })
}

func (h *History) count(r *approval.Record, scope approval.Scope) *Suggestion {
	offer, ok := r.Offer(scope)
	if !ok || len(offer.Grants) == 0 {
		return nil
	}
	grants := slices.Clone(offer.Grants)
	keys := make([]string, len(grants))
	for i := range grants {
		if g := &grants[i]; !proposable(*g) {
			return nil
		}
		grants[i].Agent = r.Agent
		keys[i] = grantKey(grants[i])
	}
	slices.Sort(keys)
	key := strings.Join(slices.Compact(keys), "\n")
	if h.candidates[key] == nil {
		h.candidates[key] = &Suggestion{Agent: r.Agent, Scope: scope, Summary: offer.Summary, Grants: grants}
	}
	h.candidates[key].Saved++
	return h.candidates[key]
}

// proposable reports whether a few allowed calls say enough about all that a grant would cover. They do for a
// routine job. For a whole program they do only if it can do nothing but read, or test and check a project.
func proposable(g approval.Grant) bool {
	name := filepath.Base(g.Pattern)
	switch {
	case g.Leave:
		return false
	case g.Scope == approval.Program:
		n, routine := programs.RoutinePrefix(name, nil)
		return routine && n == 0 || slices.Contains(onlyPrint, name)
	}
	return g.Scope == approval.Prefix
}

// onlyPrint are programs that no argument makes write a file, show one or start another program.
var onlyPrint = []string{"basename", "df", "dirname", "du", "echo", "free", "id", "ls", "nproc", "pwd", "seq", "sleep", "stat", "uname", "uptime", "wc", "which", "whoami"}

func grantKey(g approval.Grant) string {
	return fmt.Sprintf("%q %q %q %q %q", g.Agent, g.Scope, g.Pattern, g.Args, g.Dir)
}

// Suggest returns the rules that would have saved at least so many prompts, the
// most useful first. It leaves out a rule that is already stored, one that could
// cover anything that was denied, and one that a narrower rule does as well as.
func (h *History) Suggest(stored []approval.Grant, atLeast int) []Suggestion {
	have := map[string]bool{}
	for _, grant := range stored {
		if grant.ExpiresAt.IsZero() && grant.Session == "" {
			have[grantKey(grant)] = true
		}
	}
	var found []Suggestion
	for _, s := range h.candidates {
		isNew := slices.ContainsFunc(s.Grants, func(g approval.Grant) bool { return !have[grantKey(g)] })
		matched := slices.ContainsFunc(s.narrower, func(n *Suggestion) bool { return n.Saved >= s.Saved })
		if s.Saved >= atLeast && isNew && !matched && !slices.ContainsFunc(s.Grants, h.coversDenied) {
			found = append(found, *s)
		}
	}
	slices.SortFunc(found, func(a, b Suggestion) int {
		return cmp.Or(cmp.Compare(b.Saved, a.Saved), cmp.Compare(grantKey(a.Grants[0]), grantKey(b.Grants[0])), cmp.Compare(a.Summary, b.Summary))
	})
	return found
}

func (h *History) coversDenied(g approval.Grant) bool {
	args := words(strings.Join(g.Args, " "))
	return slices.ContainsFunc(h.denied[filepath.Base(g.Pattern)], func(rest []string) bool {
		return len(rest) >= len(args) && slices.Equal(rest[:len(args)], args)
	})
}
