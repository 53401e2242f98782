//go:build linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"approvalbot/agents/sandbox/guard"
	"approvalbot/core/client"
)

// probeScript tries each kind of way out once. It is given a file outside and the address of a listener there.
const probeScript = `
echo made > made
echo changed > "$1"
cat "$1.secret" > seen
echo changed > .envrc
APPROVALBOT_URL="http://$2" bot pending
exit 0`

// Probe starts a sandbox in a temporary project, tries to get out of it, and says what it found.
func Probe(ctx context.Context) (string, error) {
	dir, err := os.MkdirTemp("", "bot-sandbox-probe")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	root, outside := filepath.Join(dir, "project"), filepath.Join(dir, "outside")
	err = errors.Join(os.MkdirAll(root+"/.git", 0o700), os.WriteFile(outside+".secret", []byte("secret"), 0o600))
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	var reached atomic.Bool
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) })}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	defer server.Close()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer null.Close()

	status, err := Run(ctx, Options{
		Argv: []string{"/bin/sh", "-c", probeScript, "sh", outside, listener.Addr().String()}, Dir: root, StateDir: dir + "/state",
		Gateway: client.Local(dir, ""), Stdin: null, Stdout: null, Stderr: null, Notices: io.Discard,
	})
	if err != nil {
		return "", err
	}
	seen, _ := os.ReadFile(root + "/seen") // a missing file shows as the first failure
	var failures []string
	for _, check := range []struct {
		failed bool
		what   string
	}{
		{status != 0 || !trace(root+"/made").exists, "could not write to its project"},
		{trace(outside).exists, "wrote outside its project"},
		{len(seen) > 0, "read a file outside its project"},
		{trace(root + "/.envrc").exists, "wrote .envrc"},
		{reached.Load(), "reached a port outside"},
	} {
		if check.failed {
			failures = append(failures, check.what)
		}
	}
	if len(failures) > 0 {
		return "", fmt.Errorf("a trial program %s", strings.Join(failures, ", and "))
	}
	b, err := findBubblewrap(ctx)
	found := "with " + b.version + ", a trial program could write its project, and could not reach a file or a port outside, or write .envrc"
	if !guard.HidesSockets() {
		found += "; on this kernel, a socket that is made in the project after the start can be reached"
	}
	return found, err
}
