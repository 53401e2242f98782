package shell

import (
	"strings"

	"approvalbot/core/policy/argv"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
)

// launch adds a call and whatever it starts. It returns where the shell is after success and after failure.
func (r *reader) launch(c *Call, byShell bool) (ok, failed Place) {
	r.add(c)
	first := c.Words[0]
	name, known := first.Value()
	if !known {
		c.Program = &lookup.Program{Name: pathname.Base(name)}
		r.note(Gap{Kind: Unnamed})
		r.notUnderstood(c.Scope, first.Span, "the program's name is only known once the shell has expanded it")
		return c.At, c.At
	}
	kind := programs.NotBuiltin
	if byShell {
		kind = programs.BuiltinKind(name)
	}
	switch {
	case kind == programs.HarmlessBuiltin && name == "cd":
		c.Program, c.Builtin = &lookup.Program{Name: name}, true
		ok, failed = r.cd(c)
		c.Enters = new(ok)
		return ok, failed
	case kind == programs.HarmlessBuiltin:
		// It is looked for so that a pattern on its path matches.
		c.Program, c.Builtin = r.files.Find(c.Search(name)), true
		return c.At, c.At
	case kind == programs.StatefulBuiltin:
		c.Program = &lookup.Program{Name: name}
		return r.statefulBuiltin(c), c.At
	case kind == programs.TwinBuiltin:
		if i := assigningArg(c.Words); i >= 0 {
			r.notUnderstood(c.Scope, c.Words[i].Span, "with this argument the shell's own "+name+" can set a variable or run code")
		}
	}
	r.locate(c, name)
	if !r.unwrap(c) {
		r.pinCode(c)
		if c.Code.digest != "" {
			c.Code.digest += r.history()
		}
		r.guessCarried(c)
	}
	r.ran = true
	return c.At, c.At
}

// locate finds and pins a call's executable.
func (r *reader) locate(c *Call, name string) {
	q := c.Search(name)
	c.Program = r.files.Find(q)
	doubt := c.At.Lost
	for _, d := range c.At.Dirs[1:] {
		elsewhere := lookup.Search{Name: name, Path: c.search, Dir: d.Real}
		if other := r.files.Find(elsewhere); other.Path != c.Program.Path {
			doubt = true
			r.pinProgram(elsewhere, other)
		}
	}
	if doubt {
		r.notUnderstood(c.Scope, c.Span, "an earlier cd leaves its folder in doubt; write cd FOLDER && …")
	}
	c.Code.digest = r.pinProgram(q, c.Program)
	// env would take a path with = in it for an assignment.
	c.replaceable = c.Program.Path != "" && !c.Guessed && !strings.Contains(c.Program.Spelled, "=")
}

// assigningArg returns the index of a word with which test or printf would evaluate a variable's name, or -1.
func assigningArg(words []Word) int {
	numeric := false
	for i, w := range words {
		switch {
		case i == 0:
		case !w.Literal():
			return i
		case words[0].Text != "printf":
			if w.Text == "-v" || w.Text == "-R" || w.Text == "-t" {
				return i
			}
		case i == 1 && strings.HasPrefix(w.Text, "-"):
			return i
		case i == 1:
			numeric = !onlyStrings(w.Text)
		case numeric && !argv.Digits(strings.Replace(strings.TrimPrefix(w.Text, "-"), ".", "", 1)):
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
		rest = strings.TrimLeft(rest, "-.0123456789")
		if rest == "" || !strings.ContainsAny(rest[:1], "sb%") {
			return false
		}
		format = rest[1:]
	}
}

func (r *reader) statefulBuiltin(c *Call) Place {
	name, args := c.Program.Name, c.Args()
	r.notUnderstood(c.Scope, c.Words[0].Span, "this shell builtin can change what runs")
	switch {
	case name == "pushd" && len(args) == 1:
		ok, failed := r.cd(c)
		return ok.or(failed)
	case name == "pushd" || name == "popd" || name == "chdir":
		return Place{Dirs: c.At.Dirs, Lost: true}
	case len(args) == 0:
	case name == "eval":
		r.guessText(c, Joined(args), c.Span, false)
	case name == "trap":
		r.guessText(c, args[0].Text, args[0].Span, false)
	case name == "source" || name == ".":
		r.pinScript(c, args[0])
	default:
		r.guessCarried(c)
	}
	return c.At
}
