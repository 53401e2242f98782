//go:build linux

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"approvalbot/agents/sandbox/guard"
	"approvalbot/agents/sandbox/inside"
	"approvalbot/core/client"
)

var errOwnCommand = errors.New("this command is bot sandbox's own")

// Stage runs one of the hidden commands, and returns the status to exit with.
func Stage(command string, args []string) (int, error) {
	switch command {
	case OverlayCommand:
		return 0, stageOverlays(args)
	case CleanupCommand:
		return 0, cleanUpAfterKill()
	}
	link, err := newControl(os.NewFile(controlFD, "control"))
	if err != nil || os.Getpid() != 1 {
		return 0, errOwnCommand
	}
	i := &initProcess{control: link}
	if err := i.start(); err != nil {
		unavailable, _ := errors.AsType[*guard.UnavailableError](err)
		return 1, link.Encode(report{Failure: err.Error(), NotFound: errors.Is(err, ErrNotFound), Unavailable: unavailable})
	}
	go i.serveOrders()
	return i.reap(), nil
}

// initProcess is process 1 inside. When it ends, the kernel kills everything else there.
type initProcess struct {
	*control
	setup setup
	// proxyPort is where the proxy listens inside.
	proxyPort int
	// program is the pid of what the user started.
	program int
	// told is the last sentence given to a process, which need not hear it twice.
	told atomic.Value
}

func (i *initProcess) start() error {
	// Anything inside can signal this process. A handler, unlike ignoring, is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGPIPE)
	err := errors.Join(i.Decode(&i.setup), unix.CloseRange(stdinFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC))
	var env []string
	var files []*os.File
	if err == nil {
		env, files, err = i.prepare()
	}
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	err = errors.Join(err, inside.SendFiles(i.conn, fds...))
	for _, file := range files {
		file.Close()
	}
	if err != nil {
		return err
	}
	if err := errors.Join(i.Encode(report{}), i.Decode(new(order))); err != nil {
		return err
	}
	supervisor := &guard.Supervisor{Refused: func(thread int, why error) { i.tell(thread, why.Error()) }}
	if err := supervisor.Start(i.setup.Rules, stdinFD, func() error { return i.spawn(env) }); err != nil {
		return err
	}
	// A reader of the program's output must see its end when the program closes it.
	for fd := stdinFD; fd <= stderrFD; fd++ {
		unix.Close(fd)
	}
	return i.Encode(report{})
}

// prepare writes the private files, and returns the program's environment and the files for the launcher.
func (i *initProcess) prepare() (env []string, files []*os.File, err error) {
	for path, content := range i.setup.Files {
		_ = os.Remove(path) // a link must not be written through; any other failure shows below
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return nil, nil, err
		}
	}
	addresses := append([]string{relayFile: "127.0.0.1:0", proxyFile: "127.0.0.1:0", leaveFile: inside.LeaveAddress}, i.setup.Forward...)
	files = make([]*os.File, len(addresses))
	// Backwards, so that a port that the kernel picks is never one that is forwarded.
	for n := len(addresses) - 1; n >= 0; n-- {
		var bound net.Addr
		files[n], bound, err = listen(addresses[n])
		if err != nil {
			return nil, nil, fmt.Errorf("%w; a local port in sandbox.allowHosts must be 1024 or higher", err)
		}
		addresses[n] = bound.String()
		if n == proxyFile {
			i.proxyPort = bound.(*net.TCPAddr).Port
		}
	}
	proxyURL := "http://" + addresses[proxyFile]
	const local = "localhost,127.0.0.1,::1,0.0.0.0"
	env = append(slices.Clone(i.setup.Env), client.URLEnv+"=http://"+addresses[relayFile], "NODE_USE_ENV_PROXY=1",
		"HTTP_PROXY="+proxyURL, "HTTPS_PROXY="+proxyURL, "NO_PROXY="+local, "http_proxy="+proxyURL, "https_proxy="+proxyURL, "no_proxy="+local)
	if i.setup.Terminal != nil {
		master, err := i.openTerminal()
		return env, append(files, master...), err
	}
	return env, files, nil
}

func listen(address string) (*os.File, net.Addr, error) {
	network := "tcp"
	if address[0] == '@' {
		network = "unix"
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	file, err := listener.(interface{ File() (*os.File, error) }).File()
	return file, listener.Addr(), err
}

// openTerminal makes a terminal of the sandbox's own, so that nothing inside ever holds the user's.
func (i *initProcess) openTerminal() (master []*os.File, err error) {
	outer, inner, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer inner.Close()
	fd := int(inner.Fd())
	err = errors.Join(unix.IoctlSetTermios(fd, unix.TCSETS, &i.setup.Terminal.Modes), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &i.setup.Terminal.Size),
		unix.IoctlSetInt(fd, unix.TIOCSCTTY, 0), unix.Dup3(fd, stdinFD, unix.O_CLOEXEC), unix.Dup3(fd, stdoutFD, unix.O_CLOEXEC))
	if i.setup.StderrToo {
		err = errors.Join(err, unix.Dup3(fd, stderrFD, unix.O_CLOEXEC))
	}
	return []*os.File{outer}, err
}

func (i *initProcess) spawn(env []string) (err error) {
	attributes := &syscall.ProcAttr{Env: env, Files: []uintptr{stdinFD, stdoutFD, stderrFD}, Sys: &syscall.SysProcAttr{Setpgid: true, Foreground: i.setup.Terminal != nil, Ctty: stdinFD}}
	i.program, err = syscall.ForkExec(i.setup.Program, i.setup.Argv, attributes)
	if errors.Is(err, syscall.ENOEXEC) {
		// As in a shell, a file with no #! line is a shell script.
		i.program, err = syscall.ForkExec("/bin/sh", append([]string{"sh", i.setup.Program}, i.setup.Argv[1:]...), attributes)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s, or its interpreter, is not in the sandbox; add its folder to PATH or to sandbox.readable: %w", i.setup.Program, ErrNotFound)
	}
	if err != nil {
		return fmt.Errorf("%s could not be started: %w", i.setup.Program, err)
	}
	return nil
}

// serveOrders carries out the launcher's orders, and ends the sandbox when the launcher has gone.
func (i *initProcess) serveOrders() {
	for {
		var o order
		if err := i.Decode(&o); err != nil {
			os.Exit(1)
		}
		if o.Signal != 0 {
			_ = syscall.Kill(-i.program, o.Signal) // it may have just ended
			continue
		}
		found := &process{}
		if pid := ownerOf(o.Client, i.proxyPort); pid != 0 {
			found = i.describe(pid)
			i.tell(pid, o.Tell)
		}
		_ = i.Encode(report{Process: found}) // the next read fails too
	}
}

// reap collects orphans until the program ends, and returns its status as a shell would give it.
func (i *initProcess) reap() int {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		switch {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 1
		case pid != i.program:
		case status.Stopped():
			_ = i.Encode(report{Stopped: true}) // serveOrders notices a launcher that has gone
		case status.Signaled():
			return 128 + int(status.Signal())
		default:
			return status.ExitStatus()
		}
	}
}
