// Package realtest finds and isolates the real programs that .ci/install provides.
package realtest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

// Tools returns the folder that .ci/install fills.
func Tools() string {
	cache, _ := os.UserCacheDir() // without one, nothing is found there
	return cmp.Or(os.Getenv("APPROVALBOT_TOOLS"), filepath.Join(cache, "approvalbot-tools"))
}

// Path returns a file under the tools folder, such as "bin/dendrite".
func Path(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(Tools(), name)
	if _, err := os.Stat(path); err != nil {
		Missing(tb, name)
	}
	return path
}

// Program returns a program on PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name)
	}
	return path
}

// Missing ends a test that lacks a program: a failure in CI, a skip elsewhere.
func Missing(tb testing.TB, name string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s is not installed; run .ci/install", name)
	}
	tb.Skipf("%s is not installed; run .ci/install", name)
}

// Env returns the environment of a fresh install: its own HOME and TMPDIR, and a
// PATH of the given folders and the system's.
func Env(tb testing.TB, home string, path ...string) []string {
	tb.Helper()
	dirs := "/usr/bin:/bin"
	for _, dir := range path {
		dirs = dir + ":" + dirs
	}
	return []string{"HOME=" + home, "TMPDIR=" + tb.TempDir(), "PATH=" + dirs}
}

// FreeAddress returns a loopback address for a program that cannot pick its own port, or must keep it across restarts.
// On Linux a socket that is bound but does not listen holds the port until the test ends. The kernel
// then gives it to no parallel test, and still lets a server that sets SO_REUSEADDR listen there.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		tb.Fatal(err)
	}
	syscall.CloseOnExec(socket)
	release := func() { _ = syscall.Close(socket) } // nothing was written to it
	if runtime.GOOS == "linux" {
		tb.Cleanup(release)
	} else {
		defer release()
	}
	err = cmp.Or(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}),
	)
	if err != nil {
		tb.Fatal(err)
	}
	bound, err := syscall.Getsockname(socket)
	if err != nil {
		tb.Fatal(err)
	}
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port)
}
