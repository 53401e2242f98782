package effect

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
	"approvalbot/core/policy/advice"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// Risk is something that one call puts at stake.
type Risk struct {
	Call *shell.Call
	Kind programs.Risk
	// Span is the part of the call's source that is at fault.
	Span         approval.Span
	Irreversible bool
	// OfProgram means that it lies in what the program does, and not in a file that the call names.
	OfProgram bool
	// Redirect is set if it lies in a redirection.
	Redirect *shell.Redirect
	// says is the sentence for a card, before it is masked.
	says string
	// described is the call as the table was given it, for a risk of the program.
	described programs.Call
}

// Says is the risk in plain words, with secrets masked: "Overwrites main on origin".
func (r Risk) Says() string {
	if !r.OfProgram {
		return advice.Sentence(r.says)
	}
	// A word is often a secret only by its neighbours, so the sentence is made again from masked arguments.
	call := r.described
	call.Args, call.Input = advice.MaskedArgs(call.Name, call.Args), mask.Secrets(call.Input)
	return advice.Sentence(cmp.Or(programs.Describe(call).Says, "Runs "+call.Name))
}

// maxStakes is as many as a card has room for.
const maxStakes = 3

// Stakes has the sentences of the first few risks, those that cannot be undone first.
func Stakes(risks []Risk) (sentences []string) {
	var said []string
	for _, irreversible := range []bool{true, false} {
		for _, r := range risks {
			if r.Irreversible == irreversible && len(said) < maxStakes && !slices.Contains(said, r.says) {
				said, sentences = append(said, r.says), append(sentences, r.Says())
			}
		}
	}
	return sentences
}

func (e *Command) tableCall(c *shell.Call) programs.Call {
	call := programs.Call{Name: c.Program.Name, Args: shell.Texts(c.Args())}
	call.Exists = func(name string) bool { return e.kind(c.At.Dirs[0].Real+"/"+name) != pathname.Missing }
	if input := c.Input(); input != nil && input.Flow == shell.FromText {
		call.Input = input.Target.Text
	}
	return call
}

// described yields each call that is likely to run, with what the table of programs says of it.
// A wrapper, or words that start nothing, come with the zero Effect.
func (e *Command) described() iter.Seq2[*shell.Call, programs.Effect] {
	return func(yield func(*shell.Call, programs.Effect) bool) {
		for _, c := range e.Calls {
			var known programs.Effect
			// The words of eval are in the plan again, as calls of their own.
			if c.Role == shell.Runs && !c.Builtin && c.Program.Name != "eval" {
				known = programs.Describe(e.tableCall(c))
			}
			if !c.Unlikely && !yield(c, known) {
				return
			}
		}
	}
}

// Risks lists what the command visibly puts at stake, in the order of its calls. It guards against
// mistakes: it does not see into a script, and hardly into code that is given to an interpreter.
func (e *Command) Risks() []Risk {
	if e.risks != nil {
		return e.risks
	}
	e.risks = []Risk{}
	var previous *shell.Call
	for c, known := range e.described() {
		if c.Role == shell.Runs {
			e.addProgramRisks(c, known, previous)
			previous = c
		}
		for i := range c.Redirects {
			e.addRedirectRisk(c, &c.Redirects[i])
		}
	}
	if e.Unparsable() {
		unparsed := &shell.Call{Scope: shell.Scope{Source: e.Source, Guessed: true}, Span: approval.Span{End: len(e.Source.Text)}}
		e.risks = append(e.risks, Risk{Call: unparsed, Kind: programs.Hidden, Span: unparsed.Span, says: "Cannot be read as a shell command"})
	}
	return e.risks
}

func (e *Command) addProgramRisks(c *shell.Call, known programs.Effect, previous *shell.Call) {
	if says := cmp.Or(hides(c, previous), e.hidesSubcommand(c)); says != "" && known.Risk == programs.NoRisk {
		e.risks = append(e.risks, Risk{Call: c, Kind: programs.Hidden, Span: c.Span, says: says})
	}
	if name := e.printedVariable(c); name != "" {
		e.risks = append(e.risks, Risk{Call: c, Kind: programs.Credential, Span: c.Span, says: "Prints the variable " + name})
	}
	installed := known.UnlessInstalled != "" && c.Code.Installed
	if known.Risk != programs.NoRisk && !installed && !e.staysHere(c, known) && (!known.Local || !e.onlyScratch(c, known.Paths)) {
		e.risks = append(e.risks, Risk{Call: c, Kind: known.Risk, Span: c.Span, Irreversible: known.Irreversible, OfProgram: true, says: known.Says, described: e.tableCall(c)})
	}
	for _, p := range known.Paths {
		w := wordOf(c, p)
		if risk, found := e.fileRisk(c, w, p.Use); found {
			e.risks = append(e.risks, risk)
			return
		}
	}
}

// staysHere reports whether a call reaches no other machine once the variables that the command itself sets are filled in.
func (e *Command) staysHere(c *shell.Call, known programs.Effect) bool {
	if known.Risk != programs.Remote {
		return false
	}
	call := e.tableCall(c)
	for i, w := range c.Args() {
		if choices := e.Choices(w); len(choices) == 1 && !strings.HasPrefix(choices[0].Pattern, "*") && !w.Literal() {
			call.Args[i] = pathname.Unescape(choices[0].Pattern)
		}
	}
	return programs.Describe(call).Risk == programs.NoRisk
}

