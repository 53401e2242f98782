// Package argv splits a program's arguments into flags and operands the way GNU getopt_long does,
// and stops at the first one that its Spec does not vouch for.
package argv

import (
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
}

// Token is one flag or operand. A bundle such as -la yields a token for each letter.
type Token struct {
	Index int    // the argument that holds Value; for a flag without one, the flag itself
	Flag  string // as the Spec spells it, or Number; empty for an operand
	Value string // the flag's value, the digits of a Number, or the operand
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

// Error points at the argument that ended a scan.
type Error struct {
	Index int
	Flag  string
	Fault Fault
}

func (e *Error) Error() string { return e.Flag + " " + string(e.Fault) }

// Scanner walks an argument list. It allocates only to report an error.
//
//	sc := spec.Scan(args)
//	for sc.Next() { use(sc.Token) }
//	if sc.Err != nil { … }
type Scanner struct {
	Token Token  // set by Next
	Err   *Error // why Next returned false; nil at the end of the arguments
	Ended bool   // "--" has been passed, so only operands follow

	spec   *Spec
	args   []string
	next   int    // the first argument not yet taken
	bundle string // letters left over from the previous argument
}

type kind int

const (
	unknown kind = iota
	denied
	valued
	optional
	boolean
)

// Scan starts on args, which excludes the program's name. Flags may follow operands.
func (s *Spec) Scan(args []string) Scanner { return Scanner{spec: s, args: args} }

// Next advances to the next token.
func (sc *Scanner) Next() bool {
	if sc.Err != nil {
		return false
	}
	if sc.bundle != "" {
		return sc.short()
	}
	if !sc.Ended && sc.next < len(sc.args) && sc.args[sc.next] == "--" {
		sc.Ended = true
		sc.next++
	}
	if sc.next == len(sc.args) {
		return false
	}
	arg := sc.args[sc.next]
	sc.next++
	switch {
	case sc.Ended || len(arg) < 2 || arg[0] != '-':
		return sc.emit("", arg)
	case arg[1] == '-':
		return sc.long(arg)
	case sc.spec.Numbers && Digits(arg[1:]):
		return sc.emit(Number, arg[1:])
	}
	sc.bundle = arg[1:]
	return sc.short()
}

// Digits reports whether s is one or more ASCII digits.
func Digits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func (sc *Scanner) short() bool {
	letter, rest := sc.bundle[0], sc.bundle[1:]
	sc.bundle = ""
	flag, k := sc.spec.find(func(f string) bool { return len(f) == 2 && f[0] == '-' && f[1] == letter })
	switch {
	case k == unknown || letter == '-':
		return sc.fail(strings.ToValidUTF8(string([]byte{'-', letter}), "?"), Unknown)
	case k == boolean:
		sc.bundle = rest
		return sc.emit(flag, "")
	}
	return sc.finish(flag, k, rest, rest != "")
}

func (sc *Scanner) long(arg string) bool {
	name, value, attached := strings.Cut(arg, "=")
	flag, k := sc.spec.find(func(f string) bool { return f == name })
	if k == unknown && !sc.spec.Exact && name != "--" {
		flag, k = sc.spec.find(func(f string) bool { return strings.HasPrefix(f, name) })
		if _, other := sc.spec.find(func(f string) bool { return f != flag && strings.HasPrefix(f, name) }); other != unknown {
			return sc.fail(name, Ambiguous)
		}
	}
	if k == unknown {
		return sc.fail(name, Unknown)
	}
	return sc.finish(flag, k, value, attached)
}

// finish gives a listed flag its value.
func (sc *Scanner) finish(flag string, k kind, value string, attached bool) bool {
	switch {
	case k == denied:
		return sc.fail(flag, Denied)
	case k == boolean && attached:
		return sc.fail(flag, ExtraValue)
	case k == valued && !attached:
		if sc.next == len(sc.args) {
			return sc.fail(flag, MissingValue)
		}
		value = sc.args[sc.next]
		sc.next++
	}
	return sc.emit(flag, value)
}

func (sc *Scanner) emit(flag, value string) bool {
	sc.Token = Token{Index: sc.next - 1, Flag: flag, Value: value}
	return true
}

func (sc *Scanner) fail(flag string, fault Fault) bool {
	sc.Err = &Error{Index: sc.next - 1, Flag: flag, Fault: fault}
	return false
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
