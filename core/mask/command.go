package mask

import (
	"slices"
	"strings"

	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/programs"
)

// command is what the finder knows of the pipeline that it is in. It goes by words and operators alone, so that it
// also works inside quotes, in a diff and in a log.
type command struct {
	passwords programs.Passwords
	operands  int
	// inputs are the texts that the pipeline is fed with. Operators before inputEnd stand inside one.
	inputs   []span
	inputEnd int
	// delimiter ends the here-document that follows the line.
	delimiter string
	// secretInput means that a program reads a secret from the inputs, and toCredential that they go to a credential's file.
	secretInput, toCredential bool
	// edits means that the program is sed, whose script is an input to the files that it names.
	edits bool
	// patches means that the program applies a patch, which may change a credential.
	patches bool
}

// operator follows the shell's operators, and returns where to go on.
func (f *finder) operator(i int) int {
	text, cmd := f.text, &f.command
	switch c, rest := text[i], text[i:]; {
	case i < cmd.inputEnd:
	case strings.HasPrefix(rest, "<<<"):
		f.noteInput(i + len("<<<"))
		return i + len("<<<")
	case strings.HasPrefix(rest, "<<"):
		start := skip(text, i+2, func(c byte) bool { return isBlank(c) || isQuote(c) || c == '-' || c == '\\' })
		cmd.delimiter = text[start:skip(text, start, isWord)]
		return i + 2
	case c == '>' || cmd.edits && isBlank(c):
		f.noteTarget(i + 1)
	case c == '|' && at(text, i+1) != '|' && at(text, i-1) != '|':
		cmd.passwords, cmd.operands = programs.Passwords{}, 0
	case c == '\n' && at(text, i-1) != '\\' && !programs.EndsIn(text[:i], "|", "| "):
		f.endCommand(i)
	case (c == ';' || c == '|' || c == '&' && at(text, i+1) == '&') && cmd.delimiter == "":
		f.endCommand(i)
	}
	return i + 1
}

// noteInput records the quoted texts from i on, and the words after them up to the next operator.
func (f *finder) noteInput(i int) {
	text := f.text
	for {
		input := span{start: skip(text, i, isBlank), input: true}
		quote := at(text, input.start)
		quoted := isQuote(quote) && strings.IndexByte(text[input.start+1:], quote) >= 0
		if quoted {
			input.start++
			input.end = input.start + strings.IndexByte(text[input.start:], quote)
		} else {
			end := skip(text, input.start, func(c byte) bool { return !isOperator(c) && c != '<' && c != '>' })
			input.end = input.start + len(strings.TrimRight(text[input.start:end], " \t\\$"))
		}
		f.command.inputs, f.command.inputEnd = append(f.command.inputs, input), input.end
		i = input.end + 1
		if !quoted || !isBlank(at(text, i)) {
			return
		}
	}
}

// noteTarget looks at the file that the word at i names, to which the pipeline writes.
func (f *finder) noteTarget(i int) {
	text := ahead(f.text, i)
	start := skip(text, i, func(c byte) bool { return isBlank(c) || isQuote(c) })
	end := skip(text, start, func(c byte) bool { return c > ' ' && !isOperator(c) && !isQuote(c) && c != '<' && c != '>' })
	if end > start && preset.Credential(text[start:end]) {
		f.command.toCredential = true
	}
}

// endGroup hands on the inputs of a group that ends at i, if the whole group writes to a credential.
func (f *finder) endGroup(i int) {
	redirect := skip(f.text, i+1, isBlank)
	if at(f.text, i-1) > ' ' || at(f.text, redirect) != '>' {
		return
	}
	f.noteTarget(skip(f.text, redirect, func(c byte) bool { return c == '>' }))
	if f.command.toCredential {
		f.command.inputs, f.grouped = append(f.command.inputs, f.grouped...), nil
	}
}

// startsCommand reports whether the word at start may be a command's first, and not an argument.
func (f *finder) startsCommand(start int) bool {
	before := strings.TrimRight(f.text[max(0, start-maxLookahead):start], " \t")
	return !isIdent(at(before, len(before)-1)) || slices.Contains([]string{"RUN", "then", "else", "do", "sudo"}, f.previous)
}

// endCommand records the pipeline's inputs if they turned out to be secret.
func (f *finder) endCommand(i int) {
	cmd := f.command
	f.command = command{inputs: cmd.inputs[:0]}
	if !cmd.secretInput && !cmd.toCredential && !cmd.patches {
		f.grouped = append(f.grouped, cmd.inputs...)
		return
	}
	if cmd.delimiter != "" && i >= f.blockEnd {
		body := span{start: min(i+1, len(f.text)), input: true}
		body.end = body.start
		for line := range strings.Lines(f.text[body.start:]) {
			if strings.TrimSpace(line) == cmd.delimiter {
				break
			}
			body.end += len(line)
		}
		f.blockEnd = body.end
		cmd.inputs = append(cmd.inputs, body)
	}
	for _, input := range cmd.inputs {
		switch {
		case cmd.toCredential:
			f.spans = appendValues(f.spans, f.text, input)
		case cmd.secretInput:
			f.spans = appendLiterals(f.spans, f.text, input)
		default:
			f.spans = appendCredentials(f.spans, f.text, input)
		}
	}
}

