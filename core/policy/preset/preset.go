// Package preset knows the programs that coding agents read with. Check tells from the arguments alone
// whether a call only reads, and what; Confine tells whether that stays inside the project.
package preset

import (
	"slices"
	"strings"
	"sync"

	"approvalbot/core/policy/argv"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
)

// Arg is one argument: literal text, or a pattern that the shell will expand.
type Arg = exchange.Arg

// Access is how much of a path a program sees.
type Access uint8

// The kinds of access.
const (
	Nothing Access = iota // not a path: as a glob it must match no file, or the arguments would shift
	Names                 // names and metadata, at any depth, following no link below the path
	Content               // the file's bytes
	Tree                  // the bytes of every file below the path
	filter                // a file that jq runs
)

// Read is one path that a call reads, relative to the folder that it runs in.
type Read struct {
	Arg    int // the argument that names it; -1 when it is the program's default
	Path   string
	Glob   bool
	Access Access
}

// Use is everything that a call reads.
type Use struct {
	Reads []Read

	search search  // which files a Tree read opens
	git    *gitUse // set when the call reads a repository
}

// Empty reports whether the call reads nothing but its standard input.
func (u Use) Empty() bool { return len(u.Reads) == 0 && u.git == nil }

// Searches reports whether Confine has to look into folders or files, rather than just follow a few paths.
func (u Use) Searches() bool {
	return u.git != nil || slices.ContainsFunc(u.Reads, func(r Read) bool { return r.Glob || r.Access >= Tree })
}

// Refusal says why a call needs a person.
type Refusal = exchange.Refusal

// refuse blames an argument, or with -1 the call as a whole.
func refuse(arg int, reason string) *Refusal { return &Refusal{Arg: arg, Reason: reason} }

// A profile describes the read-only forms of one program. Flags are separated by spaces, and add to programs.FilterFlags. Those that
// are missing are refused, and so are abbreviations, so a profile never depends on the program's version.
type profile struct {
	names    string // the programs that share the profile, separated by commas
	bools    string
	values   string
	optional string // the value must be attached; also for flags that take one in GNU and none in BSD
	numbers  bool   // -20 is a flag
	access   Access // what is read of each operand
	here     bool   // with no operand, the working folder is read
	// grammar replaces "every operand is a path". It runs after the flags have been accepted.
	grammar func(*invocation) *Refusal
	// parse replaces flag scanning too, for a program that does not follow getopt.
	parse func(*invocation) *Refusal

	accept, refuse []string // argument lists; a test holds the profile to them

	spec argv.Spec
}

var profiles = sync.OnceValue(func() map[string]*profile {
	return index(slices.Concat(fileProfiles(), searchProfiles(), scriptProfiles(), []profile{findProfile(), gitProfile()}))
})

func index(list []profile) map[string]*profile {
	byName := make(map[string]*profile, len(list))
	for i := range list {
		p := &list[i]
		first, _, _ := strings.Cut(p.names, ",")
		shared := programs.FilterFlags(first)
		p.spec = argv.Spec{
			Bool: append(shared.Bool, strings.Fields(p.bools)...), Value: append(shared.Value, strings.Fields(p.values)...),
			Optional: append(shared.Optional, strings.Fields(p.optional)...), Numbers: shared.Numbers || p.numbers, Exact: true,
		}
		for name := range strings.SplitSeq(p.names, ",") {
			byName[name] = p
		}
	}
	return byName
}

// Knows reports whether the preset has a profile for the program.
func Knows(name string) bool { return profiles()[name] != nil }

// Check reports what a call reads, or why it may do more than read. args excludes the program's name.
// It touches no file: the call is safe only once Confine has accepted the Use as well.
func Check(name string, args []Arg) (Use, *Refusal) {
	p := profiles()[name]
	if p == nil {
		return Use{}, refuse(-1, name+" is not one of the preset's programs")
	}
	c := &invocation{args: args, texts: make([]string, len(args))}
	for i, a := range args {
		c.texts[i] = a.Text
		if a.Glob {
			c.texts[i] = pathname.Unescape(a.Text)
		}
	}
	if r := c.run(p, 0); r != nil {
		return Use{}, r
	}
	c.pinGlobs()
	return c.use, nil
}

// An invocation is an argument list on its way to becoming a Use.
type invocation struct {
	args     []Arg
	texts    []string
	profile  *profile
	flags    []argv.Token
	operands []argv.Token
	dashes   int // how many operands precede "--"; -1 without one
	use      Use
}

// run applies a profile to the arguments from start on.
func (c *invocation) run(p *profile, start int) *Refusal {
	c.profile, c.dashes = p, -1
	if p.parse != nil {
		return p.parse(c)
	}
	for t, fault := range p.spec.Scan(c.texts[start:]) {
		t.Index += start
		if t.AfterDashes && c.dashes < 0 {
			c.dashes = len(c.operands)
		}
		switch {
		case fault != "":
			return refuse(t.Index, t.Flag+" "+string(fault))
		case t.Flag != "":
			c.flags = append(c.flags, t)
		default:
			c.operands = append(c.operands, t)
		}
	}
	if p.grammar != nil {
		return p.grammar(c)
	}
	c.files(c.operands, p.access)
	return nil
}

// files records operands as paths.
func (c *invocation) files(operands []argv.Token, access Access) {
	for _, t := range operands {
		c.read(t.Index, access)
	}
	if len(operands) == 0 && (c.profile.here || access == Tree) {
		c.use.Reads = append(c.use.Reads, Read{Arg: -1, Path: ".", Access: access})
	}
	// BSD programs take everything after the first operand for a file: head a -n /etc/passwd.
	for _, t := range c.flags {
		if c.late(t) && c.detached(t) && !c.args[t.Index].Glob {
			c.read(t.Index, min(access, Content))
		}
	}
}

func (c *invocation) read(i int, access Access) {
	c.use.Reads = append(c.use.Reads, Read{Arg: i, Path: c.args[i].Text, Glob: c.args[i].Glob, Access: access})
}

// pinGlobs makes sure that every glob that is not a list of paths stays one argument.
func (c *invocation) pinGlobs() {
	paths := make([]bool, len(c.args))
	for _, r := range c.use.Reads {
		if r.Arg >= 0 && r.Access != filter {
			paths[r.Arg] = true
		}
	}
	for i, a := range c.args {
		if a.Glob && !paths[i] {
			c.read(i, Nothing)
		}
	}
}

// late reports whether a flag follows an operand.
func (c *invocation) late(t argv.Token) bool {
	return len(c.operands) > 0 && t.Index > c.operands[0].Index
}

// detached reports whether a flag's value is an argument of its own.
func (c *invocation) detached(t argv.Token) bool { return t.Value == c.texts[t.Index] }

func (c *invocation) has(flags ...string) bool {
	return slices.ContainsFunc(c.flags, func(t argv.Token) bool { return slices.Contains(flags, t.Flag) })
}

// afterFirst returns the operands that follow the pattern or script.
func (c *invocation) afterFirst() []argv.Token { return c.operands[min(1, len(c.operands)):] }
