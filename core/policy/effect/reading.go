package effect

import (
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/shell"
)

// maxSearches bounds the calls in one command for which folders are walked or a repository is read.
const maxSearches = 32

// shellReads names the builtins that the preset passes.
func shellReads(name string) bool {
	return name == "cd" || name == "pwd" || name == "echo" || name == "true"
}

// InPreset reports whether the preset has a view on a call's program.
func InPreset(c *shell.Call) bool { return shellReads(c.Program.Name) || preset.Knows(c.Program.Name) }

// Helper finds the grep that egrep and fgrep, which are scripts, look up on PATH. For any other call it is nil.
func (e *Command) Helper(c *shell.Call) *lookup.Program {
	if c.Program.Name != "egrep" && c.Program.Name != "fgrep" {
		return nil
	}
	return e.Files.Find(c.Search("grep"))
}

// OnlyReads refuses a call that may do more than read inside the project.
func (e *Command) OnlyReads(c *shell.Call) *preset.Refusal {
	refusal, known := e.readings[c]
	if !known {
		refusal = e.confine(c)
		e.readings[c] = refusal
	}
	return refusal
}

func (e *Command) confine(c *shell.Call) *preset.Refusal {
	name := c.Program.Name
	args := make([]preset.Arg, len(c.Args()))
	for i, w := range c.Args() {
		switch {
		case w.Literal():
			args[i].Text = w.Text
		case name == "echo" && w.Expands == shell.Variable && !strings.ContainsAny(strings.ReplaceAll(w.Text, "$?", ""), "$`"):
			// An exit status is no secret.
		case w.Expands&^(shell.Globbed|shell.Homed) != 0, w.Expands&shell.Globbed != 0 && shellReads(name),
			w.Expands&shell.Homed != 0 && strings.ContainsAny(e.Files.Machine.Home, " \t\n*?["):
			return &preset.Refusal{Arg: i, Reason: "this argument is only known once the shell has expanded it"}
		case w.Expands == shell.Homed:
			args[i].Text = pathname.Unescape(w.Pattern)
		default:
			args[i] = preset.Arg{Text: w.Pattern, Glob: true}
		}
	}
	if name == "cd" {
		return e.confineCd(c)
	}
	if shellReads(name) {
		return nil
	}
	use, refusal := preset.Check(name, args)
	if refusal != nil || use.Empty() {
		return refusal
	}
	if why := e.unsettled(c, use); why != "" {
		return &preset.Refusal{Arg: -1, Reason: why}
	}
	// Most calls keep below the working folder, which saves looking for its repository.
	if !use.Searches() && e.confineTo(e.readingRoot(""), c, args) == nil {
		return nil
	}
	return e.confineTo(e.readingRoot(e.Project()), c, args)
}

func (e *Command) confineTo(root string, c *shell.Call, args []preset.Arg) *preset.Refusal {
	reading := exchange.Reading{Root: root, Program: c.Program.Name}
	for _, arg := range args {
		reading.Args = append(reading.Args, exchange.Arg(arg))
	}
	for _, d := range c.At.Dirs {
		reading.Dir = d.Real
		refusal, err := e.Files.Confine(reading)
		if err != nil {
			return &preset.Refusal{Arg: -1, Reason: "what it reads could not be checked: " + err.Error()}
		}
		if refusal != nil {
			return (*preset.Refusal)(refusal)
		}
	}
	return nil
}

// unsettled says why the files as they are now do not tell what a call will read, or returns "".
func (e *Command) unsettled(c *shell.Call, use preset.Use) string {
	if c.At.Lost {
		return "an earlier cd leaves its folder in doubt"
	}
	if !use.Searches() {
		return ""
	}
	e.searches++
	if e.searches > maxSearches {
		return "the command has too many searches to check; split it up"
	}
	for _, earlier := range e.Calls[:slices.Index(e.Calls, c)] {
		if slices.ContainsFunc(earlier.Redirects, func(r shell.Redirect) bool { return r.Flow == shell.ToFile && r.Target.Text != "/dev/null" }) {
			return "a file written earlier in the command could change what it reads"
		}
	}
	return ""
}

func (e *Command) confineCd(c *shell.Call) *preset.Refusal {
	switch to := c.Enters; {
	case to == nil || !to.Inside(e.readingRoot(e.Project())):
		return &preset.Refusal{Arg: 0, Reason: "it may lead outside the project"}
	case slices.ContainsFunc(to.Dirs, func(d shell.Dir) bool { return preset.Credential(path.Join(d.Real, "any.file")) }):
		return &preset.Refusal{Arg: 0, Reason: "the folder may hold credentials"}
	}
	return nil
}

// readingRoot is the folder that the preset confines reading to; it is empty if there is none.
func (e *Command) readingRoot(repository string) string {
	home := e.Files.Machine.Home
	if path.IsAbs(home) {
		home, _ = e.Files.Resolve("/", home)
	}
	return preset.Root(repository, e.Start.Real, home)
}
