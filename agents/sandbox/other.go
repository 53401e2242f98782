//go:build !linux

package sandbox

import (
	"context"

	"approvalbot/agents/sandbox/guard"
)

var errNotLinux = &guard.UnavailableError{
	Cause: "bot sandbox needs Linux or WSL 2",
	Fix:   "Turn on the agent's own sandbox (/sandbox in Claude Code, --sandbox in Codex and Gemini CLI), and add a hook that follows it: bot hook install AGENT",
}

// Run refuses, since there is no sandbox on this system.
func Run(context.Context, Options) (int, error) { return 0, errNotLinux }

// Probe refuses, since there is no sandbox on this system.
func Probe(context.Context) (string, error) { return "", errNotLinux }

// Stage refuses, since there is no sandbox on this system.
func Stage(string, []string) (int, error) { return 0, errNotLinux }
