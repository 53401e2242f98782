package programs

import (
	"slices"
	"strings"
	"sync"
)

// program is one entry of the table. Its lists are words separated by white space.
type program struct {
	names string
	// values are the options that take the next argument, and switches those that do not. Any other may or may not.
	values, switches string
	// plain means that no option takes a value unless it is in values.
	plain bool
	// singleDash means that -name is one option, and no bundle of letters.
	singleDash bool
	// aliases are other spellings of the first subcommand, each written alias=name.
	aliases string
	// needsHost means that every call needs the user's credentials or the host.
	needsHost bool
	// where ends each of the program's sentences, in the notation of rule.says.
	where string
	// paths notes the files that a call touches, whichever rule matches.
	paths func(*call)
	// starts returns the word that names another program to run, if there is one.
	starts func(*call) (word, bool)
	// rules are tried in order, and the first that matches decides.
	rules []rule
}

// rule describes the calls of a program that put one thing at stake.
type rule struct {
	// sub is the subcommand. Each of its words lists choices, as in "repo|release delete". A * at the start or end of
	// a choice stands for any text, and the word ** for any number of words.
	sub string
	// The call must have one of the options in with, if there are any, and none of those in unless.
	with, unless string
	when         func(*call) bool

	risk   Risk
	traits trait
	// says is the sentence. {1} is the first operand after the subcommand, {*} all of them, {last} the last, {sub} the
	// subcommand, {name} the program and {-n --namespace} an option's value. {1|text} gives text in place of nothing,
	// and a part in square brackets is left out if a value in it is missing.
	says string
	// say replaces says where the sentence takes more work.
	say func(*call) string
	// paths notes the files that such a call touches.
	paths func(*call)

	// yes and no are commands, separated by semicolons, that the rule must and must not decide. A test holds it to them.
	yes, no string
}

// trait is a set of the yes-or-no properties of an Effect.
type trait uint8

const (
	irreversible trait = 1 << iota
	needsHost
	local
	unlessInstalled
)

// tables lists the parts of the table.
func tables() [][]program {
	return [][]program{versionControl(), packageManagers(), infrastructure(), databases(), network(), systemTools(), fileTools(), runners()}
}

// byName is built on first use. It is no sync.OnceValue, because the rules refer back to it.
var byName struct {
	once  sync.Once
	index map[string]*program
}

func indexByName() map[string]*program {
	index := make(map[string]*program, 512)
	for _, table := range tables() {
		for i := range table {
			for name := range strings.FieldsSeq(table[i].names) {
				index[name] = &table[i]
			}
		}
	}
	return index
}

// unlisted stands for any program that the table does not have.
var unlisted program

// lookUp finds a program's entry, by its name with or without a version: pip3.12.
func lookUp(name string) *program {
	byName.once.Do(func() { byName.index = indexByName() })
	for _, spelling := range [...]string{name, strings.TrimRight(name, "0123456789.-")} {
		if p := byName.index[spelling]; p != nil {
			return p
		}
	}
	if fits("deploy.sh|deploy.py|deploy-*.sh|deploy_*.sh|publish.sh", name) {
		return byName.index["deploy.sh"]
	}
	return &unlisted
}

// HasSubcommands reports whether what a program risks depends on a subcommand, as with git, and not on the program alone, as with ssh.
func HasSubcommands(name string) bool {
	return slices.ContainsFunc(lookUp(name).rules, func(r rule) bool { return r.sub != "" })
}

// canonical spells out an alias of a subcommand.
func (p *program) canonical(sub string) string {
	for entry := range strings.FieldsSeq(p.aliases) {
		if alias, name, _ := strings.Cut(entry, "="); alias == sub {
			return name
		}
	}
	return sub
}

// matches reports whether the rule decides a call. If so, it leaves the call's subcommand and operands set.
func (r *rule) matches(c *call) bool {
	if !c.takeSubcommand(r.sub) || r.with != "" && !c.mayHave(r.with) || c.has(r.unless) {
		return false
	}
	return r.when == nil || r.when(c)
}

// takeSubcommand parts the call's words into a subcommand that fits the pattern, and the operands after it.
func (c *call) takeSubcommand(pattern string) bool {
	rest, anyDepth := c.words, false
	c.sub = c.sub[:0]
	for choices := range strings.FieldsSeq(pattern) {
		if choices == "**" {
			anyDepth = true
			continue
		}
		for found := false; !found; rest = rest[1:] {
			if len(rest) == 0 {
				return false
			}
			text := rest[0].text
			if len(c.sub) == 0 {
				text = c.program.canonical(text)
			}
			found = fits(choices, text)
			switch {
			case found || anyDepth && !rest[0].maybeValue:
				c.sub = append(c.sub, text)
			case !rest[0].maybeValue:
				return false
			}
		}
		anyDepth = false
	}
	c.operands = rest
	return true
}

// fits reports whether a word is one of the choices in a|b*|*c.
func fits(choices, text string) bool {
	for choice := range strings.SplitSeq(choices, "|") {
		prefix, suffix, open := strings.Cut(choice, "*")
		if choice == text || open && strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix) {
			return true
		}
	}
	return false
}

// anyOperand returns a condition: some operand is one of the choices.
func anyOperand(choices string) func(*call) bool {
	return func(c *call) bool {
		return slices.ContainsFunc(c.operands, func(w word) bool { return fits(choices, w.text) })
	}
}

func hasOperands(c *call) bool { return len(c.operands) > 0 }
