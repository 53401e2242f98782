package mask

import (
	"path"
	"strings"
)

// shell is a cautious reading of a text as shell code. It looks inside quotes
// too, because quoted text is often handed to another shell.
type shell struct {
	text string
	// runs marks the first byte of each word that may be run as a command.
	runs []bool
	// opens marks each quote that certainly opens a string.
	opens []bool
	// relays means that some program in the text may run its arguments as code.
	relays bool
	// runVariables are the variables whose values may be run.
	runVariables map[string]bool
}

// dataEnd returns where s stops being certain to be data.
func (sh *shell) dataEnd(s span) int {
	if sh.runVariables[s.name] || sh.runs[s.start] {
		return s.start
	}
	if s.start > 0 && sh.opens[s.start-1] && !sh.relays {
		return s.end
	}
	for i := s.start; i < s.end; i++ {
		if sh.runs[i] || isOperator(sh.text[i]) && sh.relays {
			for i > s.start && isBlank(sh.text[i-1]) {
				i--
			}
			return i
		}
		if c := sh.text[i]; c == '<' || c == '>' {
			return i
		}
	}
	return s.end
}

func isOperator(c byte) bool {
	return c == ';' || c == '|' || c == '&' || c == '(' || c == ')' || c == '`' || c == '\n' || c == '\r'
}

func readShell(text string) *shell {
	sh := &shell{text: text, runs: make([]bool, len(text)), opens: make([]bool, len(text)), runVariables: map[string]bool{}}
	sh.markCommands()
	sh.markQuotes()
	return sh
}

func (sh *shell) markCommands() {
	text := sh.text
	expected := true  // the next word may be a command
	launched := false // and a launcher's options may come first
	operand := false  // the next word may also be the value of an option or a redirection
	for i := 0; i < len(text); {
		switch c := text[i]; {
		case c == '\\' && at(text, i+1) == '\n':
			i += 2
			continue
		case isOperator(c) && (c != '&' || at(text, i-1) != '>'):
			expected, launched, operand = true, false, false
			fallthrough
		case isBlank(c) || isQuote(c) || c == '\\' || c == '&':
			i++
			continue
		}
		start := i
		i = skip(text, i, func(c byte) bool { return !isBlank(c) && !isOperator(c) })
		if at(text, i) == '\n' && text[i-1] == '\\' {
			i--
		}
		word := strings.TrimRight(text[start:i], `"'`)
		role := roleOf(path.Base(word))
		sh.relays = sh.relays || role == relay || role == shellProgram || role == printer && expected
		if !expected {
			expected = role == commandFlag || role == shellProgram
			launched = expected
			continue
		}
		name := skip(word, 0, isIdent)
		if name > 0 && at(word, name) == '=' {
			continue
		}
		sh.runs[start] = true
		if word[0] == '$' {
			variable := strings.TrimLeft(word, "${")
			sh.runVariables[variable[:skip(variable, 0, isIdent)]] = true
			delete(sh.runVariables, "")
		}
		switch {
		case role == launcher || role == shellProgram:
			launched, operand = true, false
		case role == relay:
			launched, operand = true, true
		case strings.ContainsAny(word, "<>") || launched && word[0] == '-':
			operand = true
		case operand || launched && isDigit(word[0]):
			operand = false
		default:
			expected = false
		}
	}
}

// markQuotes follows quoting until something appears that has quoting rules of its own.
func (sh *shell) markQuotes() {
	var quote byte
	for i := 0; i < len(sh.text); i++ {
		switch c, next := sh.text[i], at(sh.text, i+1); {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
		case c == '\\':
			i++
		case c == '`' || c == '$' && (next == '(' || next == '{' || next == '\''):
			return
		case quote != 0:
		case c == '#' || c == '<' && next == '<':
			return
		case isQuote(c):
			quote, sh.opens[i] = c, true
		}
	}
}

// role is what a word means for the words after it.
type role int

const (
	ordinary     role = iota
	launcher          // runs the command that follows its options
	relay             // takes an operand, or joins its arguments into code
	shellProgram      // runs text as code
	printer           // its arguments may end up in a script
	commandFlag       // a flag whose value is a command
)

func roleOf(word string) role {
	switch word {
	case "sudo", "doas", "env", "exec", "command", "builtin", "nice", "nohup", "stdbuf", "timeout", "time", "xargs",
		"setsid", "strace", "ionice", "busybox", "toybox", "npx", "if", "then", "elif", "else", "while", "until", "do", "!", "{":
		return launcher
	case "eval", "ssh", "su", "watch", "parallel", "flock", "chroot", "trap", "alias", "tmux", "screen":
		return relay
	case "sh", "bash", "zsh", "dash", "ksh", "fish":
		return shellProgram
	case "echo", "printf":
		return printer
	case "-exec", "-execdir", "-ok":
		return commandFlag
	}
	return ordinary
}
