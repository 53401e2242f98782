// Package sandbox runs a whole agent, or any program, in one bubblewrap sandbox.
//
// Three processes take part. The launcher stays outside: it alone holds the gateway's client, so only it can call a
// request confined, and it serves the proxy and runs the commands that may leave. The init process is the first one
// inside: it opens the listeners that the launcher serves, and supervises file calls (see package guard). The program
// runs under that supervision and is never trusted.
//
// Nothing is put into the project, and whatever is private lives in memory, so no file is left behind
// however the launcher ends. The launcher runs no program from a folder that the inside can write.
package sandbox

import (
	"errors"
	"io"
	"os"

	"approvalbot/core/client"
	"approvalbot/core/config"
	"approvalbot/core/policy/host"
	"approvalbot/core/wire"
)

// The hidden commands by which the bot starts itself on the way in, and after a launcher was killed.
const (
	InitCommand    = "sandbox-init"
	OverlayCommand = "sandbox-overlay"
	CleanupCommand = "sandbox-cleanup"
)

// Options describe one sandbox.
type Options struct {
	Argv []string
	// Dir is the working folder. The project is its repository, or else the folder itself.
	Dir    string
	Config config.Sandbox
	// StateDir is the bot's state folder, which keeps the checkpoints.
	StateDir string
	// SecretFiles and SecretEnv are the bot's other files and variables. Like StateDir, they are absent inside.
	SecretFiles, SecretEnv []string

	Gateway *client.Client
	// Caller and Terms go into every request, whatever the inside says.
	Caller wire.Caller
	Terms  wire.Options
	// TokenNamesAgent leaves the agent id to the gateway's token. Otherwise it defaults to the agent's name.
	TokenNamesAgent bool

	// Host describes this machine for a command that leaves, and ExitStatus gives the status of one that is refused.
	Host       func() host.OS
	ExitStatus func(error) int

	Stdin, Stdout, Stderr *os.File
	// Notices takes what the launcher itself has to say.
	Notices io.Writer
}

// ErrNotFound means that there is no such program. A shell's status for that is 127.
var ErrNotFound = errors.New("command not found")
