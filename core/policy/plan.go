package policy

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"approvalbot/core/approval"
	"approvalbot/core/policy/preset"
)

// plan is what a command would do, as far as can be told. It depends on no rule, so the requester,
// the gateway and the runner all arrive at the same one.
type plan struct {
	files
	cmd   Command
	keep  keeping
	top   *source
	argv  []word // the words of cmd.Argv
	start dir
	calls []*call
	pins  []Pin

	// fault is the first thing that was not understood. The calls are then a best effort.
	fault *miss
	// blind is set when some program's name could not be told at all.
	blind   bool
	tooDeep bool
	// unchecked says which bound left a part of the command out of the plan. A person may still allow it.
	unchecked error
	written   map[string]bool // the targets of the redirections so far
	scripts   map[string]Script
	found     map[lookup]program
	pinned    map[pinKey]bool
	inherited int    // see inherit
	ran       bool   // a program other than a builtin has been met
	guesses   int    // left for the current statement
	guessed   int    // bytes; see maxGuessed
	past      string // see history
	folded    int    // calls that past covers
	root      string
	searches  int // made for the preset

	// Room for what most commands need, which is reused along with the plan.
	room struct {
		top   source
		start [1]dir
		list  [4]*call
		calls [3]call
		words [16]word
		edits [3]edit
		pins  [4]Pin
		bytes [512]byte
	}
	spareCalls []call
	spareWords []word
	spareBytes []byte
}

// role is why a call is in the plan.
type role uint8

const (
	runs  role = iota // a program or builtin to judge
	wraps             // env, timeout, sh -c: the calls after it are what it starts
	names             // words that start nothing, such as a loop's list
)

// call is one program with its arguments.
type call struct {
	scope
	role      role
	span      approval.Span // the whole statement, in src
	words     []word        // the program first; for a wrapper, only its own
	redirects []redirect
	at        place
	program   program
	code      code
	wrapped   *source // the text that a shell wrapper is given

	// Once confined is set, unconfined is why the preset refuses the call, or nil.
	confined   bool
	unconfined *preset.Refusal
}

func (c *call) args() []word { return c.words[1:] }

// lookup is how the call would look for a program.
func (c *call) lookup(name string) lookup { return lookup{name, c.search, c.at.dirs[0].real} }

func joined(words []word) string {
	if len(words) == 0 {
		return ""
	}
	return joinedAfter(words[0].text, words[1:])
}

func joinedAfter(first string, words []word) string {
	size := len(first) + len(words)
	for i := range words {
		size += len(words[i].text)
	}
	var b strings.Builder
	b.Grow(size)
	b.WriteString(first)
	for i := range words {
		b.WriteByte(' ')
		b.WriteString(words[i].text)
	}
	return b.String()
}

// scope is what a call inherits from the text and the wrappers around it.
type scope struct {
	src    *source
	env    []assignment
	search string // PATH
	depth  int
	// guessed marks what another program might start, as sudo or xargs do. It is never a reason to allow.
	guessed bool
	// leavesFiles marks a call under a wrapper that creates a file, as flock does.
	leavesFiles bool
}

// flow is where a redirection leads.
type flow uint8

const (
	toFile   flow = iota // > >> >| &> &>>
	toStream             // 2>&1 >&2
	fromFile             // <
	fromText             // << <<<
	exotic
)

type redirect struct {
	flow   flow
	target word // for fromText, the text
	span   approval.Span
}

// source is one text that a shell reads: the command itself, or what a shell wrapper is given.
type source struct {
	text   string
	parent *source
	word   approval.Span // where parent holds it
	offset int           // of text in that word; -1 if quoting makes it read differently there
	// edits are the words that name programs or hold other sources, in order.
	edits []edit
	// clean is a range that is known to hold no secret.
	clean approval.Span
}

type edit struct {
	span  approval.Span
	path  string
	inner *source
}

// inner is the text that a word of s stands for.
func (s *source) inner(text string, word approval.Span) *source {
	return &source{text: text, parent: s, word: word, offset: strings.Index(s.text[word.Start:word.End], text)}
}

// locate maps a span to the text that people see.
func (s *source) locate(span approval.Span) *approval.Span {
	for ; s.parent != nil; s = s.parent {
		if start := s.word.Start + s.offset; s.offset >= 0 {
			span = approval.Span{Start: start + span.Start, End: start + span.End}
		} else {
			span = s.word
		}
	}
	return &span
}