// argument follows a word of a command, for the programs that take a secret which no name gives away.
func (f *finder) argument(start, end int) {
	text, word, cmd := f.text, f.text[start:end], &f.command
	before := at(text, start-1)
	if cmd.edits && at(text, end) == '=' && !isOption(word) && at(text, end+1) != '.' { // s/^NAME=.*/NAME=value/
		setting := text[start:skip(ahead(text, end), end, func(c byte) bool { return c > ' ' && !isOperator(c) && !isQuote(c) && c != '#' })]
		if slash := strings.LastIndexByte(setting, '/'); before == '/' && slash >= 0 {
			setting = setting[:slash]
		}
		cmd.inputs = append(cmd.inputs, span{start: start, end: start + len(setting)})
	}
	if before == '/' && !strings.HasSuffix(text[:start], "bin/") || before == '.' || at(text, end) == ':' && !isOption(word) {
		return
	}
	if passwords, ok := programs.PasswordsOf(f.previous, word); ok {
		cmd.secretInput = cmd.secretInput || passwords.Input
		if !isOption(word) || passwords.Operand > 0 {
			cmd.passwords, cmd.operands = passwords, 0
			return
		}
	}
	switch {
	case (word == "echo" || word == "printf") && isBlank(at(text, end)) && start >= cmd.inputEnd && f.startsCommand(start):
		f.noteInput(skipPrintOptions(text, end))
	case word == "apply_patch" || word == "patch" && f.startsCommand(start) || word == "apply" && f.previous == "git":
		cmd.patches = true
	case word == "sed":
		cmd.edits = true
	case word == "tee" || f.previous == "tee" && word == "-a":
		f.noteTarget(end)
	}
	switch p := &cmd.passwords; {
	case *p == programs.Passwords{}:
	case p.InputOptions != "" && slices.Contains(strings.Fields(p.InputOptions), word):
		cmd.secretInput = true
	case isOption(word) && (isBlank(before) || isQuote(before)):
		f.passwordOption(start, end)
	case isBlank(at(text, end)) && slices.Contains(strings.Fields(p.Options), word): // a subcommand, as in redis-cli AUTH x
		f.optionValue(end)
	case p.Settings && at(text, end) == '=' && !isOption(word):
		f.value("", end+1, 0)
	case p.Operand > 0 && (isBlank(before) || isQuote(before) && isBlank(at(text, start-2))):
		cmd.operands++
		if cmd.operands == p.Operand {
			f.value("", start, enclosingQuote(text, start))
		}
	}
}

// skipPrintOptions returns where the text that echo or printf is given starts.
func skipPrintOptions(text string, i int) int {
	i = skip(text, i, isBlank)
	for _, lead := range [...]string{"-n ", "-e ", "-ne ", "-en ", "%s ", `'%s' `, `"%s" `, `'%s\n' `, `"%s\n" `} {
		if strings.HasPrefix(text[i:], lead) {
			i = skip(text, i+len(lead), isBlank)
		}
	}
	return i
}

// passwordOption finds the secret that one of the current program's options holds.
func (f *finder) passwordOption(start, end int) {
	text, p := f.text, &f.command.passwords
	option, value := text[start:end], end
	if !strings.HasPrefix(option, "--") {
		letter := skip(text[:end], start+1, func(c byte) bool { return strings.IndexByte(p.Switches, c) >= 0 })
		option, value = "-"+text[letter:min(letter+1, end)], min(letter+1, end)
	}
	has := func(options string) bool { return slices.Contains(strings.Fields(options), option) }
	if at(text, value) == '=' {
		value++
	}
	switch {
	case has(p.Pairs):
		user := skip(text, nextArgument(text, value), func(c byte) bool { return isQuote(c) || c == '\\' })
		separator := skip(ahead(text, user), user, func(c byte) bool { return isWord(c) || c >= 0x80 || strings.IndexByte(`.@+/\${}`, c) >= 0 })
		if c := at(text, separator); c == ':' && at(text, separator+1) == ' ' || c == ':' && isQuote(at(text, separator+1)) && separator-user >= minToken {
			f.opaque(user, separator, minToken) // a key in place of the user, and no password
		} else if c == ':' || c == '%' || c == ',' {
			f.value("", separator+1, enclosingQuote(text, user))
		}
	case option == "-b" && p.Pairs != "" && !strings.Contains(restOfLine(text, value), "="): // curl's file of cookies
	case has(p.Options) && nextArgument(text, value) > value:
		f.optionValue(value)
		p.Options = strings.Replace(p.Options, option, "", 1) // sshpass -p x ssh -p 22
	case has(p.Options) || has(p.Attached):
		f.value("", value, 0)
		p.Options = strings.Replace(p.Options, option, "", 1)
	}
}
