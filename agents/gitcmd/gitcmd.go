// Package gitcmd runs git on a repository that an agent may have written to.
package gitcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
)

// New prepares a git command that runs no hook or file monitor, fetches nothing and takes no optional lock.
func New(ctx context.Context, dir string, environ []string, args ...string) *exec.Cmd {
	settings := []string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=", "-c", "core.quotePath=false"}
	cmd := exec.CommandContext(ctx, "git", append(settings, args...)...)
	cmd.Dir = dir
	cmd.Env = append(slices.Clone(environ), "GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1")
	return cmd
}

// Output is cmd.Output, with git's own words in the error.
func Output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return out, fmt.Errorf("git: %s (%w)", bytes.TrimSpace(failure.Stderr), err)
	}
	return out, err
}
