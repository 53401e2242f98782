package socket

import (
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnotherUserIsTurnedAwayEvenPastTheFilesMode(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can connect as another user")
	}
	l, dir := listen(t)
	if info, err := os.Stat(Path(dir)); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatal(info, err)
	}
	go func() {
		if conn, err := l.Accept(); err == nil {
			_, _ = io.WriteString(conn, "welcome")
			conn.Close()
		}
	}()
	var stranger net.Conn
	dialed := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with the goroutine, and its user id with it
		const nobody, unchanged = 65534, ^uintptr(0)
		if _, _, errno := syscall.RawSyscall(unix.SYS_SETRESUID, unchanged, nobody, unchanged); errno != 0 {
			dialed <- errno
			return
		}
		err := unix.Setfsuid(0) // files are still opened as root
		if err == nil {
			stranger, err = net.Dial("unix", Path(dir))
		}
		dialed <- err
	}()
	if err := <-dialed; err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	if heard, _ := io.ReadAll(stranger); len(heard) > 0 {
		t.Fatalf("a stranger was told %q", heard)
	}
	owner, err := Dial(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer owner.Close()
	if heard, err := io.ReadAll(owner); string(heard) != "welcome" {
		t.Errorf("the owner was told %q (%v)", heard, err)
	}
}
