// Package preset knows the programs that coding agents read with. Check tells from the arguments alone
// whether a call only reads, and what; Confine tells whether that stays inside the project.
package preset

// Arg is one argument: literal text, or a pattern that the shell will expand.
type Arg struct {
	Text string // with quotes removed; in a Glob, a backslash marks each character that was quoted
	Glob bool
}
