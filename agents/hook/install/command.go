package install

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/shell"

	"approvalbot/agents/hook"
	"approvalbot/core/approval"
	"approvalbot/core/policy"
	"approvalbot/internal/paths"
)

const (
	raceFlag = "--race"
	// guard turns a missing or killed program into the refusal that every agent obeys. It also marks an entry as ours.
	guard = ` || { echo 'approvalbot: the hook failed, so the call is refused' >&2; exit 2; }`
	// projectFlag passes on where Codex starts its hooks, since its events name only the folder that the model chose.
	projectFlag = ` --project "$PWD"`
)

func commandLine(agent hook.Name, o Options) ([]string, error) {
	switch {
	case o.Race && agent != hook.Claude:
		return nil, errors.New("only Claude Code shows its dialog while a hook waits; leave out --race")
	case o.Trust && agent != hook.Codex:
		return nil, errors.New("only Codex needs to trust a hook; leave out --trust")
	}
	program := o.Program
	if program == "" {
		var err error
		if program, err = paths.Self(); err != nil {
			return nil, err
		}
	}
	if !filepath.IsAbs(program) {
		return nil, fmt.Errorf("%q is not an absolute path, and an agent calls its hook from any folder", program)
	}
	command := []string{program, "hook", string(agent), "--agent-timeout", approval.Duration(hook.LongestTimeout).String()}
	if o.Race {
		command = append(command, raceFlag)
	}
	command = append(command, o.Flags...)
	if text := shellText(agent, command); !utf8.ValidString(text) || !slices.Equal(parseShellText(agent, text), command) {
		return nil, fmt.Errorf("%q has a character that cannot be written into the agent's settings", command)
	}
	return command, nil
}

func shellText(agent hook.Name, command []string) string {
	text := policy.Command{Argv: command}.Display()
	if agent == hook.Codex {
		text += projectFlag
	}
	return text + guard
}

// parseShellText undoes shellText. It returns nil for a command that is not our hook for this agent.
func parseShellText(agent hook.Name, text string) []string {
	text, ours := strings.CutSuffix(text, guard)
	command, err := shell.Fields(strings.TrimSuffix(text, projectFlag), func(string) string { return "" })
	if !ours || err != nil || len(command) < 3 || !slices.Equal(command[1:3], []string{"hook", string(agent)}) {
		return nil
	}
	return command
}
