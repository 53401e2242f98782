// Package shell reads a command into a Plan: every program that it may start, with its words, its
// redirections and the folders that it may run in.
//
// A Plan depends on no rule, so the requester, the gateway and the runner all arrive at the same one.
// It is never changed once Read has returned it. It errs towards listing too much: what is found inside
// syntax that is not understood is listed too, and Gaps says what could not be established. Files are
// reached only through lookup.Files. No text in a Plan is masked.
package shell

import (
	"maps"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
)

// Plan is what a command would do, as far as can be told.
type Plan struct {
	// Command has only the environment overrides that it may run with.
	Command exchange.Command
	// Source is the command as people see it.
	Source *Source
	// Start is the working folder.
	Start Dir
	// Calls are in the order of the text, but a substitution comes before the call that it is part of.
	Calls []*Call
	// Pins record what each name stood for, in an order that requesters of earlier releases rely on.
	Pins []exchange.Pin
	// Gaps has the first of each kind of thing that could not be established.
	Gaps []Gap

	argv []Word // the words of Command.Argv
	// values has what each variable is set to in a loop's list or an assignment of its own.
	values map[string][]Word
}

// GapKind says what a Gap leaves open.
type GapKind uint8

// The kinds of gap.
const (
	// NotUnderstood is syntax whose effect is not followed. The calls are then a best effort.
	NotUnderstood GapKind = iota
	// SyntaxError comes with NotUnderstood, whose first instance may be something else.
	SyntaxError
	// Unnamed means that the name of some program could not be told at all.
	Unnamed
	// Unchecked means that a bound left a part of the command out of the plan.
	Unchecked
	// TooDeep means that the command is nested past the limit, and that the plan is of no use.
	TooDeep
)

// Gap is something about a command that could not be established.
type Gap struct {
	Kind GapKind
	Why  string
	// Source holds Span. It is nil if no one part is at fault.
	Source *Source
	Span   approval.Span
	// Quote means that Why is said of the text of Span, which a message must therefore show first.
	Quote bool
	// Detail is the parser's message, which may repeat a part of the command.
	Detail string
}

// Gap returns the first gap of a kind, or nil.
func (p *Plan) Gap(kind GapKind) *Gap {
	for i := range p.Gaps {
		if p.Gaps[i].Kind == kind {
			return &p.Gaps[i]
		}
	}
	return nil
}

// Unparsable reports whether some text that a shell would read has a syntax error.
func (p *Plan) Unparsable() bool { return p.Gap(SyntaxError) != nil }

// Source is one text that a shell reads: the command itself, or what a shell wrapper is given.
type Source struct {
	Text   string
	parent *Source
	word   approval.Span // where parent holds it
	offset int           // of Text in that word; -1 if quoting makes it read differently there
}

// inner is the text that a word of s stands for.
func (s *Source) inner(text string, word approval.Span) *Source {
	return &Source{Text: text, parent: s, word: word, offset: strings.Index(s.Text[word.Start:word.End], text)}
}

// Locate maps a span of s to the text that people see.
func (s *Source) Locate(span approval.Span) *approval.Span {
	for ; s.parent != nil; s = s.parent {
		if start := s.word.Start + s.offset; s.offset >= 0 {
			span = approval.Span{Start: start + span.Start, End: start + span.End}
		} else {
			span = s.word
		}
	}
	return &span
}

// Read makes the plan of a valid command.
func Read(cmd exchange.Command, files *lookup.Files) *Plan {
	// A shell that the bot starts is given only the overrides that cannot change what it runs.
	if cmd.Launcher != exchange.ByAgent && len(cmd.Argv) == 0 {
		cmd.Env = displayOnly(cmd.Env)
	}
	p := read(cmd, files)
	if cmd.Launcher != exchange.ByAgent && slices.ContainsFunc(p.Calls, func(c *Call) bool { return c.Wrapped != nil }) {
		if cut := displayOnly(cmd.Env); len(cut) < len(cmd.Env) {
			cmd.Env = cut
			return read(cmd, files)
		}
	}
	return p
}

// ReadText makes the plan of shell text that is not about to run on any machine. Programs have only their names.
func ReadText(text string) *Plan {
	return read(exchange.Command{Text: text, Cwd: "/", Launcher: exchange.ByAgent}, lookup.New(nil))
}

func displayOnly(env map[string]string) map[string]string {
	env = maps.Clone(env)
	maps.DeleteFunc(env, func(name, _ string) bool { return !IsDisplayVariable(name) })
	return env
}

// reader builds a Plan.
type reader struct {
	*Plan
	files *lookup.Files

	written map[string]bool // the targets of the redirections so far
	pinned  map[pinKey]bool
	ran     bool // a program other than a builtin has been met

	inherited int    // see inherit
	guesses   int    // left for the current statement
	guessed   int    // bytes; see maxGuessed
	past      string // see history
	folded    int    // calls that past covers
}

func newReader(p *Plan, files *lookup.Files) *reader {
	p.values = map[string][]Word{}
	return &reader{Plan: p, files: files, written: map[string]bool{}, pinned: map[pinKey]bool{}}
}

func read(cmd exchange.Command, files *lookup.Files) *Plan {
	resolved, folder := files.Resolve("/", cmd.Cwd)
	r := newReader(&Plan{
		Command: cmd, Source: &Source{Text: cmd.Display()}, Start: Dir{logical: cmd.Cwd, Real: resolved},
		Pins: []exchange.Pin{{Kind: exchange.PinFolder, Name: cmd.Cwd, Path: resolved, Stamp: folder.Stamp}},
	}, files)
	sc, at := Scope{Source: r.Source, search: files.Machine.Path}, Place{Dirs: []Dir{r.Start}}
	for _, name := range slices.Sorted(maps.Keys(cmd.Env)) {
		r.assign(&sc, Assignment{Name: name, Value: Word{Text: cmd.Env[name]}})
	}
	if len(cmd.Argv) == 0 {
		r.text(sc, at)
		return r.Plan
	}
	offset := 0
	for i, arg := range cmd.Argv {
		end := offset + len(exchange.Quote(arg, i == 0))
		r.argv = append(r.argv, Word{Text: arg, Span: approval.Span{Start: offset, End: end}})
		offset = end + 1
	}
	r.guesses = MaxGuesses
	r.launch(&Call{Scope: sc, Span: approval.Span{End: len(r.Source.Text)}, Words: r.argv, At: at}, false)
	return r.Plan
}

func (r *reader) add(c *Call) {
	r.inherit(&c.Scope)
	r.Calls = append(r.Calls, c)
}

func (r *reader) note(gap Gap) {
	if r.Gap(gap.Kind) == nil {
		r.Gaps = append(r.Gaps, gap)
	}
}

// notUnderstood notes a part whose effect is not followed. In what is only guessed at, nothing is relied on anyway.
func (r *reader) notUnderstood(sc Scope, span approval.Span, why string) {
	if !sc.Guessed {
		r.note(Gap{Kind: NotUnderstood, Why: why, Source: sc.Source, Span: span, Quote: true})
	}
}

func (r *reader) tooDeep() bool { return r.Gap(TooDeep) != nil }

// deeper enters one more level of nesting, if there is room.
func (r *reader) deeper(sc *Scope) bool {
	sc.depth++
	if sc.depth > exchange.MaxNesting {
		r.note(Gap{Kind: TooDeep})
	}
	return !r.tooDeep()
}
