package shell

import (
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/argv"
	"approvalbot/core/policy/exchange"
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
				r.guessCall(c, args[start:i])
			}
		}
	case programs.IsPOSIXShell(name):
		for _, rd := range c.Redirects {
			if rd.Flow == FromText {
				r.guessText(c, rd.Target.Text, rd.Span)
			}
		}
	case programs.Carries(name):
		// Their flags are not known, so a word after a flag may be its value or the program.
		afterFlag, operand := false, programs.CarrierTakesOperand(name)
		for i, arg := range args {
			isFlag := strings.HasPrefix(arg.Text, "-")
			switch {
			case strings.ContainsAny(arg.Text, " \n") && !isFlag:
				r.guessText(c, arg.Text, arg.Span)
			case isFlag || arg.Text == "" || strings.Contains(arg.Text, "=") || argv.Digits(arg.Text[:1]):
			default:
				r.guessCall(c, args[i:])
				if !afterFlag && !operand {
					return
				}
				operand = operand && afterFlag
			}
			afterFlag = isFlag && arg.Text != "--"
		}
	}
}

// guess returns the scope for something that c might start, if there is room for one more.
func (r *reader) guess(c *Call, size int) (Scope, bool) {
	inner := c.inner()
	inner.Guessed = true
	r.guessed += size
	r.guesses--
	if r.guesses < 0 || r.guessed > maxGuessed {
		r.note(Gap{Kind: Unchecked, Why: "the command could start too many others to check"})
		return inner, false
	}
	return inner, r.deeper(&inner)
}

func (r *reader) guessCall(c *Call, words []Word) {
	if len(words) == 0 {
		return
	}
	if inner, ok := r.guess(c, words[len(words)-1].Span.End-words[0].Span.Start); ok {
		r.launch(&Call{Scope: inner, Span: c.Span, Words: words, At: c.At}, true)
	}
}

func (r *reader) guessText(c *Call, text string, span approval.Span) {
	if inner, ok := r.guess(c, len(text)); ok {
		inner.Source = c.Source.inner(text, span)
		r.text(inner, c.At)
	}
}
