//go:build linux

package sandbox

import (
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminalLike returns the settings of the user's terminal, or nil unless both input and output are one.
func terminalLike(stdin, stdout *os.File) *terminalSettings {
	modes, notInput := unix.IoctlGetTermios(int(stdin.Fd()), unix.TCGETS)
	size, notOutput := unix.IoctlGetWinsize(int(stdout.Fd()), unix.TIOCGWINSZ)
	if notInput != nil || notOutput != nil {
		return nil
	}
	return &terminalSettings{*modes, *size}
}

// terminal joins the user's terminal to the sandbox's own. Keys such as Ctrl-C pass through as bytes, and become signals inside.
type terminal struct {
	stdin, stdout, master *os.File
	saved                 *term.State
	drained               chan struct{}
}

func attachTerminal(stdin, stdout, master *os.File) (*terminal, error) {
	saved, err := term.MakeRaw(int(stdin.Fd()))
	if err != nil {
		return nil, err
	}
	t := &terminal{stdin, stdout, master, saved, make(chan struct{})}
	t.resize()
	go func() { _, _ = io.Copy(master, stdin) }() // it ends with the process
	go func() {
		defer close(t.drained)
		_, _ = io.Copy(stdout, master) // it ends with an error once nothing inside holds the terminal
	}()
	return t, nil
}

func (t *terminal) resize() {
	if size, err := unix.IoctlGetWinsize(int(t.stdout.Fd()), unix.TIOCGWINSZ); err == nil {
		_ = unix.IoctlSetWinsize(int(t.master.Fd()), unix.TIOCSWINSZ, size) // the sandbox may have ended
	}
}

// suspend gives the terminal back to the user's shell, as Ctrl-Z would, and returns after fg.
func (t *terminal) suspend() {
	t.restore()
	// A signal to this very thread stops the process before the call returns.
	runtime.LockOSThread()
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP)
	runtime.UnlockOSThread()
	_, _ = term.MakeRaw(int(t.stdin.Fd())) // the terminal may have been closed meanwhile
	t.resize()
}

func (t *terminal) restore() {
	_ = term.Restore(int(t.stdin.Fd()), t.saved) // the terminal may have been closed
}

// detach shows the last output and restores the terminal. Call it after the sandbox has ended.
func (t *terminal) detach() {
	<-t.drained
	t.restore()
}