// hides says how a call keeps what it runs from being seen, or returns "".
func hides(c, previous *shell.Call) string {
	name := c.Program.Name
	if _, known := c.Words[0].Value(); !known && strings.ContainsAny(name, "$`)}*?[") {
		return "Runs a program whose name is only known once the shell has expanded it"
	}
	if programs.InterpreterNamed(name) == nil && c.Code.Form != programs.Unclear {
		return ""
	}
	shown := previous != nil && InPreset(previous) && previous.Stdin != shell.Piped && !programs.IsShell(name)
	// What follows a script's name, or code that is written out, is only its arguments.
	first := slices.IndexFunc(c.Args(), func(w shell.Word) bool { return strings.ContainsAny(w.Text, ".( ") })
	computed := first >= 0 && !c.Args()[first].Literal() && strings.IndexByte(c.Args()[first].Text, '(') == 1
	switch {
	case c.Code.Form == programs.FromInput && c.Stdin == shell.Piped && !shown:
		return "Runs whatever is piped into " + name
	case c.Code.Form >= programs.Unclear && computed:
		return "Runs the output of another command as code"
	case c.Code.Form == programs.InArgs && programs.IsShell(name) && strings.HasPrefix(c.Args()[0].Text, "-"):
		return "Has " + name + " run text that cannot be checked"
	}
	return ""
}

// hidesSubcommand is hides for a call whose subcommand the shell will fill in. If the command itself
// lists the choices, as a loop does, they count instead.
func (e *Command) hidesSubcommand(c *shell.Call) string {
	i := shell.FirstExpanding(c.Args())
	if i < 0 || c.Args()[i].Expands&(shell.Variable|shell.Braced) == 0 || !programs.HasSubcommands(c.Program.Name) || !slices.Contains(KnownStarts(c), "") {
		return ""
	}
	call := e.tableCall(c)
	for _, choice := range e.Choices(c.Args()[i]) {
		call.Args[i] = pathname.Unescape(choice.Pattern)
		if choice.Expands&shell.Variable != 0 && strings.HasPrefix(choice.Pattern, "*") || programs.Describe(call).Risk != programs.NoRisk {
			return "Runs " + c.Program.Name + " with a subcommand that the shell fills in"
		}
	}
	return ""
}

// KnownStarts returns the arguments of a call up to the first one that the shell would expand, in each way that a
// rule which restricts must see them. Anything may follow each. An empty one means that even the subcommand is open.
func KnownStarts(c *shell.Call) []string {
	const anything = "\x00"
	readings, _ := programs.Readings(c.Program.Name, append(c.LiteralArgs(), anything))
	for i, args := range readings {
		readings[i], _, _ = strings.Cut(args, anything)
	}
	return readings
}

// shownVariable matches $NAME, ${NAME} and ${NAME:-default}, but not the forms that give only a part of the value or a fact about it.
var shownVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$(?:(\w+)|\{(\w+)(?:\}|:?[-=?]))`) })

// printedVariable returns the name of a secret variable that echo or printf is given from the environment, or "".
func (e *Command) printedVariable(c *shell.Call) string {
	if c.Program.Name != "echo" && c.Program.Name != "printf" {
		return ""
	}
	for _, w := range c.Args() {
		if w.Expands&shell.Variable == 0 {
			continue
		}
		for _, match := range shownVariable().FindAllStringSubmatch(w.Text, -1) {
			if name := match[1] + match[2]; programs.SecretName(name) && !e.Sets(name) {
				return name
			}
		}
	}
	return ""
}

func (e *Command) addRedirectRisk(c *shell.Call, r *shell.Redirect) {
	use := programs.Writes
	switch {
	case r.Flow == shell.ToStream || r.Flow == shell.FromText:
		return
	case r.Flow == shell.Exotic && strings.Trim(r.Target.Text, "0123456789-") == "":
		return
	case r.Flow == shell.FromFile:
		use = programs.Reads
	}
	risk, found := e.fileRisk(c, r.Target, use)
	if host, network := strings.CutPrefix(r.Target.Text, "/dev/tcp/"); network {
		risk, found = Risk{Call: c, Kind: programs.Remote, says: "Opens a connection to " + advice.Brief(host)}, true
	}
	if found {
		risk.Span, risk.Redirect = r.Span, r
		e.risks = append(e.risks, risk)
	}
}

// fileRisk returns what is at stake in using the files that a word may name.
func (e *Command) fileRisk(c *shell.Call, w shell.Word, use programs.Use) (Risk, bool) {
	risk := Risk{Call: c, Span: w.Span, Irreversible: use == programs.Deletes}
	for file := range e.named(c, w) {
		risk.Kind, risk.says = e.fileStake(file, use)
		if risk.Kind != programs.NoRisk {
			return risk, true
		}
	}
	return Risk{}, false
}

// onlyScratch reports whether all that a call harms is temporary files. With no paths, it harms its working folder.
func (e *Command) onlyScratch(c *shell.Call, paths []programs.Path) bool {
	if len(paths) == 0 {
		paths = []programs.Path{{Arg: -1, Text: "."}}
	}
	for _, p := range paths {
		for file := range e.named(c, wordOf(c, p)) {
			if file.real == "" || !e.Files.Scratch(e.Project, file.real) {
				return false
			}
		}
	}
	return true
}

// Harmless reports whether a call prints something about the machine or the project and changes nothing,
// as node --version does. The table goes by the name, so the program must not be one of the project's own.
func (e *Command) Harmless(c *shell.Call) bool {
	return c.Program.OnPath && !c.Builtin && shell.FirstExpanding(c.Args()) < 0 && programs.Harmless(c.Program.Name, shell.Texts(c.Args())) &&
		!e.inProject(c.Program.Path) && !e.inProject(c.Program.Real)
}
