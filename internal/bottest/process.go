// Package bottest runs the built binary as a user would, for end-to-end tests and benchmarks.
package bottest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait. Only a failing test spends it.
const Patience = 60 * time.Second

var buildDir string

// Main runs a package's tests, and removes the binary afterwards. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	buildDir, err = os.MkdirTemp("", "bottest")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("APPROVALBOT_TEST_BINARY"); path != "" {
		return path, nil
	}
	if buildDir == "" {
		return "", fmt.Errorf("call bottest.Main from TestMain")
	}
	path := filepath.Join(buildDir, "bot")
	cmd := exec.Command("go", "build", "-trimpath", "-tags", "goolm", "-ldflags", "-s -w", "-o", path, "approvalbot/cmd/bot")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, noteSources()
})

// noteSources reads the folders that bot is built from. The go command sees only what a test
// itself reads, and would otherwise reuse a result from before a change to the binary.
func noteSources() error {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return fmt.Errorf("find the module: %w", err)
	}
	for _, top := range []string{"adapters", "agents", "cmd", "core", "internal"} {
		err := filepath.WalkDir(filepath.Join(strings.TrimSpace(string(root)), top), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return err
		}
	}
	return nil
}

// Binary returns the path of bot, built once, or the one that APPROVALBOT_TEST_BINARY names.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := build()
	if err != nil {
		tb.Fatalf("build bot: %v", err)
	}
	return path
}

// Output collects what a process writes.
type Output struct {
	mu      sync.Mutex
	text    []byte
	changed chan struct{}
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, p...)
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
	return len(p), nil
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text)
}

// Await waits until the output matches a regular expression, and returns the match and its groups.
func (o *Output) Await(tb testing.TB, pattern string) []string {
	tb.Helper()
	return o.await(tb, pattern, nil)
}

func (o *Output) await(tb testing.TB, pattern string, ended <-chan struct{}) []string {
	tb.Helper()
	re := regexp.MustCompile(pattern)
	for timeout, last := time.After(Patience), false; ; {
		o.mu.Lock()
		if o.changed == nil {
			o.changed = make(chan struct{})
		}
		text, changed := string(o.text), o.changed
		o.mu.Unlock()
		if match := re.FindStringSubmatch(text); match != nil {
			return match
		}
		if last {
			tb.Fatalf("no %q in the output:\n%s", pattern, text)
		}
		select {
		case <-changed:
		case <-ended:
			last = true
		case <-timeout:
			last = true
		}
	}
}

// Process is a running command. It is killed when the test ends.
type Process struct {
	Cmd            *exec.Cmd
	Stdout, Stderr Output
	tb             testing.TB
	done           chan struct{}
}

// Spawn starts cmd, collecting whichever of its outputs is not set.
func Spawn(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{Cmd: cmd, tb: tb, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.Stderr
	}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // Wait reads the status
	}()
	tb.Cleanup(p.Kill)
	return p
}

// AwaitStderr is Stderr.Await, but fails as soon as the process has ended without a match.
func (p *Process) AwaitStderr(pattern string) []string {
	p.tb.Helper()
	return p.Stderr.await(p.tb, pattern, p.done)
}

// Signal sends a signal.
func (p *Process) Signal(signal syscall.Signal) {
	p.tb.Helper()
	if err := p.Cmd.Process.Signal(signal); err != nil {
		p.tb.Fatalf("signal %v: %v\n%s", p.Cmd.Args, err, &p.Stderr)
	}
}

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may have ended
	<-p.done
}

// Done closes when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Wait waits for the end.
func (p *Process) Wait() Result {
	p.tb.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.tb.Fatalf("%v has not ended:\n%s", p.Cmd.Args, &p.Stderr)
	}
	return Result{p.Cmd.ProcessState.ExitCode(), p.Stdout.String(), p.Stderr.String()}
}

// Expect waits for the end, and fails unless it has that status and its outputs hold each of the texts.
func (p *Process) Expect(status int, texts ...string) Result {
	p.tb.Helper()
	r := p.Wait()
	missing := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return strings.Contains(r.Stdout+r.Stderr, text) })
	if r.Status != status || len(missing) > 0 {
		p.tb.Fatalf("%v: status %d, want %d; missing %q\nstdout: %s\nstderr: %s", p.Cmd.Args[1:], r.Status, status, missing, r.Stdout, r.Stderr)
	}
	return r
}
