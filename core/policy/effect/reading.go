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
		refusal = e.confine(c, c.Program.Name, c.Args())
		e.readings[c] = refusal
	}
	return refusal
}

// OnlyReadsInput is OnlyReads for a call's input redirection, which reads what cat would.
func (e *Command) OnlyReadsInput(c *shell.Call, r shell.Redirect) *preset.Refusal {
	if _, known := r.Target.Value(); !known {
		return &preset.Refusal{Reason: "the file is only known once the shell has expanded it"}
	}
	target := r.Target
	if target.Literal() && !path.IsAbs(target.Text) {
		target.Text = "./" + target.Text // here a dash is neither a flag nor standard input
	}
	return e.confine(c, "cat", []shell.Word{target})
}

func (e *Command) confine(c *shell.Call, name string, words []shell.Word) *preset.Refusal {
	args := make([]preset.Arg, len(words))
	for i, w := range words {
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
	reading := exchange.Reading{Root: e.readingRoot(e.Project.Top, e.Start.Real), Program: name, Args: args}
	refusal = e.confineTo(reading, c)
	if refusal == nil || reading.Root == "" {
		return refusal
	}
	reading.Root = e.otherRoot(c, use)
	if reading.Root != "" && e.confineTo(reading, c) == nil {
		return nil
	}
	return refusal
}

// otherRoot returns the other worktree of the project, or the agent's own folder, in which a call first reads. It is "" for any other place.
func (e *Command) otherRoot(c *shell.Call, use preset.Use) string {
	first := "."
	if i := slices.IndexFunc(use.Reads, func(r preset.Read) bool { return r.Access != preset.Nothing }); i >= 0 {
		first = use.Reads[i].Path
	}
	name, _ := e.Files.Resolve(c.At.Dirs[0].Real, first)
	if top := e.checkoutOf(name); top != "" {
		if top == e.Project.Top {
			return ""
		}
		return top
	}
	return e.Files.AgentFolder(name, false)
}

func (e *Command) confineTo(reading exchange.Reading, c *shell.Call) *preset.Refusal {
	for _, d := range c.At.Dirs {
		reading.Dir = d.Real
		refusal, err := e.Files.Confine(reading)
		if err != nil {
			return &preset.Refusal{Arg: -1, Reason: "what it reads could not be checked: " + err.Error()}
		}
		if refusal != nil {
			return refusal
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
	case to == nil || to.Lost || slices.ContainsFunc(to.Dirs, func(d shell.Dir) bool { return !e.inProject(d.Real) }):
		return &preset.Refusal{Arg: 0, Reason: "it may lead outside the project"}
	case slices.ContainsFunc(to.Dirs, func(d shell.Dir) bool { return preset.Credential(path.Join(d.Real, "any.file")) }):
		return &preset.Refusal{Arg: 0, Reason: "the folder may hold credentials"}
	}
	return nil
}
