package shell

import (
	"slices"
	"strings"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/programs"
)

// Code is what a call runs besides its executable.
type Code struct {
	Form programs.Form
	// InTool is set when a program that is no runtime, such as sed or find, has code in its arguments.
	InTool bool
	// Loose says why the code is not pinned.
	Loose string
	// Script is the name of the pinned script.
	Script string
	// Installed means that npx or the like starts a program which the project already has.
	Installed bool
	// digest covers that script, any script that is the executable, and the calls that could have rewritten them.
	digest string
}

// Inline reports whether the code is in the arguments or comes from standard input.
func (c Code) Inline() bool { return c.Form == programs.InArgs || c.Form == programs.FromInput }

// pinCode works out which code a call runs, and pins it if that is one local file.
func (r *reader) pinCode(c *Call) {
	name, args := c.Program.Name, c.Args()
	if c.Code.digest != "" && strings.Contains(c.Words[0].Text, "/") {
		c.Code.Script = c.Words[0].Text
	}
	if r.written[c.Program.Real] {
		c.Code.Form, c.Code.Loose = programs.Unclear, "the command itself writes the program"
	}
	if programs.IsMultiplexer(name) && len(args) > 0 {
		name, args = args[0].Text, args[1:]
	}
	if actual := pathname.Base(c.Program.Real); actual != name && programs.InterpreterNamed(name) == nil && !programs.IsPackageManager(name) &&
		(programs.InterpreterNamed(actual) != nil || programs.IsAwk(actual) || programs.IsSed(actual)) {
		name = actual // a link under another name
	}
	if programs.IsPackageManager(name) {
		name, args = r.throughPackageManager(c, name, args)
		if name == "" {
			return
		}
	}
	in := programs.InterpreterNamed(name)
	if in == nil {
		anyCouldBeFlag := slices.ContainsFunc(args, func(w Word) bool { return w.Expands&(Variable|Braced) != 0 })
		c.Code.InTool = programs.ToolRunsCode(name, Texts(args), anyCouldBeFlag)
		if i := slices.IndexFunc(args, func(w Word) bool { return w.Text == "-f" }); i >= 0 && i+1 < len(args) && (programs.IsAwk(name) || programs.IsSed(name)) {
			r.pinScript(c, args[i+1])
			if slices.ContainsFunc(args[i+2:], func(w Word) bool { return w.Text == "-f" }) {
				c.Code.Form, c.Code.Loose = programs.Unclear, "it is given several files of code"
			}
		}
		return
	}
	if (name == "deno" || name == "bun") && len(args) > 0 {
		switch sub := args[0].Text; {
		case sub == "eval" || sub == "repl" || sub == "exec":
			c.Code.Form, c.Code.Loose = programs.InArgs, "its code is given inline"
			return
		case sub == "run":
			args = args[1:]
		case programs.ManagesPackages(sub):
			return
		case sub == "test" || sub == "task" || sub == "x":
			c.Code.Form, c.Code.Loose = programs.ByName, "it runs a package's scripts"
			return
		}
	}
	how, script := in.Read(Texts(args), func(i int) bool { return couldBeFlag(args[i]) })
	if script >= 0 {
		r.pinScript(c, args[script])
	}
	switch how {
	case programs.ByName:
		c.Code.Form, c.Code.Loose = how, "it finds its code by a module's name"
	case programs.Unclear:
		c.Code.Form, c.Code.Loose = how, "its flags may load more code than one file"
	case programs.InArgs:
		c.Code.Form, c.Code.Loose = how, "its code is given inline"
	case programs.FromInput:
		c.Code.Form, c.Code.Loose = how, "it reads its code from standard input"
	}
}

// couldBeFlag reports whether the shell may expand a word to any flag.
func couldBeFlag(w Word) bool {
	return w.Expands&^Homed != 0 && (w.Pattern == "" || strings.ContainsAny(w.Pattern[:1], "-*?[{"))
}

// pinScript pins the file that a word names.
func (r *reader) pinScript(c *Call, w Word) {
	name, known := w.Value()
	from, sure := c.At.Only()
	if !known || !sure && !strings.HasPrefix(name, "/") {
		c.Code.Form, c.Code.Loose = programs.Unclear, "which file it runs is only known once the shell gets there"
		return
	}
	file, info := r.files.Resolve(from, name)
	pin := exchange.Pin{Kind: exchange.PinScript, Name: name}
	if info.Kind == pathname.Regular {
		pin.Path, pin.Digest = file, r.files.Script(file).Digest
	}
	r.pin(lookup.Search{Name: name, Dir: from}, pin)
	switch {
	case r.written[file]:
		c.Code.Form, c.Code.Loose = programs.Unclear, "the command itself writes the script"
	case pin.Digest == "":
		c.Code.Form, c.Code.Loose = programs.Unclear, "its script is not a local file that can be read"
	default:
		c.Code.Form, c.Code.Script = max(c.Code.Form, programs.OneFile), name
		c.Code.digest += pin.Digest
	}
}

