//go:build realservice

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

func TestTheProxyGatesTheFilesystemServerForTheTypeScriptClient(t *testing.T) {
	t.Parallel()
	node, modules := realtest.Path(t, "conda/bin/node"), realtest.Path(t, "npm/node_modules")
	server := realtest.Path(t, "npm/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js")
	script, err := filepath.Abs("testdata/mcp-client.cjs")
	if err != nil {
		t.Fatal(err)
	}
	g := bottest.Start(t, `tools: {plugin: {rules: [{tool: "mcp__files__read_*", action: "allow"}]}}`)
	desk := g.Attach()
	cmd := exec.Command(node, script, g.Work, bottest.Binary(t), "mcp", "proxy", "--name", "files", "--", node, server, g.Work)
	cmd.Dir, cmd.Env = g.Work, append([]string{"NODE_PATH=" + modules}, g.Env...)
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	run := bottest.Spawn(t, cmd)

	settle(t, g, desk.Next().ID, yes)
	settle(t, g, desk.Next().ID, no)
	held := desk.Next()
	feed(t, in, "cancel\n")
	expectWithdrawn(t, g, held.ID)
	in.Close()
	run.Expect(0, "list_directory", "allowed: ok", "read: ok written", "denied: error", "use staging", "gave up")
	if !g.Exists("allowed") || g.Exists("denied") || g.Exists("cancelled") {
		t.Error("the files are not as the answers were")
	}
}