// newPlan reads a valid command.
func newPlan(cmd Command, host Host) *plan {
	if cmd.Launcher != ByAgent && len(cmd.Argv) == 0 {
		cmd.Env = displayOnly(cmd.Env)
	}
	p := read(cmd, host, everything)
	if cmd.Launcher != ByAgent && slices.ContainsFunc(p.calls, func(c *call) bool { return c.wrapped != nil }) {
		if cut := displayOnly(cmd.Env); len(cut) < len(cmd.Env) {
			cmd.Env = cut
			p.release()
			return read(cmd, host, everything)
		}
	}
	return p
}

// displayOnly cuts overrides down to those that a shell may be given.
func displayOnly(env map[string]string) map[string]string {
	env = maps.Clone(env)
	maps.DeleteFunc(env, func(name, _ string) bool { return !named(displayEnv, name) })
	return env
}

var plans = sync.Pool{New: func() any { return new(plan) }}

// release lets the plan be reused. Only its strings may be kept.
func (p *plan) release() {
	*p = plan{}
	plans.Put(p)
}

// take returns room for n values, from spare if it has that much.
func take[T any](spare *[]T, n int) []T {
	if n > len(*spare) {
		return make([]T, n)
	}
	taken := (*spare)[:n:n]
	*spare = (*spare)[n:]
	return taken
}

func (p *plan) newCall(sc scope, span approval.Span, at place) *call {
	c := &take(&p.spareCalls, 1)[0]
	*c = call{scope: sc, span: span, at: at}
	return c
}

// roomy doubles a full list. Append grows a long one by a quarter, which allocates five times its size in all.
func roomy[T any](list []T) []T {
	if len(list) < cap(list) {
		return list
	}
	return slices.Grow(list, len(list))
}

func (p *plan) add(c *call) {
	p.inherit(&c.scope)
	p.calls = append(roomy(p.calls), c)
}

type pinKey struct {
	kind PinKind
	lookup
}

// pin records the answer to a lookup, and reports whether it did: a long command's repeats are left out.
func (p *plan) pin(q lookup, pin Pin) bool {
	if key := (pinKey{pin.Kind, q}); len(p.calls) > fewCalls {
		if p.pinned[key] {
			return false
		}
		put(&p.pinned, key, true)
	}
	p.pins = append(roomy(p.pins), pin)
	return true
}

// keeping is how much of what it reads a plan holds on to.
type keeping bool

const (
	everything keeping = true
	onlyDepth  keeping = false // each statement takes over the room of the one before
)

// restart empties the lists, and frees the room that they took.
func (p *plan) restart() {
	p.calls, p.pins, p.top.edits = p.room.list[:0], p.room.pins[:0], p.room.edits[:0]
	p.spareCalls, p.spareWords, p.spareBytes = p.room.calls[:], p.room.words[:], p.room.bytes[:]
}

func read(cmd Command, host Host, keep keeping) *plan {
	p := plans.Get().(*plan)
	p.open(host)
	p.cmd, p.keep, p.top = cmd, keep, &p.room.top
	p.top.text = cmd.Display()
	p.restart()
	resolved, folder := p.enter(cmd.Cwd)
	p.start = dir{logical: cmd.Cwd, real: resolved}
	p.pins = append(p.pins, Pin{Kind: PinFolder, Name: cmd.Cwd, Path: resolved, Stamp: folder.Stamp})

	p.room.start[0] = p.start
	sc, at := scope{src: p.top, search: p.machine.Path}, place{dirs: p.room.start[:]}
	if len(cmd.Env) > 0 {
		for _, name := range slices.Sorted(maps.Keys(cmd.Env)) {
			p.assign(&sc, assignment{name: name, value: word{text: cmd.Env[name]}})
		}
	}
	if len(cmd.Argv) == 0 {
		p.text(sc, at)
		return p
	}
	offset := 0
	for i, arg := range cmd.Argv {
		end := offset + len(quote(arg, i == 0))
		p.argv = append(p.argv, word{text: arg, span: approval.Span{Start: offset, End: end}})
		offset = end + 1
	}
	p.guesses = maxGuesses
	p.launch(&call{scope: sc, span: approval.Span{End: len(p.top.text)}, words: p.argv, at: at}, false)
	return p
}

// projectRoot is the repository that holds the command's working folder, or else that folder.
func (p *plan) projectRoot() string {
	if p.root == "" {
		p.root = p.project(p.start.real)
	}
	return p.root
}

func (p *plan) notUnderstood(sc scope, span approval.Span, why string) {
	if p.fault == nil && !sc.guessed {
		p.fault = &miss{why: sc.src.show(span) + ": " + why, span: sc.src.locate(span)}
	}
}

// deeper enters one more level of nesting, if there is room.
func (p *plan) deeper(sc *scope) bool {
	sc.depth++
	p.tooDeep = p.tooDeep || sc.depth > MaxNesting
	return !p.tooDeep
}
