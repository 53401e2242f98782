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
	"approvalbot/core/policy/exchange"
	"approvalbot/internal/paths"
)

const (
	followFlag  = "--follow"
	timeoutFlag = "--agent-timeout"
	raceFlag    = "--race"
	// projectFlag passes on where Codex starts its hooks, since its events name only the folder that the model chose.
	projectFlag = ` --project "$PWD"`
)

// whileNoted goes before the command line of an entry that has work only while a call has a note.
// The event is read in any case, or Claude Code would report a broken pipe.
const whileNoted = `set -- ` + hook.CallNotesGlob + `; test -e "$1" || exec cat >/dev/null; `

// An ending follows the command line in an entry. It says what the agent makes of a failure, and marks the entry as ours.
type ending string

const (
	// refusing turns a missing or killed program into the refusal that every agent obeys.
	refusing ending = ` || { echo 'approvalbot: the hook failed, so the call is refused' >&2; exit 2; }`
	// ignoring is for the events that gate nothing, where status 2 would drop a prompt or keep a turn from ending.
	ignoring ending = ` || true 'approvalbot only listens here'`
	// detached is for a hook that Codex does not wait for, beside one that it does.
	detached = ` --background` + ignoring
	// waking wakes Claude Code for a reply, which has hook.ExitWake, and for no failure.
	waking ending = ` --background || { test $? != 3 || exit 2; true 'approvalbot only listens here'; }`
)

// wayOf reads the way from a command line. Strict has no flag, so a hook from before there were two ways stays strict.
func wayOf(command []string) hook.Way {
	if slices.Contains(command, followFlag) {
		return hook.Follow
	}
	return hook.Strict
}

func commandLine(agent hook.Name, o Options) ([]string, error) {
	switch {
	case o.Race && agent != hook.Claude:
		return nil, errors.New("--race is for a strict hook in Claude Code; leave it out")
	case o.Way == hook.Follow && !agent.CanFollow():
		return nil, fmt.Errorf("the hook cannot answer the dialogs of %s, so it is the only gate and stays strict; leave out --follow", agent)
	case o.Trust && agent != hook.Codex:
		return nil, errors.New("only Codex needs to trust a hook; leave out --trust")
	}
	program := o.Program
	if program == "" {
		var err error
		program, err = paths.Self()
		if err != nil {
			return nil, err
		}
	}
	if !filepath.IsAbs(program) {
		return nil, fmt.Errorf("%q is not an absolute path, and an agent calls its hook from any folder", program)
	}
	command := []string{program, "hook", string(agent), timeoutFlag, approval.Duration(hook.LongestTimeout).String()}
	if o.Way == hook.Follow {
		command = append(command, followFlag) // which races without being told to
	} else if o.Race {
		command = append(command, raceFlag)
	}
	command = append(command, o.Flags...)
	text := shellText(agent, command, refusing)
	if !utf8.ValidString(text) || !slices.Equal(parseShellText(agent, text), command) {
		return nil, fmt.Errorf("%q has a character that cannot be written into the agent's settings", command)
	}
	return command, nil
}

func shellText(agent hook.Name, command []string, end ending) string {
	text := exchange.Command{Argv: command}.Display()
	if agent == hook.Codex {
		text += projectFlag
	}
	return text + string(end)
}

// parseShellText undoes shellText. It returns nil for a command that is not our hook for this agent.
func parseShellText(agent hook.Name, text string) []string {
	endings := []ending{refusing, detached, ignoring, waking}
	i := slices.IndexFunc(endings, func(end ending) bool { return strings.HasSuffix(text, string(end)) })
	if i < 0 {
		return nil
	}
	text = strings.TrimPrefix(strings.TrimSuffix(text, string(endings[i])), whileNoted)
	command, err := shell.Fields(strings.TrimSuffix(text, projectFlag), func(string) string { return "" })
	if err != nil || len(command) < 3 || !slices.Equal(command[1:3], []string{"hook", string(agent)}) {
		return nil
	}
	return command
}
