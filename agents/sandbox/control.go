//go:build linux

package sandbox

import (
	"encoding/gob"
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"approvalbot/agents/hook"
	"approvalbot/agents/sandbox/guard"
	"approvalbot/agents/sandbox/proxy"
)

// The launcher and the init process talk over a socket pair in gob, which keeps any byte in a string. The launcher
// sends a setup; init answers with its listeners and a report; the launcher orders the start; init reports again.
// From then on orders and reports are mixed.

// The descriptors that init inherits. The next one is cleanup.held, which it only keeps open.
const (
	controlFD = 3 + iota
	stdinFD
	stdoutFD
	stderrFD
)

// The places of the files that init sends. The forwarded ports follow them, and then the terminal if there is one.
const (
	relayFile = iota
	proxyFile
	leaveFile
	firstForwardFile
)

type setup struct {
	Program   string
	Argv, Env []string
	Files     map[string][]byte
	Rules     guard.Rules
	// Agent is the name of the agent's own processes, if the program is one.
	Agent hook.Name
	// Forward are loopback addresses to listen on.
	Forward []string
	// Terminal, if set, asks for a terminal like the user's. StderrToo sends errors there as well.
	Terminal  *terminalSettings
	StderrToo bool
}

type terminalSettings struct {
	Modes unix.Termios
	Size  unix.Winsize
}

// order is one of: start the program (the zero value), send it a signal, or find the process behind a connection.
type order struct {
	Signal syscall.Signal
	Client proxy.Client
	// Tell is a sentence for that process's stderr.
	Tell string
}

// report is one of: all is well (the zero value), a failure, that the program has stopped, or the process that was looked for.
type report struct {
	Failure string
	// NotFound marks the failure of a program that is absent inside.
	NotFound bool
	// Unavailable marks a failure of the kernel to supervise.
	Unavailable *guard.UnavailableError
	Stopped     bool
	Process     *process
}

// process is the owner of a connection. The inside can make any of this up.
type process struct {
	Argv []string
	// IsAgent is set for the agent itself, as opposed to a command that it started.
	IsAgent bool
}

// control is one end of the socket pair.
type control struct {
	conn *net.UnixConn
	*gob.Encoder
	*gob.Decoder
}

func newControl(file *os.File) (*control, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.New("it is no Unix socket")
	}
	return &control{unixConn, gob.NewEncoder(conn), gob.NewDecoder(conn)}, nil
}
