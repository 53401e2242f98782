package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"approvalbot/core/client"
	"approvalbot/internal/bottest"
)

func TestServeOnATerminalTakesTheAnswer(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer tty.Close()
	cmd := g.Command("serve")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	serve := bottest.Spawn(t, cmd)
	var screen bottest.Output
	go io.Copy(&screen, keyboard) //nolint:errcheck // it ends when the terminal closes
	answer := func(after, keys string) {
		screen.Await(t, "(?s)"+after+".* > $")
		if _, err := keyboard.WriteString(keys); err != nil {
			t.Fatal(err)
		}
	}
	screen.Await(t, `(?s)Requests appear here.*bot init`)

	run := g.Bot("run", "--", "touch", "x\x1b[2J")
	answer("touch", "y\n")
	run.Expect(0, "terminal")
	if !g.Exists("x\x1b[2J") || strings.Contains(screen.String(), "\x1b") {
		t.Errorf("the command did not run, or its escape reached the screen:\n%q", screen.String())
	}

	run = g.Bot("ask", "--title", "Drop the table")
	answer("Drop the table", "perhaps\n")
	answer("Type one of", "n use staging\n")
	run.Expect(77, "use staging")

	first := g.Bot("ask", "--title", "First")
	screen.Await(t, "(?s)First.* > $")
	second := g.Bot("ask", "--title", "Second")
	second.AwaitStderr("asked")
	// Until the terminal has heard of the second, a skip shows the first again.
	for prompts := strings.Count(screen.String(), " > "); !strings.Contains(screen.String(), "Second"); prompts++ {
		answer("First", "s\n")
		screen.Await(t, fmt.Sprintf("(?s)( > .*){%d}", prompts+1))
	}
	answer("Second", "n\n")
	second.Expect(77)
	answer("Second.*First", "y\n")
	first.Expect(0)

	serve.Signal(syscall.SIGINT)
	serve.Expect(0)
}

func TestWithNobodyToAskNothingRuns(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	g.Bot("run", "--", "touch", "x").Expect(69, "bot serve")
	g.Serve()
	g.Process.AwaitStderr("This is not a terminal")
	g.Bot("run", "--", "touch", "x").Expect(77, "askFallback", "bot init")
	if g.Exists("x") {
		t.Error("the command ran")
	}
}

func TestAWrongConfigNamesFileLineAndKey(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	g.Write(g.ConfigPath, "\uFEFF{\r\n  tools: {\r\n    exec: { securty: 'full' },\r\n  },\r\n}\r\n")
	g.Bot("serve").Expect(78, g.ConfigPath+":3", "securty", `"security"`)
	g.Bot("serve", "--config", "absent.json5").Expect(78, "absent.json5")
	g.Bot("serve", "--no-such-flag").Expect(64, "--help")
	g.Bot("serv").Expect(64, "serve")
}

func TestACleanStopKeepsRequestsAndSIGHUPReloads(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	run := g.Bot("run", "--", "touch", "x")
	id := string(desk.Next().ID)
	run.AwaitStderr(id)
	g.Process.Signal(syscall.SIGTERM)
	g.Process.Expect(0)
	g.Serve()

	g.Bot("approve", id).Expect(77, "bot token create")
	g.Bot("__complete", "approve", "").Expect(0, id)
	token := []string{client.OperatorTokenEnv + "=" + g.Token("--scope", "approve", "--name", "laptop")}
	g.BotWith(token, "approve", id[:5]).Expect(0, "Allowed once by cli:laptop")
	run.Expect(0)
	g.BotWith(token, "deny", id).Expect(1, "Allowed once by cli:laptop")
	g.Bot("show", id).Expect(0, "touch x", "Allowed once")
	g.Bot("token", "revoke", "laptop").Expect(0)
	g.BotWith(token, "pending").Expect(77, "revoked")

	g.Configure(`tools: {exec: {allowlist: [{pattern: "mkdir"}]}}`)
	g.Process.Signal(syscall.SIGHUP)
	g.Process.AwaitStderr("config reloaded")
	g.Write(g.ConfigPath, "{ broken")
	g.Process.Signal(syscall.SIGHUP)
	g.Process.AwaitStderr("the old one stays in force")
	g.Bot("run", "--", "mkdir", "y").Expect(0)

	g.Operator("freeze", "--reason", "incident").Expect(0)
	g.Bot("run", "--", "mkdir", "z").Expect(77, "incident")
	g.Operator("unfreeze").Expect(0)
	g.Bot("run", "--", "mkdir", "z").Expect(0)
}

func TestTheStateFolderIsPrivateHoweverDeep(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	dir := g.Home + "/" + strings.Repeat("deep and wide?#%/", 12)
	g.Env = append(g.Env, "APPROVALBOT_STATE_DIR="+dir)
	g.Serve()
	g.Bot("pending").Expect(0, "Nothing is waiting")
	files, err := os.ReadDir(dir)
	if err != nil || len(files) < 4 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		if info, err := file.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is open to other users: %v", file, err)
		}
	}
}
