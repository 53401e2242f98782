//go:build realservice

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// realOpenClaw returns a way to run a fresh install's `openclaw approvals`, with g as its gateway.
func realOpenClaw(t *testing.T, g *bottest.Gateway) func(args ...string) *bottest.Process {
	node, entry := realtest.Path(t, "conda/bin/node"), realtest.Path(t, "npm/node_modules/openclaw/openclaw.mjs")
	home := t.TempDir()
	g.Write(filepath.Join(home, ".openclaw/openclaw.json"), fmt.Sprintf(
		`{gateway: {mode: "remote", remote: {url: %q, token: %q}}, update: {checkOnStart: false}, telemetry: {enabled: false}, logging: {file: %q}}`,
		strings.Replace(g.URL, "http", "ws", 1), bottest.AdminToken, filepath.Join(home, "log")))
	env := append(realtest.Env(t, home, filepath.Dir(node)), "OPENCLAW_OFFLINE=1", "OPENCLAW_NO_AUTO_UPDATE=1", "OPENCLAW_NO_RESPAWN=1", "DO_NOT_TRACK=1", "NO_COLOR=1")
	return func(args ...string) *bottest.Process {
		cmd := exec.Command(node, append([]string{entry, "approvals"}, args...)...)
		cmd.Dir, cmd.Env = g.Work, env
		process := bottest.Spawn(t, cmd)
		// Its first run makes a database, which on a busy machine outlasts the usual patience.
		select {
		case <-process.Done():
		case <-time.After(2 * bottest.Patience):
		}
		return process
	}
}

func TestTheRealOpenClawCLIListsAndResolves(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	approvals, desk := realOpenClaw(t, g), g.Attach()
	run, command := g.Bot("run", "--", "touch", "x"), desk.Next()
	ask, action := g.Bot("ask", "--title", "Send the newsletter"), desk.Next()

	approvals("pending", "--json").Expect(0, string(command.ID), "touch x", string(action.ID), "Send the newsletter")
	approvals("resolve", string(command.ID), "allow-once").Expect(0, "allow-once")
	run.Expect(0, "openclaw")
	if !g.Exists("x") {
		t.Error("the command did not run")
	}
	approvals("resolve", string(action.ID), "deny").Expect(0)
	ask.Expect(77)
	approvals("resolve", string(command.ID), "deny").Expect(1, "already resolved")
}

func TestTheRealOpenClawCLIEditsPolicy(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	approvals := realOpenClaw(t, g)
	verdict := func(command, want string) {
		t.Helper()
		if got := g.Bot("check", "--json", command).Wait(); !strings.Contains(got.Stdout, `"verdict": "`+want) {
			t.Errorf("%s: want %s, got %+v", command, want, got)
		}
	}
	g.Write("approvals.json", `{"version": 1, "defaults": {"ask": "off"}, "agents": {"main": {"allowlist": [{"pattern": "/usr/bin/date"}]}}}`)
	approvals("set", "--gateway", "--file", "approvals.json").Expect(0)
	verdict("date", "allow")
	verdict("uname", "deny")

	approvals("allowlist", "add", "--gateway", "/usr/bin/uname").Expect(0)
	verdict("uname", "allow")
	approvals("get", "--gateway", "--json").Expect(0, "/usr/bin/date", "/usr/bin/uname")
	approvals("allowlist", "remove", "--gateway", "/usr/bin/uname").Expect(0)
	verdict("uname", "deny")
	verdict("date", "allow")
}
