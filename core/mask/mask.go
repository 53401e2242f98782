// Package mask prepares untrusted text for people: it hides secrets and makes
// invisible characters visible.
//
// An approver must still see what a command does. Where a secret cannot be told
// from code, the text stays readable: shell syntax is never hidden, and nor is a word
// that the shell reader takes for a program. Time and memory grow with the text's length.
package mask

import (
	"cmp"
	"slices"
	"strings"

	"approvalbot/core/mask/visible"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/programs"
)

// Hidden stands in for a secret.
const Hidden = "***"

// minKnown keeps a trivial literal, such as "1", from blanking ordinary text.
const minKnown = 6

// span is a byte range that holds a secret.
type span struct {
	start, end int
	// opaque means that its form proves it a secret wherever it stands.
	opaque bool
	// input means that it is what a pipeline is fed with.
	input bool
	// script means that it is a part of a shell script, in which only what is assigned is secret.
	script bool
	// line is the offset of the first word on its line, if that is a line of a here-document.
	line int
	// name is the key that it is the value of.
	name string
}

// Visible is visible.Text.
func Visible(text string) string { return visible.Text(text) }

// Line is visible.Line.
func Line(text string) string { return visible.Line(text) }

// Secrets hides the secrets that it recognises in text. Shell syntax and the
// words that a shell would run are kept, and masking twice changes nothing.
func Secrets(text string) string { return settle(find(text, false)) }

// Text is Secrets for what no shell is given, such as prose or a diff. It also hides what a sentence or Markdown
// says is a secret, and the parts of a value that a shell would run or expand.
func Text(text string) string { return (*Masker)(nil).Text(text) }

// settle repeats masking, because hiding part of a badly quoted text can change how the rest reads.
func settle(f *finder) string {
	const maxPasses = 8
	for range maxPasses {
		masked := f.hide()
		if masked == f.text {
			break
		}
		f = find(masked, f.notRun)
	}
	return f.text
}

// Env returns the value of an environment variable as it may be shown.
func Env(name, value string) string {
	f := find(value, false)
	if programs.SecretName(name) && value != "" || isSecretNumber(name, value) {
		f.spans = append(f.spans, span{end: len(value), opaque: true})
	}
	return settle(f)
}

// InCommand returns what is hidden of a command and its variables, so that it can be hidden in the output too.
func InCommand(command exchange.Command) (secrets []string) {
	f := find(command.Display(), false)
	secret := f.secretBytes()
	for _, s := range f.spans {
		if s.start < s.end && secret[s.start] && secret[s.end-1] {
			secrets = append(secrets, f.text[s.start:s.end])
		}
	}
	for name, value := range command.Env {
		if Env(name, value) != value {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// member returns the name by which Env should know a key that stands under another. It differs from the key
// if only the parent makes it a secret's, as with credentials.pin or passwords.alice.
func member(parent, key string) string {
	switch {
	case holdsSecrets(parent) && !slices.Contains([]string{"description", "external", "source", "target", "environment", "create"}, key):
		if name := "SECRET_" + strings.ToUpper(key); programs.SecretName(name) {
			return name
		}
	case (key == "key" || key == "pin") && programs.SecretName(parent+"."+key):
		return parent + "." + key
	}
	return key
}

// holdsSecrets reports whether a key names a mapping whose values are secret.
func holdsSecrets(key string) bool {
	return programs.EndsIn(key, "passwords", "stringData") || strings.EqualFold(key, "secrets")
}

// Masker is Secrets for a program that knows some secrets by value. A nil Masker knows none.
type Masker struct{ known []string }

// New returns a Masker that also hides the given literals.
func New(known ...string) *Masker {
	return &Masker{known: slices.DeleteFunc(slices.Clone(known), func(s string) bool { return len(s) < minKnown })}
}

// Secrets hides the known literals and all that the function Secrets does.
func (m *Masker) Secrets(text string) string { return settle(m.find(text, false)) }

// Text hides the known literals and all that the function Text does.
func (m *Masker) Text(text string) string { return settle(m.find(text, true)) }

func (m *Masker) find(text string, notRun bool) *finder {
	f := find(text, notRun)
	if m == nil {
		return f
	}
	for _, secret := range m.known {
		for at := 0; ; {
			i := strings.Index(text[at:], secret)
			if i < 0 {
				break
			}
			at += i + len(secret)
			f.spans = append(f.spans, span{start: at - len(secret), end: at, opaque: true})
		}
	}
	return f
}

// Shortened is Secrets for a short text whose parts may have been cut at a "…", in the middle of a known literal.
func (m *Masker) Shortened(text string) string {
	parts := strings.Split(m.Secrets(text), "…")
	for i := 0; m != nil && i < len(parts)-1; i++ {
		cut := 0
		for _, secret := range m.known {
			for n := max(minKnown, cut+1); n <= min(len(secret), len(parts[i])); n++ {
				if strings.HasSuffix(parts[i], secret[:n]) {
					cut = n
				}
			}
		}
		if cut > 0 {
			parts[i] = parts[i][:len(parts[i])-cut] + Hidden
		}
	}
	return strings.Join(parts, "…")
}

// Env is the function Env, and hides the known literals too.
func (m *Masker) Env(name, value string) string { return m.Secrets(Env(name, value)) }

// hide returns the text without the secrets that were found in it.
func (f *finder) hide() string {
	if len(f.spans) == 0 {
		return f.text
	}
	return without(f.text, f.secretBytes())
}

// secretBytes says for each byte of the text whether it is to be hidden.
func (f *finder) secretBytes() []bool {
	text, spans := f.text, f.spans
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	code := code{text: text, relays: f.relays}
	if !f.notRun && slices.ContainsFunc(spans, func(s span) bool { return !s.opaque }) {
		code.read()
	}
	secret := make([]bool, len(text))
	done := 0
	for _, s := range spans {
		if !s.opaque && s.start < s.end {
			s.end = code.dataEnd(s, done)
		}
		for done = max(done, s.start); done < s.end; done++ {
			secret[done] = !isSyntax(text, done) && (!isBlank(text[done]) || done > 0 && secret[done-1] && at(text, done+1) != '#')
		}
	}
	return secret
}

// without replaces each run of secret bytes.
func without(text string, secret []bool) string {
	var out strings.Builder
	out.Grow(len(text))
	for i := range len(text) {
		if !secret[i] {
			out.WriteByte(text[i])
		} else if i == 0 || !secret[i-1] {
			out.WriteString(Hidden)
		}
	}
	return out.String()
}

// isSyntax reports whether the byte at i is one that masking never swallows.
func isSyntax(text string, i int) bool {
	switch c := text[i]; c {
	case ';', '|', '&', '<', '>', '(', ')', '`', '\'', '"', '\\':
		return true
	case '#':
		return isBlank(at(text, i-1))
	case '$':
		return at(text, i+1) == '('
	default:
		return c < ' ' && c != '\t'
	}
}

// at is text[i], or zero outside the text.
func at(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// skip returns the first index from i on whose byte is not in the class.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isAlpha(c byte) bool { return isUpper(c) || 'a' <= c && c <= 'z' }
func isIdent(c byte) bool { return isAlpha(c) || isDigit(c) || c == '_' }
func isWord(c byte) bool  { return isIdent(c) || c == '-' }
func isBlank(c byte) bool { return c == ' ' || c == '\t' }
func isQuote(c byte) bool { return c == '"' || c == '\'' }
