package policy

import (
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/argv"
)

// maxGuesses bounds how many commands one statement is suspected of starting.
const maxGuesses = 2 * MaxNesting

func baseName(word string) string { return word[strings.LastIndexByte(word, '/')+1:] }

// launch adds a call and whatever it starts. It returns where the shell is after success and after failure.
func (p *plan) launch(c *call, byShell bool) (ok, failed place) {
	p.calls = append(p.calls, c)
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
		c.program = p.find(name, p.searchPath(c.scope), c.at.dirs[0].real) // so that a pattern on its path matches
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
	search := p.searchPath(c.scope)
	c.program = p.find(name, search, c.at.dirs[0].real)
	doubt := c.at.lost
	for _, d := range c.at.dirs[1:] {
		other := p.find(name, search, d.real)
		if other.path != c.program.path {
			doubt = true
			p.pinProgram(name, other)
		}
	}
	if doubt {
		p.notUnderstood(c.scope, c.span, "an earlier cd leaves its folder in doubt; write cd FOLDER && …")
	}
	c.code.digest = p.pinProgram(name, c.program)
	// env would take a path with = in it for an assignment.
	if c.program.path != "" && !c.guessed && !strings.Contains(c.program.spelled, "=") {
		c.src.edits = append(c.src.edits, edit{span: c.words[0].span, path: c.program.spelled})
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

// systemFile reports whether a path belongs to the operating system, so that its stamp is enough to pin it.
func systemFile(file string) bool {
	return slices.Contains([]string{"/usr/bin", "/bin", "/usr/sbin", "/sbin"}, parent(file))
}

// pinProgram records an executable, or that there is none. For a script it returns the content's digest.
func (p *plan) pinProgram(name string, found program) string {
	pin := Pin{Kind: PinProgram, Name: name, Path: found.path, Real: found.real, Stamp: found.stamp}
	var script Script
	if found.path != "" && !systemFile(found.real) {
		if script = p.script(found.real); script.Digest != "" {
			pin.Stamp, pin.Digest = Stamp{}, script.Digest
		}
	}
	p.pins = append(p.pins, pin)
	if script.Interpreter != "" {
		runner := p.find(script.Interpreter, p.machine.Path, path.Dir(found.path))
		p.pins = append(p.pins, Pin{Kind: PinProgram, Name: script.Interpreter, Path: runner.path, Real: runner.real, Stamp: runner.stamp})
	}
	return script.Digest
}

// script reads a file once, however often the command names it.
func (p *plan) script(file string) Script {
	script, seen := p.scripts[file]
	if seen {
		return script
	}
	script, err := p.host.Script(file)
	if err != nil {
		p.fail(file, err)
	}
	if p.scripts == nil {
		p.scripts = map[string]Script{}
	}
	p.scripts[file] = script
	return script
}
