package policy

import (
	"path"
	"slices"
	"strings"

	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/preset"
)

const (
	// maxSearches bounds the calls in one command for which folders are walked or a repository is read.
	maxSearches     = 32
	maxPresetReason = 300
)

// Confine implements Host.
func (o OS) Confine(r Reading) (*exchange.Refusal, error) {
	site := preset.Site{Root: r.Root, Dir: r.Dir, Protected: o.Machine.Protected, Getenv: o.getenv}
	if site.Getenv == nil {
		site.Getenv = func(string) string { return "" }
	}
	args := make([]preset.Arg, len(r.Args))
	for i, arg := range r.Args {
		args[i] = preset.Arg(arg)
	}
	use, refusal := preset.Check(r.Program, args)
	if refusal == nil {
		refusal = preset.Confine(preset.OS{}, site, use)
	}
	return (*exchange.Refusal)(refusal), nil
}

func (r *recorder) Confine(reading Reading) (*exchange.Refusal, error) {
	return record(r, r.facts.Readings, reading.Key(),
		func(string) (*exchange.Refusal, error) { return r.host.Confine(reading) },
		func(refusal *exchange.Refusal) int {
			if refusal == nil {
				return 10
			}
			return len(refusal.Reason) + 30
		})
}

// shellReads names the builtins that the preset passes.
func shellReads(name string) bool {
	return name == "cd" || name == "pwd" || name == "echo" || name == "true"
}

// presetCovers reports whether the preset is on and has a view on a call.
func (j *judgement) presetCovers(c *call) bool {
	return j.rules.exec.Preset == PresetCoding && (shellReads(c.program.name) || preset.Knows(c.program.name))
}

// presetAllows reports whether the preset is on and passes a call.
func (j *judgement) presetAllows(c *call) bool {
	return j.presetCovers(c) && j.presetDistrusts(c) == nil && j.onlyReads(c) == nil
}

// presetMiss says why the preset does not pass a call that it covers.
func (j *judgement) presetMiss(c *call) *miss {
	if prog := j.presetDistrusts(c); prog != nil {
		return c.missAt(c.words[0].span, j.untrusted(&call{scope: c.scope, words: c.words, program: *prog}))
	}
	r, span := j.onlyReads(c), c.span
	if r.Arg >= 0 && r.Arg < len(c.args()) {
		span = c.args()[r.Arg].span
	}
	// The reason repeats names from the command and from the folder.
	why := mask.Secrets(r.Reason[:min(len(r.Reason), maskedAhead)])
	if len(why) > maxPresetReason {
		why = strings.ToValidUTF8(why[:maxPresetReason], "") + "…"
	}
	return c.missAt(span, why+" (tools.exec.preset)")
}

// presetDistrusts returns a program that the call starts from outside the trusted folders.
func (j *judgement) presetDistrusts(c *call) *program {
	if !c.program.builtin && !j.rules.trusts(c.program, j.machine.Home) {
		return &c.program
	}
	if helper, ok := j.helper(c); ok && !j.rules.trusts(helper, j.machine.Home) {
		return new(helper)
	}
	return nil
}

// helper finds the grep that egrep and fgrep, which are scripts, look up on PATH.
func (p *plan) helper(c *call) (program, bool) {
	if c.program.name != "egrep" && c.program.name != "fgrep" {
		return program{}, false
	}
	return p.find(c.lookup("grep")), true
}

// surveyReadings asks the host all that the preset would.
func (p *plan) surveyReadings() {
	for _, c := range p.calls {
		if c.role == runs && !c.guessed && (shellReads(c.program.name) || preset.Knows(c.program.name)) {
			p.helper(c)
			p.onlyReads(c)
		}
	}
}

// onlyReads refuses a call that may do more than read inside the project.
func (p *plan) onlyReads(c *call) *preset.Refusal {
	if !c.confined {
		c.confined, c.unconfined = true, p.confine(c)
	}
	return c.unconfined
}

func (p *plan) confine(c *call) *preset.Refusal {
	name := c.program.name
	args := make([]preset.Arg, len(c.args()))
	for i, w := range c.args() {
		switch {
		case w.literal():
			args[i].Text = w.text
		case name == "echo" && w.expands == variable && !strings.ContainsAny(strings.ReplaceAll(w.text, "$?", ""), "$`"):
			// An exit status is no secret.
		case w.expands&^(globbed|homed) != 0, w.expands&globbed != 0 && shellReads(name),
			w.expands&homed != 0 && strings.ContainsAny(p.machine.Home, " \t\n*?["):
			return &preset.Refusal{Arg: i, Reason: "this argument is only known once the shell has expanded it"}
		case w.expands == homed:
			args[i].Text = pathname.Unescape(w.pattern)
		default:
			args[i] = preset.Arg{Text: w.pattern, Glob: true}
		}
	}
	if name == "cd" {
		return p.confineCd(c)
	} else if shellReads(name) {
		return nil
	}
	use, refusal := preset.Check(name, args)
	if refusal != nil || use.Empty() {
		return refusal
	}
	if why := p.unsettled(c, use); why != "" {
		return &preset.Refusal{Arg: -1, Reason: why}
	}
	// Most calls keep below the working folder, which saves looking for its repository.
	if !use.Searches() && p.confineTo(p.readingRoot(""), c, args) == nil {
		return nil
	}
	return p.confineTo(p.readingRoot(p.projectRoot()), c, args)
}

func (p *plan) confineTo(root string, c *call, args []preset.Arg) *preset.Refusal {
	reading := Reading{Root: root, Program: c.program.name}
	for _, arg := range args {
		reading.Args = append(reading.Args, exchange.Arg(arg))
	}
	for _, d := range c.at.dirs {
		reading.Dir = d.real
		refusal, err := p.host.Confine(reading)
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
func (p *plan) unsettled(c *call, use preset.Use) string {
	if c.at.lost {
		return "an earlier cd leaves its folder in doubt"
	}
	if !use.Searches() {
		return ""
	}
	if p.searches++; p.searches > maxSearches {
		return "the command has too many searches to check; split it up"
	}
	for _, earlier := range p.calls[:slices.Index(p.calls, c)] {
		if slices.ContainsFunc(earlier.redirects, func(r redirect) bool { return r.flow == toFile && r.target.text != "/dev/null" }) {
			return "a file written earlier in the command could change what it reads"
		}
	}
	return ""
}

func (p *plan) confineCd(c *call) *preset.Refusal {
	pins := p.pins
	to, _ := p.cd(c)
	p.pins = pins
	switch {
	case !to.inside(p.readingRoot(p.projectRoot())):
		return &preset.Refusal{Arg: 0, Reason: "it may lead outside the project"}
	case slices.ContainsFunc(to.dirs, func(d dir) bool { return preset.Credential(path.Join(d.real, "any.file")) }):
		return &preset.Refusal{Arg: 0, Reason: "the folder may hold credentials"}
	}
	return nil
}

// readingRoot is the folder that the preset confines reading to; it is empty if there is none.
func (p *plan) readingRoot(repository string) string {
	home := p.machine.Home
	if path.IsAbs(home) {
		home, _ = p.resolve("/", home)
	}
	return preset.Root(repository, p.start.real, home)
}
