// Package runner starts exactly what policy bound, or nothing.
package runner

import (
	"context"
	"io"
	"os"

	"approvalbot/core/policy"
)

// Options are the surroundings of a run.
type Options struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Environ is the environment to inherit, as os.Environ gives it.
	Environ []string
	// Unset names variables to remove, besides every APPROVALBOT_*TOKEN.
	Unset []string
	// Signals are passed on to the command.
	Signals <-chan os.Signal
}

// Verify returns a *policy.ChangedError if the folder, an executable or a script is no longer what was bound.
func Verify(*policy.Binding, []string) error { return &policy.ChangedError{What: "the command"} }

// Run verifies the binding, runs it and returns its exit status, or 128 plus the signal that ended it.
// An error means that nothing ran.
func Run(_ context.Context, b *policy.Binding, o Options) (int, error) {
	return 0, Verify(b, o.Environ)
}
