package programs

import (
	"path"
	"strings"
)

// maxStarted bounds a chain such as uv run python -m pip.
const maxStarted = 4

// Describe says what a call puts at stake. It sees through programs that start the tools of a package, as npx and
// python -m do. What a wrapper, a shell or find starts is a call of its own, which the caller describes too.
func Describe(given Call) Effect { return describe(given, 0) }

func describe(given Call, depth int) Effect {
	c := parse(given)
	if expanded := gitAlias(c); expanded != nil && depth == 0 {
		return describe(Call{Name: given.Name, Args: expanded}, depth+1).unplaced()
	}
	effect := c.effect(c.decide())
	start, found := c.started()
	if !found || depth == maxStarted {
		return effect
	}
	inner := c.describeStarted(start, depth+1)
	if inner.Risk == NoRisk || effect.Risk != NoRisk && inner.Local && effect.UnlessInstalled == "" {
		effect.Paths, effect.NeedsHost = append(effect.Paths, inner.Paths...), effect.NeedsHost || inner.NeedsHost
		return effect
	}
	return inner
}

// Started returns the program, or the shell text, that a call has another program run, and the argument that holds it.
// The text is empty if there is none.
func Started(given Call) (arg int, text string) {
	start, found := parse(given).started()
	if !found {
		return -1, ""
	}
	return start.index, start.text
}

// started returns the word that names another program for the call to run. Many programs that the table lacks run
// what follows "--", as dotenv and aws-vault do.
func (c *call) started() (word, bool) {
	if c.program.starts != nil {
		return c.program.starts(c)
	}
	if c.program != &unlisted {
		return word{}, false
	}
	return afterDashes(c)
}

func (c *call) describeStarted(start word, depth int) Effect {
	// A command in one argument is read as plain words, which is enough to catch a mistake.
	if words := strings.Fields(start.text); len(words) > 1 {
		return describe(Call{Name: path.Base(words[0]), Args: words[1:]}, depth).unplaced()
	}
	inner := describe(Call{Name: path.Base(withoutVersion(start.text)), Args: c.Args[start.index+1:], Input: c.Input}, depth)
	for i := range inner.Paths {
		if inner.Paths[i].Arg >= 0 {
			inner.Paths[i].Arg += start.index + 1
		}
	}
	return inner
}

// unplaced marks the paths as belonging to no argument.
func (e Effect) unplaced() Effect {
	for i := range e.Paths {
		e.Paths[i].Arg = -1
	}
	return e
}

// decide returns the first rule that matches, or nil.
func (c *call) decide() *rule {
	for i := range c.program.rules {
		if r := &c.program.rules[i]; r.matches(c) && !c.asksForHelp() {
			return r
		}
	}
	c.takeSubcommand("")
	return nil
}

// asksForHelp reports whether the call has nothing but a subcommand and a request for help, or for the version.
func (c *call) asksForHelp() bool {
	if len(c.Args) == 1 && c.Args[0] == "--version" {
		return true
	}
	return c.has("--help") && (len(c.sub) > 0 && len(c.operands) == 0 || len(c.Args) == 1)
}

// effect applies a rule, which may be nil.
func (c *call) effect(r *rule) Effect {
	effect := Effect{NeedsHost: c.program.needsHost && !c.asksForHelp()}
	if r != nil {
		effect.Risk = r.risk
		effect.Irreversible = r.traits&irreversible != 0
		effect.NeedsHost = effect.NeedsHost || r.traits&needsHost != 0
		effect.Local = r.traits&local != 0
		if r.traits&unlessInstalled != 0 {
			effect.UnlessInstalled = c.operand(0)
		}
		if r.risk != NoRisk {
			effect.Says = r.sentence(c) + c.fill(c.program.where)
		}
		if r.paths != nil {
			r.paths(c)
		}
	}
	if c.program.paths != nil {
		c.takeSubcommand("")
		c.program.paths(c)
	}
	effect.Paths = c.paths
	return effect
}
