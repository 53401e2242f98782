//go:build linux

package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"approvalbot/agents/sandbox/guard"
	"approvalbot/agents/sandbox/proxy"
)

// ownerOf returns the process that holds a connection to the proxy, or 0.
func ownerOf(client proxy.Client, proxyPort int) int {
	const localField, remoteField, inodeField = 1, 2, 9
	var socket string
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // IPv6 may be off
		for line := range strings.Lines(string(text)) {
			f := strings.Fields(line)
			if len(f) > inodeField && strings.HasSuffix(f[localField], fmt.Sprintf(":%04X", client)) && strings.HasSuffix(f[remoteField], fmt.Sprintf(":%04X", proxyPort)) {
				socket = "socket:[" + f[inodeField] + "]"
			}
		}
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is sound
	for _, path := range descriptors {
		if target, err := os.Readlink(path); err == nil && target == socket {
			pid, _ := strconv.Atoi(strings.Split(path, "/")[2])
			return pid
		}
	}
	return 0
}

func commandOf(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // it may have ended
	return strings.Split(strings.TrimRight(string(text), "\x00"), "\x00")
}

// describe names a process. For one of git's helpers it names the command that a person would know.
func (i *initProcess) describe(pid int) *process {
	p := &process{Argv: commandOf(pid), IsAgent: i.isAgent(pid)}
	for strings.Contains(p.Argv[0], "git-core/") || strings.HasPrefix(p.Argv[0], "git-") {
		pid, _ = guard.StatusField(pid, "PPid", 10)
		p.Argv = commandOf(pid)
	}
	return p
}

// isAgent reports whether a process is the agent or the launcher script around it.
func (i *initProcess) isAgent(pid int) bool {
	name, _ := programName(commandOf(pid))
	return name != "" && name == i.setup.Agent
}

// tell writes a sentence to a command's own stderr, where the model will read it with the command's output.
// The agent's own stderr is the screen that it draws on, and is left alone.
func (i *initProcess) tell(thread int, text string) {
	pid, err := guard.StatusField(thread, "Tgid", 10)
	if err != nil || text == "" || i.isAgent(pid) {
		return
	}
	if this := fmt.Sprint(pid, " ", text); i.told.Swap(this) == this {
		return
	}
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(handle)
	stderr, err := unix.PidfdGetfd(handle, 2, 0)
	if err != nil {
		return
	}
	file := os.NewFile(uintptr(stderr), "stderr")
	defer file.Close()
	say(file, text)
}
