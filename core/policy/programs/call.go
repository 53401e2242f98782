package programs

import (
	"slices"
	"strings"
)

// call is a Call whose arguments have been parted into options and words. Unlike package argv, which refuses
// what it does not know, this reading goes on past an unknown option and remembers the doubt.
type call struct {
	Call
	program *program
	options []option
	words   []word
	// dashes is the index of the argument "--", or -1.
	dashes int

	// sub and operands are the words as the rule that is being tried parts them.
	sub      []string
	operands []word
	paths    []Path
}

// word is an argument, or the end of one, that is not an option's name.
type word struct {
	index int
	text  string
	// maybeValue means that it follows an unknown option, whose value it may be.
	maybeValue bool
}

// option is one option of a call. For an unknown one, value is the word after it.
type option struct {
	name     string
	value    word
	attached bool
}

// arity says whether an option takes the next argument.
type arity uint8

const (
	takesNone arity = iota
	takesValue
	mayTakeValue
)

func parse(given Call) *call {
	c := &call{Call: given, program: lookUp(given.Name), dashes: -1}
	c.words = make([]word, 0, len(given.Args))
	next := takesNone
	for i, arg := range c.Args {
		w := word{index: i, text: arg, maybeValue: next == mayTakeValue}
		switch {
		case next == takesValue:
			c.options[len(c.options)-1].value = w
			next = takesNone
		case c.dashes < 0 && arg == "--":
			c.dashes, next = i, takesNone
		case c.dashes < 0 && c.isOption(i):
			c.options, next = c.program.split(c.options, i, arg)
		default:
			if w.maybeValue {
				c.options[len(c.options)-1].value = w
			}
			c.words, next = append(c.words, w), takesNone
		}
	}
	c.operands = c.words
	return c
}

// isOption also counts a toolchain, as in cargo +nightly.
func (c *call) isOption(i int) bool {
	return isOption(c.Args[i]) || i == 0 && c.Name == "cargo" && strings.HasPrefix(c.Args[0], "+")
}

// split appends the options in one argument, and says whether the last takes the next argument.
func (p *program) split(options []option, index int, arg string) ([]option, arity) {
	if arg[0] == '+' {
		return append(options, option{name: arg}), takesNone
	}
	if arg[1] == '-' || p.singleDash {
		name, value, attached := strings.Cut(arg, "=")
		options = append(options, option{name, word{index: index, text: value}, attached})
		if attached {
			return options, takesNone
		}
		return options, p.arity(name)
	}
	var seen [256]bool // a long bundle adds each letter once
	for i := 1; i < len(arg); i++ {
		last := i == len(arg)-1
		if seen[arg[i]] && !last {
			continue
		}
		seen[arg[i]] = true
		name := "-" + arg[i:i+1]
		next := p.arity(name)
		switch {
		case last:
			return append(options, option{name: name}), next
		case next == takesValue || arg[i+1] == '=':
			return append(options, option{name, word{index: index, text: strings.TrimPrefix(arg[i+1:], "=")}, true}), takesNone
		}
		options = append(options, option{name: name})
	}
	return options, takesNone
}

func (p *program) arity(name string) arity {
	switch {
	case listed(p.values, name):
		return takesValue
	case p.plain || listed(p.switches, name):
		return takesNone
	}
	return mayTakeValue
}

// has reports whether the call is sure to have one of the options, and has not switched it off.
func (c *call) has(names string) bool {
	return slices.ContainsFunc(c.options, func(o option) bool { return listed(names, o.name) && !o.off() })
}

// mayHave is has, but also counts a long option that is cut short, as many programs do.
func (c *call) mayHave(names string) bool {
	const shortest = len("--abc")
	return c.has(names) || slices.ContainsFunc(c.options, func(o option) bool {
		return len(o.name) >= shortest && o.name[1] == '-' && !o.off() && strings.Contains(names, o.name)
	})
}

func (o option) off() bool { return o.attached && listed("false none 0", o.value.text) }

// values returns the values of the options, in order.
func (c *call) values(names string) []word {
	var values []word
	for _, o := range c.options {
		if o.value.text != "" && listed(names, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

// value returns the last value of the options, or "".
func (c *call) value(names string) string {
	values := c.values(names)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1].text
}

// operand returns the text of an operand, counted from 0, or "".
func (c *call) operand(i int) string {
	if i < 0 || i >= len(c.operands) {
		return ""
	}
	return c.operands[i].text
}

// after returns the operands that follow the first n.
func (c *call) after(n int) []word { return c.operands[min(n, len(c.operands)):] }

// touches notes paths. A lone dash is a standard stream.
func (c *call) touches(use Use, tree bool, words ...word) {
	for _, w := range words {
		if w.text != "" && w.text != "-" {
			c.paths = append(c.paths, Path{Arg: w.index, Text: w.text, Use: use, Tree: tree})
		}
	}
}

// replaces notes paths that are written from their start, unless the call has one of the options that keep what is there.
func (c *call) replaces(unless string, tree bool, words ...word) {
	first := len(c.paths)
	c.touches(Writes, tree, words...)
	for i := first; i < len(c.paths); i++ {
		c.paths[i].Replaces = !c.has(unless)
	}
}

// writesHere notes that a call puts files in the working folder, unless it has one of the options that choose another place.
func (c *call) writesHere(unless string) {
	if !c.has(unless) {
		c.touches(Writes, false, here)
	}
}

// here stands for the working folder.
var here = word{index: -1, text: "."}

// orHere returns the words, or the working folder if there are none.
func orHere(words []word) []word {
	if len(words) == 0 {
		return []word{here}
	}
	return words
}

func texts(words []word) []string {
	list := make([]string, len(words))
	for i, w := range words {
		list[i] = w.text
	}
	return list
}
