package policy

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"approvalbot/core/policy/exchange"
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

func (r Regexp) String() string {
	if r.re == nil {
		return ""
	}
	return r.re.String()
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

// EnvName is the name of an environment variable. A final * stands for any ending.
type EnvName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *EnvName) UnmarshalText(text []byte) error {
	stem := strings.TrimSuffix(string(text), "*")
	if stem == "" || strings.ContainsFunc(stem, func(r rune) bool { return !alphanumeric(r) && r != '_' }) {
		return fmt.Errorf("%q is not a variable's name; write it like CI or LC_*", text)
	}
	if named(steeringEnv, stem) {
		return fmt.Errorf("%s changes which code runs, so it is never harmless; remove it", text)
	}
	*n = EnvName(text)
	return nil
}

var (
	// displayEnv are the overrides that a shell may be given.
	displayEnv = []EnvName{"TERM", "LANG", "LC_*", "COLORTERM", "NO_COLOR", "FORCE_COLOR"}
	// steeringEnv decide what a shell or the loader runs.
	steeringEnv = []EnvName{
		"PATH", "path", "HOME", "IFS", "ENV", "CDPATH", "PWD", "SHELL", "SHELLOPTS", "PS4", "ZDOTDIR", "GLOBIGNORE",
		"EXECIGNORE", "BASH*", "LD_*", "DYLD_*", "GCONV_PATH", "APPROVALBOT_*",
	}
)

func named(list []EnvName, name string) bool {
	return slices.ContainsFunc(list, func(n EnvName) bool {
		stem, open := strings.CutSuffix(string(n), "*")
		return name == stem || open && strings.HasPrefix(name, stem)
	})
}
