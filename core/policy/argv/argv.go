// Package argv splits a program's arguments into flags and operands the way GNU getopt_long does,
// and stops at the first one that its Spec does not vouch for.
package argv

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Number is the Flag of a token such as -20.
const Number = "-NUM"

// Spec lists a program's flags, each written with its dashes: "-n", "--lines".
//
// Unless Exact is set, a long flag may be shortened to any prefix that only one listed flag has. List
// every long flag that the program knows, if only under Denied, so that a prefix means the same to both.
type Spec struct {
	Bool     []string // take no value
	Value    []string // take a value, attached or as the next argument
	Optional []string // take a value only when it is attached: --color=never, -U3
	Denied   []string // refused, even if another list has them too
	Numbers  bool     // -20 is a flag
	Exact    bool     // long flags cannot be shortened
	// SingleDash means that -name is one flag, which may also be written --name, as in Go's tools.
	SingleDash bool
}

// Token is one flag or operand. A bundle such as -la yields a token for each letter.
type Token struct {
	Index int    // the argument that holds Value; for a flag without one, the flag itself
	Flag  string // as the Spec spells it, or Number; empty for an operand
	Value string // the flag's value, the digits of a Number, or the operand
	// AfterDashes marks an operand that follows "--".
	AfterDashes bool
}

// Fault says what is wrong with a flag. Its text reads on from the flag's name.
type Fault string

// The faults that end a scan.
const (
	Unknown      Fault = "is not a known read-only flag"
	Denied       Fault = "is a denied flag"
	Ambiguous    Fault = "is an ambiguous abbreviation"
	MissingValue Fault = "needs a value"
	ExtraValue   Fault = "takes no value"
)

type kind int

const (
	unknown kind = iota
	ambiguous
	denied
	valued
	optional
	boolean
)

// Scan yields the tokens of args, which excludes the program's name. Flags may follow operands.
// A token that comes with a fault is the last. Only a fault makes it allocate.
func (s *Spec) Scan(args []string) iter.Seq2[Token, Fault] {
	return func(yield func(Token, Fault) bool) { s.scan(args, yield) }
}

func (s *Spec) scan(args []string, yield func(Token, Fault) bool) {
	ended := false
	for i := 0; i < len(args); i++ {
		t, k, hasValue := Token{Index: i}, optional, false
		switch arg := args[i]; {
		case arg == "--" && !ended:
			ended = true
			continue
		case ended || len(arg) < 2 || arg[0] != '-':
			t.Value, t.AfterDashes = arg, ended
		case s.Numbers && Digits(arg[1:]):
			t.Flag, t.Value = Number, arg[1:]
		case arg[1] == '-' || s.SingleDash:
			t.Flag, t.Value, hasValue = strings.Cut(arg, "=")
			t.Flag, k = s.long(t.Flag)
		default:
			// A bundle goes on until a letter takes the rest for its value.
			t.Flag, k = s.short(arg[1])
			for t.Value = arg[2:]; k == boolean && t.Value != ""; t.Value = t.Value[1:] {
				if !yield(Token{Index: i, Flag: t.Flag}, "") {
					return
				}
				t.Flag, k = s.short(t.Value[0])
			}
			hasValue = t.Value != ""
		}
		if k == valued && !hasValue && i+1 < len(args) {
			i++
			t.Index, t.Value, hasValue = i, args[i], true
		}
		fault := k.fault(hasValue)
		if !yield(t, fault) || fault != "" {
			return
		}
	}
}

func (k kind) fault(hasValue bool) Fault {
	switch {
	case k == unknown:
		return Unknown
	case k == ambiguous:
		return Ambiguous
	case k == denied:
		return Denied
	case k == boolean && hasValue:
		return ExtraValue
	case k == valued && !hasValue:
		return MissingValue
	}
	return ""
}

// Digits reports whether s is one or more ASCII digits.
func Digits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func (s *Spec) short(letter byte) (string, kind) {
	flag, k := s.find(func(f string) bool { return len(f) == 2 && f[0] == '-' && f[1] == letter })
	if k == unknown || letter == '-' {
		return strings.ToValidUTF8(string([]byte{'-', letter}), "?"), unknown
	}
	return flag, k
}

func (s *Spec) long(name string) (string, kind) {
	flag, k := s.find(func(f string) bool { return f == name || s.SingleDash && f == name[1:] })
	if k == unknown && !s.Exact && name != "--" {
		flag, k = s.find(func(f string) bool { return strings.HasPrefix(f, name) })
		if _, other := s.find(func(f string) bool { return f != flag && strings.HasPrefix(f, name) }); other != unknown {
			return name, ambiguous
		}
	}
	return cmp.Or(flag, name), k
}

// find returns the first listed flag that matches, trying the denied ones first.
func (s *Spec) find(match func(string) bool) (string, kind) {
	for k, list := range [...][]string{denied: s.Denied, valued: s.Value, optional: s.Optional, boolean: s.Bool} {
		if i := slices.IndexFunc(list, match); i >= 0 {
			return list[i], kind(k)
		}
	}
	return "", unknown
}
