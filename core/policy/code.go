package policy

import (
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/preset"
)

// code is what a call runs besides its executable.
type code struct {
	form form
	// inTool is set when a program that is no runtime, such as sed or find, has code in its arguments.
	inTool bool
	// loose says why the code is not pinned.
	loose string
	// script is the name of the pinned script, and digest covers it and any script that is the executable.
	script, digest string
}

func (c code) inline() bool { return c.form == inArgs || c.form == fromInput }

// pinCode works out which code a call runs, and pins it if that is one local file.
func (p *plan) pinCode(c *call) {
	name, args := c.program.name, c.args()
	if c.code.digest != "" && strings.Contains(c.words[0].text, "/") {
		c.code.script = c.words[0].text
	}
	if p.written[c.program.real] {
		c.code.form, c.code.loose = unclear, "the command itself writes the program"
	}
	if isMultiplexer(name) && len(args) > 0 {
		name, args = args[0].text, args[1:]
	}
	if actual := baseName(c.program.real); actual != name && interpreterNamed(name) == nil && !isPackageManager(name) &&
		(interpreterNamed(actual) != nil || isAwk(actual) || isSed(actual)) {
		name = actual // a link under another name
	}
	if isPackageManager(name) {
		if name, args = p.throughPackageManager(c, name, args); name == "" {
			return
		}
	}
	in := interpreterNamed(name)
	if in == nil {
		c.code.inTool = toolRunsCode(name, args)
		if i := slices.IndexFunc(args, func(w word) bool { return w.text == "-f" }); i >= 0 && i+1 < len(args) && (isAwk(name) || isSed(name)) {
			p.pinScript(c, args[i+1])
			if slices.ContainsFunc(args[i+2:], func(w word) bool { return w.text == "-f" }) {
				c.code.form, c.code.loose = unclear, "it is given several files of code"
			}
		}
		return
	}
	if (name == "deno" || name == "bun") && len(args) > 0 {
		switch sub := args[0].text; {
		case sub == "eval" || sub == "repl" || sub == "exec":
			c.code.form, c.code.loose = inArgs, "its code is given inline"
			return
		case sub == "run":
			args = args[1:]
		case managesPackages(sub):
			return
		case sub == "test" || sub == "task" || sub == "x":
			c.code.form, c.code.loose = byName, "it runs a package's scripts"
			return
		}
	}
	how, script := in.read(args)
	if script != nil {
		p.pinScript(c, *script)
	}
	switch how {
	case byName:
		c.code.form, c.code.loose = how, "it finds its code by a module's name"
	case unclear:
		c.code.form, c.code.loose = how, "its flags may load more code than one file"
	case inArgs:
		c.code.form, c.code.loose = how, "its code is given inline"
	case fromInput:
		c.code.form, c.code.loose = how, "it reads its code from standard input"
	}
}

// pinScript pins the file that a word names.
func (p *plan) pinScript(c *call, w word) {
	name, known := pathOf(w)
	from, sure := c.at.only()
	if !known || !sure && !strings.HasPrefix(name, "/") {
		c.code.form, c.code.loose = unclear, "which file it runs is only known once the shell gets there"
		return
	}
	file, info := p.resolve(from, name)
	pin := Pin{Kind: PinScript, Name: name}
	if info.Kind == pathname.Regular {
		pin.Path, pin.Digest = file, p.script(file).Digest
	}
	p.pin(lookup{name: name, dir: from}, pin)
	switch {
	case p.written[file]:
		c.code.form, c.code.loose = unclear, "the command itself writes the script"
	case pin.Digest == "":
		c.code.form, c.code.loose = unclear, "its script is not a local file that can be read"
	default:
		c.code.form, c.code.script = max(c.code.form, oneFile), name
		c.code.digest += pin.Digest
	}
}

// history is a digest of the calls before the last that could rewrite a script. It is part of what an
// exact grant pins, or the grant for a script would cover cp evil.py script.py && python script.py.
func (p *plan) history() string {
	for ; p.folded < len(p.calls)-1; p.folded++ {
		c := p.calls[p.folded]
		if c.role != runs || c.program.builtin {
			continue
		}
		args := make([]preset.Arg, len(c.args()))
		for i, w := range c.args() {
			args[i].Text = w.text
		}
		if _, refusal := preset.Check(c.program.name, args); refusal != nil || firstExpanding(c.args()) >= 0 {
			var d digest
			d.Add(p.past)
			d.Add(texts(c.words)...)
			p.past = d.Sum()
		}
	}
	return p.past
}

