package mask

import (
	"maps"
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// code is what a text would run if a shell were given it. Masking leaves that visible.
type code struct {
	text string
	// starts are the offsets of assignments, redirections and of the words that name programs. names has those whose place in the text is not known.
	starts map[int]bool
	names  map[string]bool
	// variables are those whose values may be run.
	variables map[string]bool
	// relays means that the text names a program which may hand any part of it to another shell.
	relays bool
	// fed means that some program may run its standard input.
	fed bool
}

// read adds what the shell reader finds. A text that is too long to be a command is not read.
func (c *code) read() {
	if len(c.text) > exchange.MaxCommandBytes {
		return
	}
	plan := shell.ReadText(c.text)
	unsure := plan.Gap(shell.Unnamed) != nil
	c.starts, c.names, c.variables = map[int]bool{}, heredocDelimiters(c.text), map[string]bool{}
	copied := map[string]bool{}       // the variables that others are set from
	settled := map[*shell.Call]bool{} // the carriers whose program is certain, so that later guesses are its arguments
	for _, call := range plan.Calls {
		if call.Parent == nil {
			for _, assignment := range call.Env {
				addVariables(copied, assignment.Value.Text)
				if assignment.Source == plan.Source {
					c.starts[assignment.Span.Start] = true
				}
			}
		}
		for _, redirect := range call.Redirects {
			if call.Source == plan.Source {
				c.starts[redirect.Span.Start] = true
			}
		}
		if call.Role == shell.Names || settled[call.Parent] {
			continue
		}
		if followsOnlySwitches(call) {
			settled[call.Parent] = true
		}
		first := call.Words[0]
		place := call.Source.Locate(first.Span)
		c.starts[place.Start] = true
		if c.text[place.Start:place.End] != first.Text {
			c.names[first.Text] = true
		}
		addVariables(c.variables, path.Base(first.Text))
		c.fed = c.fed || programs.RunsInput(call.Program.Name) && (unsure || call.Stdin != shell.Inherited)
	}
	if len(c.variables) > 0 {
		maps.Copy(c.variables, copied)
	}
}

// followsOnlySwitches reports whether a call that was guessed at is sure to be the one that its parent starts.
func followsOnlySwitches(call *shell.Call) bool {
	parent := call.Parent
	if !call.Guessed || parent == nil || parent.Source != call.Source || len(call.Words) >= len(parent.Words) || programs.CarrierTakesOperand(parent.Program.Name) {
		return false
	}
	before := parent.Words[1 : len(parent.Words)-len(call.Words)]
	return !slices.ContainsFunc(before, func(w shell.Word) bool { return !programs.CarrierSwitch(parent.Program.Name, w.Text) })
}

// dataEnd returns where s stops being certain to be data. What lies before from is known to be.
func (c *code) dataEnd(s span, from int) int {
	text := c.text
	if c.variables[s.name] || s.input && c.fed && strings.ContainsAny(text[s.start:s.end], " \t\n\\;|&(") {
		return s.start
	}
	if s.line > 0 && c.starts[s.line] { // it only looks like a here-document
		return s.start
	}
	from = max(from, s.start)
	for i := from; i < s.end; i++ {
		if c.startsProgram(i) || c.relays && (isOperator(text[i]) || text[i] == '<' || text[i] == '>') {
			return from + len(strings.TrimRight(text[from:i], " \t"))
		}
	}
	return s.end
}

func (c *code) startsProgram(i int) bool {
	inWord := func(b byte) bool { return b > ' ' && !isOperator(b) && !isQuote(b) && b != '<' && b != '>' }
	if c.starts[i] || isQuote(at(c.text, i-1)) && c.starts[i-1] {
		return true
	}
	if inWord(at(c.text, i-1)) {
		return false
	}
	word := c.text[i:skip(c.text, i, inWord)]
	return word != "" && (c.names[word] && !isQuote(at(c.text, i-1)) || c.relays && programs.Known(word))
}

func isOperator(c byte) bool {
	return c == ';' || c == '|' || c == '&' || c == '(' || c == ')' || c == '`' || c == '\n' || c == '\r'
}

// addVariables notes the variables that a word expands.
func addVariables(names map[string]bool, word string) {
	for _, rest, ok := strings.Cut(word, "$"); ok; _, rest, ok = strings.Cut(rest, "$") {
		rest = strings.TrimPrefix(rest, "{")
		if name := rest[:skip(rest, 0, isIdent)]; name != "" {
			names[name] = true
		}
	}
}
