//go:build linux

package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/core/mask"
)

// environ is a process's variables.
type environ map[string]string

func parseEnviron(pairs []string) environ {
	env := environ{}
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return env
}

func (e environ) list() (pairs []string) {
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

// folder returns the path in a variable, or else one below the home folder.
func (e environ) folder(variable, belowHome string) string {
	if filepath.IsAbs(e[variable]) {
		return filepath.Clean(e[variable])
	}
	return filepath.Join(e["HOME"], belowHome)
}

// hostVariables lead to sockets and files that are absent inside.
const hostVariables = "SSH_AUTH_SOCK SSH_AGENT_PID SSH_ASKPASS GIT_ASKPASS GIT_CONFIG_GLOBAL GPG_AGENT_INFO GPG_TTY DBUS_SESSION_BUS_ADDRESS " +
	"DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR DOCKER_HOST TMUX TMUX_PANE STY WSL_INTEROP VSCODE_IPC_HOOK_CLI CLAUDE_CODE_SSE_PORT"

// confined returns the variables that may go inside: no secrets but the login, and nothing that names the gateway or another proxy.
func (e environ) confined(login, secret []string) environ {
	kept := environ{}
	for name, value := range e {
		switch {
		case slices.Contains(login, name) || name == "PATH" || name == "HOME" || name == "PWD":
		case slices.Contains(secret, name), strings.HasPrefix(name, "APPROVALBOT_"), strings.HasSuffix(strings.ToUpper(name), "_PROXY"),
			slices.Contains(strings.Fields(hostVariables), name), holdsSecret(name, value):
			continue
		}
		kept[name] = value
	}
	// Git refuses to run if a setting that the count promises is missing.
	for name := range e {
		if _, ok := kept[name]; !ok && strings.HasPrefix(name, "GIT_CONFIG_VALUE_") {
			delete(kept, "GIT_CONFIG_COUNT")
		}
	}
	return kept
}

// holdsSecret errs further than masking does, since a variable that is left out hides nothing from an approver.
func holdsSecret(name, value string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	if words[0] == "GIT" && len(words) > 2 && words[1] == "CONFIG" && words[2] == "KEY" {
		return false // the name of a setting
	}
	secretWord := func(word string) bool {
		return slices.Contains(strings.Fields("TOKEN SECRET SECRETS PASSWORD PASSWD PASSPHRASE PASS KEY APIKEY CREDENTIAL CREDENTIALS PAT DSN COOKIE"), word)
	}
	return slices.ContainsFunc(words, secretWord) || mask.Env(name, value) != value
}
