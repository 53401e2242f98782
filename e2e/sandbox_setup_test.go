//go:build realservice && linux

package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// box is a user's machine with a repository to run sandboxes in.
type box struct {
	*bottest.Gateway
	t testing.TB
	// user is who runs the commands, if that is not the test's own user.
	user *syscall.Credential
}

func newBox(t testing.TB, g *bottest.Gateway) *box {
	realtest.Program(t, "bwrap")
	b := &box{Gateway: g, t: t}
	binary := filepath.Dir(bottest.Binary(t))
	b.Env = append(b.Env, "PATH=/usr/bin:/bin:"+binary)
	b.Write("../.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n")
	b.Write("README.md", "# App\n")
	b.outside("git init -q && git add . && git commit -qm Start")
	return b
}

// asOrdinaryUser makes root's commands run as nobody from now on. Any other user is ordinary already.
func (b *box) asOrdinaryUser() *box {
	const nobody = 65534
	if os.Geteuid() == 0 {
		b.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		b.must(os.Chmod(filepath.Dir(b.Home), 0o755))
		b.must(os.Chmod(filepath.Dir(bottest.Binary(b.t)), 0o755))
	}
	return b
}

func (b *box) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// command prepares a program as the machine's user.
func (b *box) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = b.Work, slices.Clone(b.Env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: b.user, Setsid: true}
	if b.user != nil {
		b.must(filepath.WalkDir(b.Home, func(path string, _ fs.DirEntry, _ error) error {
			_ = os.Lchown(path, int(b.user.Uid), int(b.user.Gid)) // a running command may have removed it
			return nil
		}))
	}
	return cmd
}

func (b *box) sandboxed(script string) *exec.Cmd {
	return b.command(bottest.Binary(b.t), "sandbox", "--", "bash", "-c", script)
}

// inside starts a script in a sandbox.
func (b *box) inside(script string) *bottest.Process { return bottest.Spawn(b.t, b.sandboxed(script)) }

// outside runs a script that must succeed, and returns its output.
func (b *box) outside(script string) string {
	b.t.Helper()
	return bottest.Spawn(b.t, b.command("/bin/bash", "-c", script)).Expect(0).Stdout
}

// shell is a sandbox that runs commands one after another, as an agent's does.
type shell struct {
	*bottest.Process
	t     testing.TB
	input *os.File
	count int
}

func (b *box) shell(cmd *exec.Cmd) *shell {
	r, w, err := os.Pipe()
	b.must(err)
	defer r.Close()
	b.t.Cleanup(func() { w.Close() })
	cmd.Stdin = r
	return &shell{Process: bottest.Spawn(b.t, cmd), t: b.t, input: w}
}

const commandLoop = `n=0; while IFS= read -r -d '' c; do n=$((n+1)); echo "<$n>"; bash -c "$c" </dev/null 2>&1; echo "status=$? </$n>"; done`

func (s *shell) send(command string) {
	s.count++
	if _, err := s.input.WriteString(command + "\x00"); err != nil {
		s.t.Fatal(err)
	}
}

// expect waits for the last command to end, and fails unless its output, which ends with its status, holds each of the texts.
func (s *shell) expect(texts ...string) string {
	s.t.Helper()
	output := s.Stdout.Await(s.t, strings.ReplaceAll(`(?s)<N>\n(.*) </N>`, "N", strconv.Itoa(s.count)))[1]
	for _, text := range texts {
		if !strings.Contains(output, text) {
			s.t.Fatalf("no %q in the output:\n%s", text, output)
		}
	}
	return output
}

func (s *shell) run(command string, texts ...string) string {
	s.t.Helper()
	s.send(command)
	return s.expect(texts...)
}

// awaitNoProcess waits until no process has the word in its command line.
func awaitNoProcess(t testing.TB, word string) {
	t.Helper()
	for deadline := time.Now().Add(bottest.Patience); len(processesWith(word)) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still running: %q", processesWith(word))
		}
	}
}

func processesWith(word string) (found []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), word) {
			found = append(found, string(text))
		}
	}
	return found
}
