// Package runner starts exactly what policy bound, or nothing.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
)

const (
	// maxArgument is below the most that Linux passes in one argument.
	maxArgument = 120 << 10
	// grace is how long a command has to end after it is told to, and its children to let go of its output.
	grace = 5 * time.Second
)

// ErrNotFound means that the bound program does not exist. A shell's status for that is 127.
var ErrNotFound = errors.New("command not found")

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
	// Tethered keeps the command off the terminal, and ends all that it started when it ends or this process dies.
	Tethered bool
}

// Verify returns a *policy.ChangedError if the folder, an executable or a script is no longer what was bound.
// The environment is the one that the command would inherit.
func Verify(b *exchange.Binding, environ []string) error {
	_, err := recheck(b, environ)
	return err
}

func recheck(b *exchange.Binding, environ []string) (exchange.Launch, error) {
	if b == nil {
		return exchange.Launch{}, errors.New("the verdict binds no command, so nothing was run")
	}
	return host.Recheck(b, host.New(func(name string) string {
		for _, pair := range slices.Backward(environ) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}))
}

// Run verifies the binding, runs it and returns its exit status, or 128 plus the signal that ended it.
// An error means that nothing ran. When ctx ends the command is sent SIGTERM, and SIGKILL if it stays.
func Run(ctx context.Context, b *exchange.Binding, o Options) (int, error) {
	launch, err := recheck(b, o.Environ)
	if err != nil {
		return 0, err
	}
	cmd, err := command(ctx, launch)
	if err != nil {
		return 0, err
	}
	cmd.Dir, cmd.Env = launch.Dir, environment(o, launch.Env, b.Command.Cwd)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = o.Stdin, o.Stdout, o.Stderr
	send := signaller(cmd, o.Tethered)
	cmd.Cancel = func() error { return send(syscall.SIGTERM) }
	cmd.WaitDelay = grace
	err = cmd.Start()
	for _, file := range cmd.ExtraFiles {
		file.Close()
	}
	if errors.Is(err, syscall.ENOEXEC) {
		return 0, fmt.Errorf("%s is no program for this machine; if it is a script, start it with a #! line: %w", cmd.Path, syscall.ENOEXEC)
	}
	if err != nil {
		return 0, fmt.Errorf("the command could not be started: %w", err)
	}
	if o.Tethered {
		release, err := tether(cmd.Process.Pid)
		if err != nil {
			return 0, errors.Join(fmt.Errorf("the command was killed as it started: %w", err), send(syscall.SIGKILL), cmd.Wait())
		}
		defer release()
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = cmd.Wait() // the state below says how it ended
	}()
	for signals := o.Signals; ; {
		select {
		case signal, open := <-signals:
			if number, ok := signal.(syscall.Signal); ok {
				_ = send(number) // it may have just ended
			} else if !open {
				signals = nil
			}
		case <-done:
			if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}

// signaller returns how to signal a command. With no terminal it gets a process group, so that a signal
// reaches all of a pipeline. With one it must stay in ours to read from it, and the terminal signals them all.
func signaller(cmd *exec.Cmd, offTerminal bool) func(syscall.Signal) error {
	group := func(signal syscall.Signal) error { return syscall.Kill(-cmd.Process.Pid, signal) }
	if offTerminal {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		return group
	}
	if tty, err := os.Open("/dev/tty"); err == nil {
		tty.Close()
		return func(signal syscall.Signal) error { return cmd.Process.Signal(signal) }
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return group
}

func command(ctx context.Context, launch exchange.Launch) (*exec.Cmd, error) {
	if len(launch.Argv) > 0 {
		if launch.Path == "" {
			return nil, fmt.Errorf("%q: %w", launch.Argv[0], ErrNotFound)
		}
		// The path is also the program's name, or Python would search PATH again to find its own files.
		return exec.CommandContext(ctx, launch.Path, launch.Argv[1:]...), nil
	}
	// PATH has no say in which shell reads the text.
	places := []string{"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"}
	i := slices.IndexFunc(places, func(place string) bool {
		_, err := exec.LookPath(place)
		return err == nil
	})
	if i < 0 {
		return nil, fmt.Errorf("shell text needs /bin/bash; install it or give an argument list: %w", ErrNotFound)
	}
	cmd := exec.CommandContext(ctx, places[i], "--noprofile", "--norc", "-c", "--", launch.Text)
	if len(launch.Text) <= maxArgument {
		return cmd, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer w.Close()
		_, _ = io.WriteString(w, launch.Text+"\x00") // without the final NUL, bash runs none of it
	}()
	cmd.Args[len(cmd.Args)-1] = `IFS= read -r -d '' -u 3 || exit 126; exec 3<&-; eval "unset REPLY; $REPLY"`
	cmd.ExtraFiles = []*os.File{r}
	return cmd, nil
}

// environment is what the command inherits, with its overrides, and without secrets or shell start-up code.
func environment(o Options, overrides map[string]string, cwd string) []string {
	env := slices.DeleteFunc(slices.Clone(o.Environ), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return steersShell(name) || strings.HasPrefix(value, "() {")
	})
	for name, value := range overrides {
		env = append(env, name+"="+value)
	}
	return append(WithoutSecrets(env, o.Unset), "PWD="+cwd)
}

// WithoutSecrets returns environ less the named variables and every APPROVALBOT_*TOKEN.
func WithoutSecrets(environ, names []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(names, name) || (strings.HasPrefix(name, "APPROVALBOT_") && strings.HasSuffix(name, "TOKEN"))
	})
}

// steersShell reports whether a variable makes a shell run other code, or read its text differently.
func steersShell(name string) bool {
	switch name {
	case "BASH_ENV", "ENV", "ZDOTDIR", "SHELLOPTS", "BASHOPTS", "BASH_COMPAT", "CDPATH", "GLOBIGNORE", "EXECIGNORE", "IFS", "PS4", "POSIXLY_CORRECT":
		return true
	}
	return strings.HasPrefix(name, "BASH_FUNC_")
}