// history is a digest of the calls before the last that could rewrite a script. It is part of what an
// exact grant pins, or the grant for a script would cover cp evil.py script.py && python script.py.
func (r *reader) history() string {
	for ; r.folded < len(r.Calls)-1; r.folded++ {
		c := r.Calls[r.folded]
		if c.Role != Runs || c.Builtin {
			continue
		}
		args := make([]preset.Arg, len(c.Args()))
		for i, w := range c.Args() {
			args[i].Text = w.Text
		}
		if _, refusal := preset.Check(c.Program.Name, args); refusal != nil || FirstExpanding(c.Args()) >= 0 {
			var d exchange.Digest
			d.Add(r.past)
			d.Add(Texts(c.Words)...)
			r.past = d.Sum()
		}
	}
	return r.past
}

// throughPackageManager returns the program that npx and the like start, or "" if there is none to follow.
func (r *reader) throughPackageManager(c *Call, name string, args []Word) (string, []Word) {
	loose := func(how programs.Form, why string) (string, []Word) {
		c.Code.Form, c.Code.Loose = how, why
		return "", nil
	}
	javascript := !slices.Contains([]string{"uv", "uvx", "poetry", "pipenv", "bundle"}, name)
	if !strings.HasSuffix(name, "x") {
		sub := slices.IndexFunc(args, func(w Word) bool {
			return slices.Contains([]string{"exec", "x", "dlx", "node", "run", "run-script", "rum", "urn", "test", "t", "tst", "start", "stop", "restart"}, w.Text) ||
				!w.Literal() || programs.ManagesPackages(w.Text) && w.Text != "lint" && w.Text != "fmt"
		})
		switch {
		case sub < 0 && (name == "pnpm" || name == "yarn") && slices.ContainsFunc(args, func(w Word) bool { return !strings.HasPrefix(w.Text, "-") }):
			return loose(programs.ByName, "it runs a package script")
		case sub < 0 || programs.ManagesPackages(args[sub].Text):
			return "", nil
		case javascript && args[sub].Text == "node":
			// pnpm node: the subcommand is the program.
		case !javascript || slices.Contains([]string{"exec", "x", "dlx"}, args[sub].Text):
			args = slices.Concat(args[:sub], args[sub+1:])
		default:
			return loose(programs.ByName, "it runs a package script")
		}
	}
	for len(args) > 0 && slices.Contains([]string{"--", "-y", "--yes", "--no", "--no-install", "-q", "--quiet", "--silent"}, args[0].Text) {
		args = args[1:]
	}
	switch {
	case len(args) == 1 && (args[0].Text == "--version" || args[0].Text == "--help"):
		return "", nil
	case len(args) == 0:
		return loose(programs.FromInput, "it opens a shell")
	case !args[0].Literal() || strings.HasPrefix(args[0].Text, "-"):
		if slices.ContainsFunc(args, func(w Word) bool {
			return strings.HasPrefix(w.Text, "--call") || w.Text == "--shell-mode" || programs.LooksInline(w.Text)
		}) {
			return loose(programs.InArgs, "its code is given inline")
		}
		return loose(programs.Unclear, "its flags choose which code runs")
	}
	inner := args[0].Text
	c.Code.Installed = javascript && r.pinPackageBin(c, inner)
	if programs.InterpreterNamed(pathname.Base(inner)) == nil && !c.Code.Installed {
		return loose(programs.ByName, "it runs a package that is not one local file")
	}
	if rest := args[1:]; len(rest) > 0 && rest[0].Text == "--" {
		return pathname.Base(inner), rest[1:]
	}
	return pathname.Base(inner), args[1:]
}

// pinPackageBin pins what npx would start for a name, and reports whether the project has it installed.
func (r *reader) pinPackageBin(c *Call, name string) bool {
	from, sure := c.At.Only()
	for up := from; sure; up = pathname.Parent(up) {
		q := lookup.Search{Name: name, Path: "node_modules/.bin", Dir: up}
		if found := r.files.Find(q); found.Path != "" {
			c.Code.digest += r.pinProgram(q, found)
			return true
		}
		if up == "/" {
			break
		}
	}
	r.pinProgram(c.Search(name), r.files.Find(c.Search(name)))
	return false
}