func isPackageManager(name string) bool {
	switch name {
	case "npm", "npx", "pnpm", "pnpx", "yarn", "bunx", "uv", "uvx", "poetry", "pipenv", "bundle":
		return true
	}
	return false
}

// managesPackages reports whether a subcommand is the manager's own work, and no script of the project.
func managesPackages(sub string) bool {
	switch sub {
	case "install", "i", "ci", "add", "remove", "rm", "uninstall", "update", "up", "upgrade", "publish", "pack", "list", "ls",
		"why", "outdated", "audit", "info", "view", "init", "link", "unlink", "config", "cache", "store", "prune", "dedupe",
		"login", "logout", "whoami", "version", "help", "fmt", "lint":
		return true
	}
	return false
}

// throughPackageManager returns the program that npx and the like start, or "" if there is none to follow.
func (p *plan) throughPackageManager(c *call, name string, args []word) (string, []word) {
	loose := func(how form, why string) (string, []word) {
		c.code.form, c.code.loose = how, why
		return "", nil
	}
	javascript := !slices.Contains([]string{"uv", "uvx", "poetry", "pipenv", "bundle"}, name)
	if !strings.HasSuffix(name, "x") {
		sub := slices.IndexFunc(args, func(w word) bool {
			return slices.Contains([]string{"exec", "x", "dlx", "node", "run", "run-script", "rum", "urn", "test", "t", "tst", "start", "stop", "restart"}, w.text) ||
				!w.literal() || managesPackages(w.text) && w.text != "lint" && w.text != "fmt"
		})
		switch {
		case sub < 0 && (name == "pnpm" || name == "yarn") && slices.ContainsFunc(args, func(w word) bool { return !strings.HasPrefix(w.text, "-") }):
			return loose(byName, "it runs a package script")
		case sub < 0 || managesPackages(args[sub].text):
			return "", nil
		case javascript && args[sub].text == "node":
			// pnpm node: the subcommand is the program.
		case !javascript || slices.Contains([]string{"exec", "x", "dlx"}, args[sub].text):
			args = slices.Concat(args[:sub], args[sub+1:])
		default:
			return loose(byName, "it runs a package script")
		}
	}
	for len(args) > 0 && slices.Contains([]string{"--", "-y", "--yes", "--no", "--no-install", "-q", "--quiet", "--silent"}, args[0].text) {
		args = args[1:]
	}
	switch {
	case len(args) == 1 && (args[0].text == "--version" || args[0].text == "--help"):
		return "", nil
	case len(args) == 0:
		return loose(fromInput, "it opens a shell")
	case !args[0].literal() || strings.HasPrefix(args[0].text, "-"):
		if slices.ContainsFunc(args, func(w word) bool {
			return strings.HasPrefix(w.text, "--call") || w.text == "--shell-mode" || node.looksInline(w) || python.looksInline(w)
		}) {
			return loose(inArgs, "its code is given inline")
		}
		return loose(unclear, "its flags choose which code runs")
	}
	inner := args[0].text
	local := javascript && p.pinPackageBin(c, inner)
	if interpreterNamed(baseName(inner)) == nil && !local {
		return loose(byName, "it runs a package that is not one local file")
	}
	if rest := args[1:]; len(rest) > 0 && rest[0].text == "--" {
		return baseName(inner), rest[1:]
	}
	return baseName(inner), args[1:]
}

// pinPackageBin pins what npx would start for a name, and reports whether the project has it installed.
func (p *plan) pinPackageBin(c *call, name string) bool {
	from, sure := c.at.only()
	for up := from; sure; up = parent(up) {
		q := lookup{name, "node_modules/.bin", up}
		if found := p.find(q); found.path != "" {
			c.code.digest += p.pinProgram(q, found)
			return true
		}
		if up == "/" {
			break
		}
	}
	p.pinProgram(c.lookup(name), p.find(c.lookup(name)))
	return false
}
