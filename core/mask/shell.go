package mask

import (
	"maps"
	"path"
	"strings"
)

// shell is a cautious reading of a text as shell code. It looks inside quotes
// too, because quoted text is often handed to another shell.
type shell struct {
	text string
	// runs marks the first byte of each word that may be a command, or an assignment before one.
	runs []bool
	// opens marks each quote that certainly opens a string.
	opens []bool
	// relays means that some program in the text may run its arguments as code.
	relays bool
	// runVariables are the variables whose values may be run.
	runVariables map[string]bool
}

// dataEnd returns where s stops being certain to be data. What lies before from is known to be.
func (sh *shell) dataEnd(s span, from int) int {
	if sh.runVariables[s.name] || sh.runs[s.start] {
		return s.start
	}
	if s.start > 0 && sh.opens[s.start-1] && !sh.relays {
		return s.end
	}
	from = max(from, s.start)
	for i := from; i < s.end; i++ {
		if sh.runs[i] || isOperator(sh.text[i]) && sh.relays {
			for i > from && isBlank(sh.text[i-1]) {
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

// position is where a word stands in a simple command.
type position struct {
	command  bool   // the word may be the command
	launcher string // whose options may come first
	operand  bool   // the word may also be the value of an option or a redirection
	target   bool   // or the host, lock or folder that a relay takes
}

// after returns the position that follows a word which may be the command.
func (p position) after(word string, r role) position {
	switch launched := p.launcher != ""; {
	case r == launcher || r == shellProgram || r == relay:
		return position{command: true, launcher: path.Base(word), target: r == relay}
	case strings.ContainsAny(word, "<>"):
		p.operand = true
	case launched && word[0] == '-':
		p.operand = !isSwitch(p.launcher, word)
	case p.operand:
		p.operand = false
	case p.target || launched && isDigit(word[0]):
		p.target = false
	default:
		return position{}
	}
	return p
}

// isSwitch knows the common options that take no value. Any other is assumed to take one.
func isSwitch(program, option string) bool {
	switch program + " " + option {
	case "sudo -E", "sudo -H", "sudo -i", "sudo -n", "env -i", "npx -y", "npx --yes", "ssh -t":
		return true
	}
	return option == "--" || roleOf(program) == shellProgram && strings.Trim(option, "-celux") == ""
}

func (sh *shell) markCommands() {
	text := sh.text
	copied := map[string]bool{} // the variables that others are set from
	here := position{command: true}
	// A quoted word before the command may hold blanks. Reading goes on inside it, and resumes at its end.
	var resume position
	resumeAt := 0
	for i := 0; i < len(text); {
		if i >= resumeAt && resume.command {
			here, resume = resume, position{}
		}
		switch c := text[i]; {
		case c == '\\' && at(text, i+1) == '\n':
			i += 2
			continue
		case isOperator(c) && (c != '&' || at(text, i-1) != '>'):
			// What is glued to a substitution may be the rest of an assignment.
			here = position{command: true, operand: (c == ')' || c == '`') && !isBlank(at(text, i+1))}
			fallthrough
		case isBlank(c):
			i++
			continue
		}
		whole := i
		start := skip(text, i, func(c byte) bool { return isQuote(c) || c == '&' })
		i = skip(text, start, func(c byte) bool { return !isBlank(c) && !isOperator(c) })
		if i > start && at(text, i) == '\n' && text[i-1] == '\\' {
			i--
		}
		word := strings.TrimRight(text[start:i], `"'`)
		r := roleOf(path.Base(strings.TrimPrefix(word, `\`)))
		sh.relays = sh.relays || r == relay || r == shellProgram || r == printer && here.command
		switch name := skip(word, 0, isIdent); {
		case word == "":
		case !here.command:
			if r == commandFlag || r == shellProgram {
				here = position{command: true, launcher: path.Base(word)}
			}
			continue
		case name > 0 && at(word, name) == '=':
			sh.runs[start] = true
			addVariables(copied, word)
		default:
			sh.runs[start] = true
			addVariables(sh.runVariables, path.Base(word))
			here = here.after(word, r)
		}
		if here.command && whole >= resumeAt {
			if resumeAt = quotedWordEnd(text, whole); resumeAt > i {
				resume = here
			}
		}
	}
	if len(sh.runVariables) > 0 {
		maps.Copy(sh.runVariables, copied)
	}
}

func quotedWordEnd(text string, i int) int {
	for quote := byte(0); i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote == 0 && (isBlank(c) || isOperator(c)):
			return i
		case quote == 0 && isQuote(c):
			quote = c
		case c == quote:
			quote = 0
		}
	}
	return len(text)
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
