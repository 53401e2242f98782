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
		c.Code.loosen(programs.Unclear, "the command itself writes the program")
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
				c.Code.loosen(programs.Unclear, "it is given several files of code")
			}
		}
		return
	}
	packaged, skip, settled := programs.ReadRuntimeCommand(name, Texts(args))
	if settled {
		c.Code.loosen(packaged.Form, packaged.Why)
		return
	}
	args = args[skip:]
	how, script := in.Read(Texts(args), func(i int) bool { return couldBeFlag(args[i]) })
	if script >= 0 {
		r.pinScript(c, args[script])
	}
	c.Code.loosen(how, how.Why())
}

// loosen records why the code is not pinned, if there is a reason.
func (c *Code) loosen(how programs.Form, why string) {
	if why != "" {
		c.Form, c.Loose = how, why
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
		c.Code.loosen(programs.Unclear, "which file it runs is only known once the shell gets there")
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
		c.Code.loosen(programs.Unclear, "the command itself writes the script")
	case pin.Digest == "":
		c.Code.loosen(programs.Unclear, "its script is not a local file that can be read")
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
	packaged := programs.ReadPackaged(name, Texts(args), func(i int) bool { return args[i].Literal() })
	if packaged.Args == nil {
		c.Code.loosen(packaged.Form, packaged.Why)
		return "", nil
	}
	inner := args[packaged.Args[0]].Text
	c.Code.Installed = packaged.Node && r.pinPackageBin(c, inner)
	if programs.InterpreterNamed(pathname.Base(inner)) == nil && !c.Code.Installed {
		c.Code.loosen(programs.ByName, "it runs a package that is not one local file")
		return "", nil
	}
	var rest []Word
	for _, i := range packaged.Args[1:] {
		rest = append(rest, args[i])
	}
	return pathname.Base(inner), rest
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
