package programs

import (
	"strings"
	"testing"
)

// example reads a command in which a word in single quotes may hold spaces.
func example(command string) Call {
	var words []string
	for i, part := range strings.Split(command, "'") {
		if i%2 == 1 {
			words = append(words, part)
		} else {
			words = append(words, strings.Fields(part)...)
		}
	}
	return Call{Name: words[0], Args: words[1:]}
}

func TestEveryRuleDecidesItsExamplesAndNoCounterexample(t *testing.T) {
	names := map[string]bool{}
	for _, table := range tables() {
		for i := range table {
			p := lookUp(strings.Fields(table[i].names)[0])
			for name := range strings.FieldsSeq(table[i].names) {
				if names[name] {
					t.Errorf("%s has two entries", name)
				}
				names[name] = true
			}
			for j := range p.rules {
				checkRule(t, p, &p.rules[j])
			}
		}
	}
}

func checkRule(t *testing.T, p *program, r *rule) {
	t.Helper()
	if r.yes == "" || r.no == "" {
		t.Errorf("%s %q lacks examples", p.names, r.sub)
		return
	}
	for command := range strings.SplitSeq(r.yes, ";") {
		c := parse(example(command))
		if c.decide() != r {
			t.Errorf("%q is not decided by its rule, but says %q", command, Describe(c.Call).Says)
			continue
		}
		effect := c.effect(r)
		if (effect.Says == "") != (r.risk == NoRisk) || strings.ContainsAny(effect.Says, "[]|") || strings.Contains(effect.Says, "  ") {
			t.Errorf("%q says %q", command, effect.Says)
		}
		if r.risk != NoRisk && Harmless(c.Name, c.Args) {
			t.Errorf("%q is both risky and harmless", command)
		}
		t.Logf("%-60s %s", strings.TrimSpace(command), effect.Says)
	}
	for command := range strings.SplitSeq(r.no, ";") {
		c := parse(example(command))
		if c.program != p || c.decide() == r {
			t.Errorf("%q is of another program than %s, or is decided by the rule that it must miss", command, p.names)
		}
	}
}

func TestEveryQueryAcceptsItsExamplesAndNoCounterexample(t *testing.T) {
	for _, q := range queries {
		for want, list := range map[bool]string{true: q.yes, false: q.no} {
			for args := range strings.SplitSeq(list, ";") {
				c := example(q.command + " " + args)
				if got := Harmless(c.Name, c.Args); got != want {
					t.Errorf("%s %s: harmless is %v", q.command, args, got)
				}
			}
		}
	}
	for command, want := range map[string]bool{
		"node --version": true, "python3.12 --version": true, "node --version x.js": false, "deploy --version": false, "yarn --version": false,
		"python -m pip list": false,
	} {
		c := example(command)
		if got := Harmless(c.Name, c.Args); got != want {
			t.Errorf("%s: harmless is %v", command, got)
		}
	}
}
