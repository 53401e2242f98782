package policy

import (
	"cmp"
	"errors"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/argv"
)

const (
	// maxGuesses bounds how many commands one statement is suspected of starting.
	maxGuesses = 2 * MaxNesting
	// maxGuessed bounds the bytes of all such commands, each of which may repeat most of the text.
	maxGuessed = 2 * MaxCommandBytes
)

var errTooManyGuesses = errors.New("the command could start too many others to check")

// guessCarried adds what a program such as sudo, xargs or find might start.
func (p *plan) guessCarried(c *call) {
	name, args := c.program.name, c.args()
	switch {
	case name == "find":
		for i := 0; i < len(args); i++ {
			if findStarts(args[i].text) {
				start := i + 1
				for i < len(args) && args[i].text != ";" && args[i].text != "+" {
					i++
				}
				p.guessCall(c, args[start:i])
			}
		}
	case isShell(name):
		for _, r := range c.redirects {
			if r.flow == fromText {
				p.guessText(c, r.target.text, r.span)
			}
		}
	case carries(name):
		// Their flags are not known, so a word after a flag may be its value or the program.
		afterFlag, operand := false, name == "flock" || name == "chroot" || name == "su"
		for i, arg := range args {
			isFlag := strings.HasPrefix(arg.text, "-")
			switch {
			case strings.ContainsAny(arg.text, " \n") && !isFlag:
				p.guessText(c, arg.text, arg.span)
			case isFlag || arg.text == "" || strings.Contains(arg.text, "=") || argv.Digits(arg.text[:1]):
			default:
				if p.guessCall(c, args[i:]); !afterFlag && !operand {
					return
				}
				operand = operand && afterFlag
			}
			afterFlag = isFlag && arg.text != "--"
		}
	}
}

func findStarts(arg string) bool {
	return arg == "-exec" || arg == "-execdir" || arg == "-ok" || arg == "-okdir"
}

// guess returns the scope for something that c might start, if there is room for one more.
func (p *plan) guess(c *call, size int) (scope, bool) {
	inner := c.scope
	inner.guessed = true
	p.guessed += size
	if p.guesses--; p.guesses < 0 || p.guessed > maxGuessed {
		p.unchecked = cmp.Or(p.unchecked, errTooManyGuesses)
		return inner, false
	}
	return inner, p.deeper(&inner)
}

func (p *plan) guessCall(c *call, words []word) {
	if len(words) == 0 {
		return
	}
	if inner, ok := p.guess(c, words[len(words)-1].span.End-words[0].span.Start); ok {
		p.launch(&call{scope: inner, span: c.span, words: words, at: c.at}, true)
	}
}

func (p *plan) guessText(c *call, text string, span approval.Span) {
	if inner, ok := p.guess(c, len(text)); ok {
		inner.src = c.src.inner(text, span)
		p.text(inner, c.at)
	}
}
