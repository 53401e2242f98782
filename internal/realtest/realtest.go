// Package realtest finds and isolates the real programs that .ci/install provides.
package realtest

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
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

// FreeAddress returns a loopback address for a program that cannot pick its own port.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}
