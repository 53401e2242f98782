package shell

import (
	"slices"
	"strconv"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/programs"
)

// Role is why a call is in the plan.
type Role uint8

// The roles.
const (
	Runs  Role = iota // a program or builtin to judge
	Wraps             // env, timeout, sh -c: the calls after it are what it starts
	Names             // words that start nothing, such as a loop's list
)

// Call is one program with its arguments.
type Call struct {
	Scope
	Span      approval.Span // the simple command that holds it, in Source
	Words     []Word        // the program first; for a wrapper, only its own
	Redirects []Redirect
	At        Place
	// Program is nil only for a call of the role Names.
	Program *lookup.Program
	Code    Code
	// Wrapped is the text that a shell wrapper is given.
	Wrapped *Source
	// Enters is where a cd leads.
	Enters *Place
	Role   Role
	// Builtin means that the shell runs it itself.
	Builtin bool
	// Inlined marks a cat whose output has been taken for the value of the word that holds it.
	Inlined bool
	// replaceable means that the first word can be replaced by the program's path.
	replaceable bool
}

// Scope is what a call inherits from the text and the programs around it.
type Scope struct {
	Source *Source
	// Parent is the call that starts this one, or nil if the command's own shell does.
	Parent *Call
	Env    []Assignment
	search string // PATH
	depth  int16
	Stdin  Stdin
	// Guessed marks what another program might start, as sudo or xargs do. It is never a reason to allow.
	Guessed bool
	// Unlikely marks a guess that only a rule which restricts should heed, such as the pattern in xargs grep "git push".
	Unlikely bool
	// LeavesFiles marks a call under a wrapper that creates a file, as flock does.
	LeavesFiles bool
	// Substituted marks a call whose output becomes part of a word.
	Substituted bool
}

// Stdin is where a call's standard input comes from.
type Stdin uint8

// The sources of standard input.
const (
	Inherited Stdin = iota // whatever the command as a whole is given
	Piped
	Redirected
)

// Flow is where a redirection leads.
type Flow uint8

// The flows.
const (
	ToFile   Flow = iota // > >> >| &> &>>
	ToStream             // 2>&1 >&2
	FromFile             // <
	FromText             // << <<<
	Exotic
)

// Redirect is one redirection.
type Redirect struct {
	Flow   Flow
	Target Word // for FromText, the text
	Span   approval.Span
	// Constant marks a quoted here-document or here-string, whose text is exactly that of Target.
	Constant bool
	// Truncates marks output that empties its file first.
	Truncates bool
}

// Args are the words after the program's name.
func (c *Call) Args() []Word { return c.Words[1:] }

// LiteralArgs are the arguments before the first one that the shell would expand.
func (c *Call) LiteralArgs() []string {
	args := c.Args()
	if i := FirstExpanding(args); i >= 0 {
		args = args[:i]
	}
	return Texts(args)
}

// Search is how the call would look for a program.
func (c *Call) Search(name string) lookup.Search {
	return lookup.Search{Name: name, Path: c.search, Dir: c.At.Dirs[0].Real}
}

// inner is the scope of what the call starts.
func (c *Call) inner() Scope {
	sc := c.Scope
	sc.Parent = c
	return sc
}

// Outermost returns the call, of the command's own shell, that leads to this one.
func (c *Call) Outermost() *Call {
	for c.Parent != nil {
		c = c.Parent
	}
	return c
}

// Input returns the redirection that feeds the call or a wrapper around it, or nil.
func (c *Call) Input() *Redirect {
	for ; c != nil && c.Stdin == Redirected; c = c.Parent {
		for i, r := range slices.Backward(c.Redirects) {
			if r.Flow == FromFile || r.Flow == FromText {
				return &c.Redirects[i]
			}
		}
	}
	return nil
}

// GrantName is how a grant names the call's program. It is empty if there is no such program.
func (c *Call) GrantName() string {
	if c.Builtin {
		return c.Program.Name
	}
	return c.Program.Path
}

// ExactDigest covers what an exact grant pins. It is empty if the call could be different next time.
func (c *Call) ExactDigest() string {
	dir, sure := c.At.Only()
	if !sure || c.Code.Form == programs.Unclear || c.Code.Form == programs.FromInput {
		return ""
	}
	var d exchange.Digest
	d.Add(c.GrantName(), dir, c.Code.digest)
	for _, w := range c.Args() {
		arg, known := w.Value()
		if !known {
			return ""
		}
		d.Add(arg)
	}
	for _, a := range c.Env {
		value, known := a.Value.Value()
		if !known {
			return ""
		}
		d.Add(a.Name, value)
	}
	if input := c.Input(); input != nil {
		value, known := input.Target.Value()
		if !known {
			return ""
		}
		d.Add("<", strconv.Itoa(int(input.Flow)), value)
	}
	return d.Sum()
}

// ImplicitShell is the call that reads a command given as text.
func (p *Plan) ImplicitShell(files *lookup.Files) *Call {
	c := &Call{Words: []Word{{Text: "bash"}, {Text: "-c"}, {Text: p.Command.Text}}, At: Place{Dirs: []Dir{p.Start}}}
	c.search = files.Machine.Path
	c.Program = files.Find(c.Search("bash"))
	return c
}
