// Package inside is what a process in the sandbox uses to reach the launcher.
//
// Nothing here is trusted. A process that lies about being inside finds no launcher, and one
// that lies about being outside still has only the launcher to talk to.
package inside

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"approvalbot/core/approval"
)

// Env is set in the sandbox, to the project's folder.
const Env = "APPROVALBOT_SANDBOX"

// Program is where the bot is in the sandbox, whatever PATH says.
const Program = "/run/approvalbot/bot"

// Active reports whether this process runs in the sandbox.
func Active() bool { return os.Getenv(Env) != "" }

// builtinPrefix matches the builtins that start a command. They are not programs, so they stay in front of bot run.
var builtinPrefix = regexp.MustCompile(`^((command|exec)[ \t]+)*`)

// Reroute returns shell text in which the simple commands at the given spans ask to run outside.
// The rest of the text, and every expansion, still runs inside.
func Reroute(text string, leaves []approval.Span) string {
	var starts []int
	for _, span := range leaves {
		if span.Start >= 0 && span.Start < len(text) {
			starts = append(starts, span.Start+len(builtinPrefix.FindString(text[span.Start:])))
		}
	}
	slices.Sort(starts)
	var rerouted strings.Builder
	done := 0
	for _, start := range slices.Compact(starts) {
		rerouted.WriteString(text[done:start] + Program + " run -- ")
		name, _, assigns := strings.Cut(text[start:], "=")
		if assigns && syntax.ValidName(name) {
			rerouted.WriteString("env ")
		}
		done = start
	}
	rerouted.WriteString(text[done:])
	// An agent applies the user's own deny rules to the new text, so the original is repeated where it cannot run.
	// Whatever input the agent leaves open is closed, or every card would warn of input that it does not show.
	return "if false; then\n" + text + "\n\nfi\n{ " + rerouted.String() + "\n\n} </dev/null"
}
