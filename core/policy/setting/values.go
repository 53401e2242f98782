package setting

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/shell"
)

type (
	// RawShell says what becomes of text with shell syntax in it.
	RawShell string
	// UnboundRuntime says what bot run does about code that it cannot pin.
	UnboundRuntime string
	// AlwaysScope says how much a plain allow-always stores.
	AlwaysScope string
	// Preset names a built-in set of read-only programs.
	Preset string
)

// The values of the keys above.
const (
	RawShellParse RawShell = "parse"
	RawShellMiss  RawShell = "miss"

	UnboundDeny UnboundRuntime = "deny"
	UnboundAsk  UnboundRuntime = "ask"

	AlwaysExact   AlwaysScope = "exact"
	AlwaysProgram AlwaysScope = "program"

	PresetNone   Preset = "none"
	PresetCoding Preset = "coding"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *RawShell) UnmarshalText(text []byte) error {
	return exchange.OneOf(r, text, RawShellParse, RawShellMiss)
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (u *UnboundRuntime) UnmarshalText(text []byte) error {
	return exchange.OneOf(u, text, UnboundDeny, UnboundAsk)
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *AlwaysScope) UnmarshalText(text []byte) error {
	return exchange.OneOf(a, text, AlwaysExact, AlwaysProgram)
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Preset) UnmarshalText(text []byte) error {
	return exchange.OneOf(p, text, PresetCoding, PresetNone)
}

// Glob is a pattern in which * and ? stay within one folder and ** crosses folders.
type Glob string

// UnmarshalText implements encoding.TextUnmarshaler.
func (g *Glob) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("the pattern is empty; write a name such as ls or a glob such as /usr/bin/*")
	}
	if !doublestar.ValidatePattern(string(text)) {
		return fmt.Errorf("%q is not a valid glob; close each [ and {, or put a backslash before it", text)
	}
	*g = Glob(text)
	return nil
}

// Match reports whether the whole of name fits the pattern.
func (g Glob) Match(name string) bool {
	ok, _ := doublestar.Match(string(g), name) // a bad pattern matches nothing
	return ok
}

// Regexp is a regular expression in Go's syntax. The zero value is unset.
type Regexp struct{ re *regexp.Regexp }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Regexp) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*r = Regexp{}
		return nil
	}
	re, err := regexp.Compile(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a valid regular expression (RE2 syntax, which has no lookaround): %w", text, err)
	}
	r.re = re
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (r Regexp) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// IsSet reports whether there is an expression.
func (r Regexp) IsSet() bool { return r.re != nil }

// Match reports whether the expression fits some part of text. An unset one fits everything.
func (r Regexp) Match(text string) bool { return r.re == nil || r.re.MatchString(text) }

func (r Regexp) String() string {
	if r.re == nil {
		return ""
	}
	return r.re.String()
}

// LiteralStart is the text that everything a glob matches starts with.
func (g Glob) LiteralStart() string {
	if i := strings.IndexAny(string(g), `*?[{\`); i >= 0 {
		return strings.TrimSuffix(string(g[:i]), "/") // a/** matches a
	}
	return string(g)
}

// LiteralStart is the text that everything an anchored expression matches starts with.
func LiteralStart(expression string) string {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil || tree.Op != syntax.OpConcat || tree.Sub[0].Op != syntax.OpBeginText {
		return ""
	}
	if next := tree.Sub[1]; next.Op == syntax.OpLiteral && next.Flags&syntax.FoldCase == 0 {
		return string(next.Rune)
	}
	return ""
}

// TrustedDir is a folder whose programs are what their names say.
type TrustedDir string

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *TrustedDir) UnmarshalText(text []byte) error {
	if s := string(text); !path.IsAbs(s) && !strings.HasPrefix(s, "~/") {
		return fmt.Errorf("%q would be a different folder for every command; start it with / or ~/", text)
	}
	*d = TrustedDir(text)
	return nil
}

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

// EnvName is the name of an environment variable. A final * stands for any ending.
type EnvName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *EnvName) UnmarshalText(text []byte) error {
	stem := strings.TrimSuffix(string(text), "*")
	if stem == "" || strings.Trim(stem, nameCharacters) != "" {
		return fmt.Errorf("%q is not a variable's name; write it like CI or LC_*", text)
	}
	if shell.IsSteeringVariable(stem) {
		return fmt.Errorf("%s changes which code runs, so it is never harmless; remove it", text)
	}
	*n = EnvName(text)
	return nil
}
