// Package advice puts policy's findings into words and proposes what to do about them: why a call asks,
// what allow-always could store, and what is risky in a config. It decides nothing.
//
// Every part of a command that it repeats is masked and shortened first.
package advice

import (
	"strings"
	"unicode/utf8"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/shell"
)

const (
	maxShown = 80
	// maskedAhead is how much is masked in order to show maxShown bytes, so that a secret which starts
	// in them is seen whole.
	maskedAhead = 8 << 10
	maxSentence = 300
)

// Objection is why some part of a call does not pass.
type Objection struct {
	Reason string
	// Plain says it without config keys, for the person who is asked. It is empty if Reason already does.
	Plain string
	// Span is the part at fault, in the text that people see.
	Span *approval.Span
}

// Plainly sets the objection's words for the person who is asked.
func (o *Objection) Plainly(words string) *Objection {
	o.Plain = words
	return o
}

// Against blames a part of a call, and names the call first.
func Against(c *shell.Call, span approval.Span, why string) *Objection {
	return &Objection{Reason: ShowPart(c.Source, c.Span) + ": " + why, Span: c.Source.Locate(span)}
}

// AgainstVariable blames a variable that is set for a call.
func AgainstVariable(a *shell.Assignment, reason string) *Objection {
	o := &Objection{Reason: reason}
	if a.Source != nil {
		o.Span = a.Source.Locate(a.Span)
	}
	return o
}

// OfGap says what could not be established. It returns nil for no gap.
func OfGap(gap *shell.Gap) *Objection {
	if gap == nil {
		return nil
	}
	o := &Objection{Reason: gap.Why}
	if gap.Quote {
		o.Reason = ShowPart(gap.Source, gap.Span) + ": " + o.Reason
	}
	if gap.Detail != "" {
		o.Reason += ": " + Brief(gap.Detail)
	}
	if gap.Source != nil {
		o.Span = gap.Source.Locate(gap.Span)
	}
	return o
}

// OfFailure says which question about the files went unanswered. It returns nil for no failure.
func OfFailure(failure *lookup.Failure) *Objection {
	switch {
	case failure == nil:
		return nil
	case failure.Name == "":
		return &Objection{Reason: failure.Err.Error()}
	}
	return &Objection{Reason: Show(failure.Name) + " could not be checked: " + failure.Err.Error()}
}

// Brief masks text and cuts it to one short line.
func Brief(text string) string { return shorten(masked(text)) }

// Show is Brief in backticks.
func Show(text string) string { return "`" + Brief(text) + "`" }

// Sentence masks and bounds a sentence that repeats names from a command or a folder.
func Sentence(text string) string {
	text = masked(text)
	if len(text) > maxSentence {
		return strings.ToValidUTF8(text[:maxSentence], "") + "…"
	}
	return text
}

// MaskedArgs masks a program's arguments as they would be masked on its command line.
func MaskedArgs(name string, args []string) []string {
	line := exchange.Command{Argv: append([]string{name}, args...)}.Display()
	hidden := mask.Secrets(line)
	if hidden == line {
		return args
	}
	out := make([]string, len(args))
	for i, arg := range args[:min(len(args), maxShown)] {
		out[i] = mask.Secrets(arg)
		if written := exchange.Quote(arg, false); out[i] == arg && strings.Count(hidden, written) < strings.Count(line, written) {
			out[i] = mask.Hidden
		}
	}
	return out
}

func masked(text string) string { return mask.Secrets(text[:min(len(text), maskedAhead)]) }

func shorten(text string) string {
	line, _, cut := strings.Cut(text, "\n")
	if len(line) > maxShown {
		end := maxShown
		for end > 0 && !utf8.RuneStart(line[end]) {
			end--
		}
		line, cut = line[:end], true
	}
	if cut {
		return line + "…"
	}
	return line
}

// ShowPart is Show for a part of a command.
func ShowPart(source *shell.Source, span approval.Span) string {
	return "`" + briefPart(source.Text, span) + "`"
}

// ShowWord is Show for one of a call's words.
func ShowWord(c *shell.Call, w shell.Word) string { return ShowPart(c.Source, w.Span) }

// briefPart masks the whole of a part's line, since a word is often a secret only by what comes before it.
func briefPart(text string, span approval.Span) string {
	span.End = min(span.End, span.Start+maskedAhead)
	part, line := text[span.Start:span.End], span
	for limit := max(span.Start-maskedAhead, 0); line.Start > limit; line.Start-- {
		if before := text[:line.Start]; before[len(before)-1] == '\n' && !strings.HasSuffix(before, "\\\n") {
			break
		}
	}
	for limit := min(span.End+maxShown, len(text)); line.End < limit && text[line.End] != '\n'; {
		line.End++
	}
	around := text[line.Start:line.End]
	hidden := mask.Secrets(around)
	if hidden == around {
		return shorten(part)
	}
	part = Brief(part)
	if shown := strings.TrimSuffix(part, "…"); strings.Count(hidden, shown) < max(strings.Count(around, shown), 1) {
		return mask.Hidden
	}
	return part
}
