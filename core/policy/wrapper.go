package policy

import (
	"slices"
	"strings"

	"approvalbot/core/policy/argv"
)

// wrapper is a program that starts the rest of its arguments unchanged.
type wrapper struct {
	flags       argv.Spec
	operands    int // of its own, before the command
	leavesFiles bool
}

var (
	envWrapper    = wrapper{flags: argv.Spec{Value: []string{"-u", "--unset"}, Exact: true}}
	niceWrapper   = wrapper{flags: argv.Spec{Value: []string{"-n", "--adjustment"}, Numbers: true, Exact: true}}
	nohupWrapper  = wrapper{leavesFiles: true}
	stdbufWrapper = wrapper{flags: argv.Spec{Value: []string{"-i", "-o", "-e", "--input", "--output", "--error"}, Exact: true}}
	timeWrapper   = wrapper{operands: 1, flags: argv.Spec{
		Bool:  []string{"-v", "--verbose", "--foreground", "--preserve-status"},
		Value: []string{"-k", "-s", "--kill-after", "--signal"},
		Exact: true,
	}}
	flockWrapper = wrapper{operands: 1, leavesFiles: true, flags: argv.Spec{
		Bool: []string{
			"-s", "-x", "-e", "-n", "-o", "-F", "--shared", "--exclusive", "--nb", "--nonblock", "--close", "--no-fork", "--verbose",
		},
		Value: []string{"-w", "-E", "--wait", "--timeout", "--conflict-exit-code"},
		Exact: true,
	}}
)

func wrapperNamed(name string) *wrapper {
	switch name {
	case "env":
		return &envWrapper
	case "nice":
		return &niceWrapper
	case "nohup":
		return &nohupWrapper
	case "stdbuf":
		return &stdbufWrapper
	case "timeout":
		return &timeWrapper
	case "flock":
		return &flockWrapper
	}
	return nil
}

func isShell(name string) bool {
	return name == "sh" || name == "bash" || name == "zsh" || name == "dash" || name == "ash"
}

func isMultiplexer(name string) bool { return name == "busybox" || name == "toybox" }

// carries reports whether a program starts another that its arguments name. No grant is stored for one.
func carries(name string) bool {
	switch name {
	case "sudo", "doas", "su", "runuser", "pkexec", "xargs", "parallel", "setsid", "ionice", "chrt", "taskset", "time",
		"watch", "strace", "ltrace", "unshare", "nsenter", "chroot", "script", "caffeinate", "setpriv", "prlimit",
		"command", "builtin", "exec", "noglob", "nocorrect":
		return true
	}
	return isMultiplexer(name) || wrapperNamed(name) != nil
}

// unwrap adds what a wrapper starts, and reports whether the call was one.
func (p *plan) unwrap(c *call) bool {
	name := c.program.name
	switch w := wrapperNamed(name); {
	case w != nil:
		return p.unwrapProgram(c, w)
	case isShell(name):
		return p.unwrapShell(c, 1)
	case isMultiplexer(name) && len(c.words) > 1 && isShell(c.words[1].text):
		return p.unwrapShell(c, 2)
	}
	return false
}

func (p *plan) unwrapProgram(c *call, w *wrapper) bool {
	words, inner := c.words, c.scope
	inner.env = slices.Clip(inner.env)
	scan := w.flags.Scan(texts(c.args()))
	for scan.Next() && scan.Token.Flag != "" {
		if w == &envWrapper {
			unset := words[1+scan.Token.Index]
			p.assign(&inner, assignment{name: scan.Token.Value, span: c.src.locate(unset.span), value: word{expands: variable}})
		}
	}
	if scan.Err != nil {
		if len(words) > 2 || scan.Err.Flag != "--version" && scan.Err.Flag != "--help" {
			p.notUnderstood(c.scope, words[1+scan.Err.Index].span, "with this flag, what "+c.program.name+" starts cannot be checked")
		}
		return false
	}
	next := len(words)
	if scan.Token.Flag == "" && len(words) > 1 {
		next = min(1+scan.Token.Index+w.operands, next)
	}
	for ; w == &envWrapper && next < len(words) && strings.Contains(words[next].text, "="); next++ {
		name, value, _ := strings.Cut(words[next].text, "=")
		p.assign(&inner, assignment{name: name, value: word{text: value}, span: c.src.locate(words[next].span)})
	}
	if i := firstExpanding(words[1:next]); i >= 0 {
		p.notUnderstood(c.scope, words[1+i].span, "once expanded, this could change what "+c.program.name+" starts")
	}
	if next == len(words) || !p.deeper(&inner) {
		return false
	}
	inner.leavesFiles = inner.leavesFiles || w.leavesFiles
	switch first := words[next]; {
	case w == &flockWrapper && (first.text == "-c" || first.text == "--command") && next+2 == len(words):
		c.role, c.words = wraps, words[:next+1]
		p.wrappedText(c, inner, words[next+1])
	case strings.HasPrefix(first.text, "-"):
		p.notUnderstood(c.scope, first.span, "with this flag, what "+c.program.name+" starts cannot be checked")
		return false
	default:
		c.role, c.words = wraps, words[:next]
		p.launch(&call{scope: inner, span: c.span, words: words[next:], at: c.at}, false)
	}
	return true
}

// unwrapShell handles sh -c TEXT. The shell's own arguments start at words[i].
func (p *plan) unwrapShell(c *call, i int) bool {
	words, hasText, odd := c.words, false, -1
	for ; i < len(words) && len(words[i].text) > 1 && (words[i].text[0] == '-' || words[i].text[0] == '+'); i++ {
		flag := words[i].text
		if flag == "--" {
			i++
			break
		}
		plain := flag == "--login" || flag == "--noprofile" || flag == "--norc"
		at := i
		if flag[1] != '-' {
			hasText = hasText || strings.Contains(flag, "c")
			plain = flag[0] == '-' && strings.Trim(strings.TrimSuffix(flag[1:], "o"), "celux") == ""
		}
		if flag == "--rcfile" || flag == "--init-file" || flag[1] != '-' && strings.ContainsAny(flag, "oO") {
			i++
			plain = plain && i < len(words) && slices.Contains([]string{"pipefail", "errexit", "nounset"}, words[i].text)
		}
		if !plain {
			odd = at
		}
	}
	inner := c.scope
	if !hasText || i >= len(words) || !p.deeper(&inner) {
		return false
	}
	if odd >= 0 {
		p.notUnderstood(c.scope, words[odd].span, "this flag changes how the shell reads its text")
	}
	c.role, c.words = wraps, slices.Concat(words[:i], words[i+1:])
	p.wrappedText(c, inner, words[i])
	return true
}

// wrappedText adds the calls in the text that a shell wrapper is given.
func (p *plan) wrappedText(c *call, inner scope, text word) {
	if !text.literal() {
		p.notUnderstood(c.scope, text.span, "the shell's text is only known once it has been expanded")
	}
	inner.src = c.src.inner(text.text, text.span)
	if !c.guessed {
		c.src.edits = append(roomy(c.src.edits), edit{span: text.span, inner: inner.src})
		c.wrapped = inner.src
	}
	p.text(inner, c.at)
}
