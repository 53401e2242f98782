package shell

import (
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/argv"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/programs"
)

const (
	// MaxGuesses bounds how many commands one statement is suspected of starting.
	MaxGuesses = 2 * exchange.MaxNesting
	// maxGuessed bounds the bytes of all such commands, each of which may repeat most of the text.
	maxGuessed = 2 * exchange.MaxCommandBytes
)

// guessCarried adds what a program such as sudo, xargs or find might start.
func (r *reader) guessCarried(c *Call) {
	name, args := c.Program.Name, c.Args()
	switch {
	case name == "find":
		for i := 0; i < len(args); i++ {
			if programs.FindStarts(args[i].Text) {
				start := i + 1
				for i < len(args) && args[i].Text != ";" && args[i].Text != "+" {
					i++
				}
				r.guessCall(c, args[start:i], removesFound(args[start:i]))
			}
		}
	case programs.IsPOSIXShell(name):
		// A redirection stands on the outermost wrapper of its simple command.
		for holder := c; holder != nil && holder.Source == c.Source; holder = holder.Parent {
			for _, rd := range holder.Redirects {
				if rd.Flow == FromText {
					r.guessText(c, rd.Target.Text, rd.Span, false)
				}
			}
		}
	case programs.Carries(name):
		r.guessAmongFlags(c)
	}
}

// removesFound reports whether find's command is rm with no operand but {}. The table judges that as find's own deletion.
func removesFound(words []Word) bool {
	other := func(w Word) bool { return w.Text != "{}" && !strings.HasPrefix(w.Text, "-") }
	return len(words) > 0 && words[0].Text == "rm" && !slices.ContainsFunc(words[1:], other)
}

// Widened returns the plan with what programs such as uv run and git submodule foreach start, and with the text that is
// piped into a shell, for the rules that restrict. The added calls have only their names, so they need no facts and pin nothing.
func (p *Plan) Widened() *Plan {
	r := newReader(&Plan{Command: p.Command, Calls: slices.Clone(p.Calls), Gaps: slices.Clone(p.Gaps)}, lookup.New(nil))
	var piped string // what the latest pipeline is known to carry
	for i := 0; i < len(r.Calls); i++ {
		c := r.Calls[i]
		if c.Role != Runs || c.Unlikely {
			continue
		}
		if c.Stdin != Piped && !c.Substituted {
			piped = printed(c)
		}
		args := c.Args()
		at, text := programs.Started(programs.Call{Name: c.Program.Name, Args: Texts(args)})
		r.guesses = MaxGuesses
		switch {
		case c.Builtin:
		case c.Stdin == Piped && c.Code.Form == programs.FromInput && programs.IsPOSIXShell(c.Program.Name):
			r.guessText(c, piped, c.Span, false)
			piped = ""
		case text == "" || text[0] == '$': // what follows "--" is as often a list of files
		case strings.Contains(text, " "):
			r.guessText(c, text, c.Span, false)
		case args[at].Literal():
			r.guessCall(c, slices.Concat([]Word{{Text: text, Span: args[at].Span}}, args[at+1:]), false)
		}
	}
	return r.Plan
}

// printed returns the text that the command itself has a call print, as echo's arguments or cat's here-document, or "".
func printed(c *Call) string {
	if input := c.Input(); input != nil && input.Flow == FromText {
		return input.Target.Text
	}
	words := Texts(c.Args())
	for len(words) > 0 && strings.HasPrefix(words[0], "-") {
		words = words[1:]
	}
	switch c.Program.Name {
	case "echo":
		return strings.ReplaceAll(strings.Join(words, " "), `\n`, "\n")
	case "printf":
		return strings.ReplaceAll(strings.Join(words, "\n"), `\n`, "\n")
	}
	return ""
}

// guessAmongFlags is for a program whose flags are not known, so that a word after one may be its value or the command.
func (r *reader) guessAmongFlags(c *Call) {
	args := c.Args()
	afterFlag, operand := false, programs.CarrierTakesOperand(c.Program.Name)
	unlikely := c.Program.Name == "command" && len(args) > 0 && strings.EqualFold(args[0].Text, "-v")
	for i, arg := range args {
		isFlag := strings.HasPrefix(arg.Text, "-")
		switch {
		case strings.ContainsAny(arg.Text, " \n") && !isFlag:
			r.guessText(c, arg.Text, arg.Span, unlikely)
		case isFlag || arg.Text == "" || strings.Contains(arg.Text, "=") || argv.Digits(arg.Text[:1]):
		default:
			guessed := r.guessCall(c, args[i:], unlikely)
			if !afterFlag && !operand {
				return
			}
			// Once a word has named a real program, the rest are most likely its arguments.
			unlikely = unlikely || !operand && guessed != nil && guessed.Program.Path != ""
			operand = operand && afterFlag
		}
		afterFlag = isFlag && arg.Text != "--"
	}
}

// guess returns the scope for something that c might start, if there is room for one more.
func (r *reader) guess(c *Call, size int, unlikely bool) (Scope, bool) {
	inner := c.inner()
	inner.Guessed, inner.Unlikely = true, inner.Unlikely || unlikely
	r.guessed += size
	r.guesses--
	if r.guesses < 0 || r.guessed > maxGuessed {
		r.note(Gap{Kind: Unchecked, Why: "the command could start too many others to check"})
		return inner, false
	}
	return inner, r.deeper(&inner)
}

func (r *reader) guessCall(c *Call, words []Word, unlikely bool) *Call {
	if len(words) == 0 {
		return nil
	}
	inner, ok := r.guess(c, words[len(words)-1].Span.End-words[0].Span.Start, unlikely)
	if !ok {
		return nil
	}
	guessed := &Call{Scope: inner, Span: c.Span, Words: words, At: c.At}
	r.launch(guessed, true)
	return guessed
}

func (r *reader) guessText(c *Call, text string, span approval.Span, unlikely bool) {
	if inner, ok := r.guess(c, len(text), unlikely); ok {
		inner.Source = c.Source.inner(text, span)
		r.text(inner, c.At)
	}
}
