package policy

import (
	"strings"

	"approvalbot/core/policy/argv"
)

func baseName(word string) string { return word[strings.LastIndexByte(word, '/')+1:] }

// launch adds a call and whatever it starts. It returns where the shell is after success and after failure.
func (p *plan) launch(c *call, byShell bool) (ok, failed place) {
	p.add(c)
	first := c.words[0]
	name, known := pathOf(first)
	c.program.name = baseName(name)
	if !known {
		p.blind = true
		p.notUnderstood(c.scope, first.span, "the program's name is only known once the shell has expanded it")
		return c.at, c.at
	}
	kind := notBuiltin
	if byShell {
		kind = builtinKind(name)
	}
	switch kind {
	case harmless:
		if name == "cd" {
			c.program.builtin = true
			return p.cd(c)
		}
		c.program = p.find(c.lookup(name)) // so that a pattern on its path matches
		c.program.builtin = true
		return c.at, c.at
	case stateful:
		return p.statefulBuiltin(c), c.at
	case twin:
		if i := assigningArg(c); i >= 0 {
			p.notUnderstood(c.scope, c.words[i].span, "with this argument the shell's own "+name+" can set a variable or run code")
		}
	}
	p.locate(c, name)
	if !p.unwrap(c) {
		if p.pinCode(c); c.code.digest != "" {
			c.code.digest += p.history()
		}
		p.guessCarried(c)
	}
	p.ran = true
	return c.at, c.at
}

// locate finds and pins a call's executable.
func (p *plan) locate(c *call, name string) {
	q := c.lookup(name)
	c.program = p.find(q)
	doubt := c.at.lost
	for _, d := range c.at.dirs[1:] {
		elsewhere := lookup{name, c.search, d.real}
		if other := p.find(elsewhere); other.path != c.program.path {
			doubt = true
			p.pinProgram(elsewhere, other)
		}
	}
	if doubt {
		p.notUnderstood(c.scope, c.span, "an earlier cd leaves its folder in doubt; write cd FOLDER && …")
	}
	c.code.digest = p.pinProgram(q, c.program)
	// env would take a path with = in it for an assignment.
	if c.program.path != "" && !c.guessed && !strings.Contains(c.program.spelled, "=") {
		c.src.edits = append(roomy(c.src.edits), edit{span: c.words[0].span, path: c.program.spelled})
	}
}

type builtin uint8

const (
	notBuiltin builtin = iota
	harmless           // changes nothing but the folder
	twin               // does what the program of the same name does, given plain arguments
	stateful           // changes the shell or runs other text
)

// builtinKind knows the builtins of bash, dash and zsh that could be taken for a program or run one.
func builtinKind(name string) builtin {
	switch name {
	case "cd", "pwd", "echo", "true", "false":
		return harmless
	case "test", "[", "printf", "kill":
		return twin
	case ".", ":", "alias", "autoload", "bg", "bind", "break", "builtin", "caller", "chdir", "command", "compgen",
		"complete", "compopt", "continue", "declare", "dirs", "disown", "emulate", "enable", "eval", "exec", "exit",
		"export", "fc", "fg", "getopts", "hash", "help", "history", "jobs", "let", "local", "logout", "mapfile",
		"nocorrect", "noglob", "popd", "print", "pushd", "read", "readarray", "readonly", "repeat", "return", "set",
		"setopt", "shift", "shopt", "source", "suspend", "times", "trap", "type", "typeset", "ulimit", "umask",
		"unalias", "unset", "wait", "zmodload":
		return stateful
	}
	return notBuiltin
}

// assigningArg returns the index of a word with which test or printf would evaluate a variable's name, or -1.
func assigningArg(c *call) int {
	numeric := false
	for i, w := range c.words {
		switch {
		case i == 0:
		case !w.literal():
			return i
		case c.program.name != "printf":
			if w.text == "-v" || w.text == "-R" || w.text == "-t" {
				return i
			}
		case i == 1 && strings.HasPrefix(w.text, "-"):
			return i
		case i == 1:
			numeric = !onlyStrings(w.text)
		case numeric && !argv.Digits(strings.Replace(strings.TrimPrefix(w.text, "-"), ".", "", 1)):
			return i // %n assigns to it, and zsh evaluates it for %d
		}
	}
	return -1
}

// onlyStrings reports whether a printf format takes nothing but text.
func onlyStrings(format string) bool {
	for {
		_, rest, found := strings.Cut(format, "%")
		if !found {
			return true
		}
		if rest = strings.TrimLeft(rest, "-.0123456789"); rest == "" || !strings.ContainsAny(rest[:1], "sb%") {
			return false
		}
		format = rest[1:]
	}
}

func (p *plan) statefulBuiltin(c *call) place {
	name, args := c.program.name, c.args()
	p.notUnderstood(c.scope, c.words[0].span, "this shell builtin can change what runs")
	switch {
	case name == "pushd" || name == "popd" || name == "chdir":
		return place{dirs: c.at.dirs, lost: true}
	case len(args) == 0:
	case name == "eval":
		p.guessText(c, joined(args), c.span)
	case name == "trap":
		p.guessText(c, args[0].text, args[0].span)
	case name == "source" || name == ".":
		p.pinScript(c, args[0])
	default:
		p.guessCarried(c)
	}
	return c.at
}
