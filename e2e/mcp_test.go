package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

type toolOutcome struct {
	ID                      approval.ID
	Status, Message, Output string
	Answer                  string
	Choices                 []string
	ExitCode                int
	isError                 bool
}

func TestMCPToolsRunAskAndWait(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {exec: {allowlist: [{pattern: "echo"}], denylist: [{pattern: "rm"}]}}`)
	g.Attach()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: g.Command("mcp")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	call := func(status, tool string, arguments map[string]any) (o toolOutcome) {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		if err != nil {
			t.Fatal(err)
		}
		text := result.Content[0].(*mcp.TextContent).Text
		if json.Unmarshal([]byte(text), &o) != nil || o.Status != status {
			t.Fatalf("%s %v: got %s, want %s", tool, arguments, text, status)
		}
		o.isError = result.IsError
		return o
	}

	if o := call("finished", "run_command", map[string]any{"command": "echo hi"}); o.Output != "hi\n" || o.isError {
		t.Errorf("an allowed command gave %+v", o)
	}
	call("denied", "run_command", map[string]any{"command": "rm x"})

	id := call("pending", "run_command", map[string]any{"command": "touch x; exit 2"}).ID
	call("pending", "wait_for_result", map[string]any{"id": id, "seconds": 1})
	if g.Exists("x") {
		t.Fatal("the command ran before it was allowed")
	}
	settle(t, g, id, yes)
	if o := call("finished", "wait_for_result", map[string]any{"id": id}); o.ExitCode != 2 || !g.Exists("x") {
		t.Errorf("an approved command gave %+v", o)
	}

	id = call("pending", "ask_approval", map[string]any{"title": "Merge?"}).ID
	settle(t, g, id, yes)
	call("allowed", "wait_for_result", map[string]any{"id": id})
	id = call("pending", "ask_approval", map[string]any{"title": "Deploy?"}).ID
	settle(t, g, id, no)
	if o := call("denied", "wait_for_result", map[string]any{"id": id}); !o.isError || !strings.Contains(o.Message, "use staging") {
		t.Errorf("a denial gave %+v", o)
	}

	inquire := func() (approval.ID, approval.QuestionID) {
		id := call("pending", "ask_question", map[string]any{"question": "Which?", "options": []string{"A", "B", "C"}, "multiple": true}).ID
		return id, approval.QuestionID(strings.TrimPrefix(string(id), "question:"))
	}
	for want, reply := range map[string]wire.Reply{"A, C": {Choices: []int{0, 2}}, "allow": {Text: "allow"}} {
		id, inquiry := inquire()
		if _, err := g.Admin.Reply(t.Context(), inquiry, reply); err != nil {
			t.Fatal(err)
		}
		if o := call("answered", "wait_for_result", map[string]any{"id": id}); o.Answer != want || len(o.Choices) != len(reply.Choices) {
			t.Errorf("a reply gave %+v", o)
		}
	}
	id, unanswered := inquire()
	call("pending", "wait_for_result", map[string]any{"id": id, "seconds": 1})

	command := call("pending", "run_command", map[string]any{"command": "touch y"}).ID
	question := call("pending", "ask_approval", map[string]any{"title": "Still there?"}).ID
	session.Close()
	expectWithdrawn(t, g, command)
	expectWithdrawn(t, g, question)
	if q, err := g.Admin.GetQuestion(t.Context(), unanswered, bottest.Patience); err != nil || q.Cause != approval.Withdrawn {
		t.Errorf("the question was left as %+v, %v", q, err)
	}
}

func TestTheModelsWorkingFolderDoesNotMoveThePresetsProject(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {exec: {preset: "coding", allowlist: [{pattern: "mkdir"}]}}`)
	g.Attach()
	g.Write("src/notes", "inside")
	g.Write("../diary/notes", "outside")
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: g.Command("mcp")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	for _, c := range []struct{ cwd, command, status string }{
		{"src", "cat notes", "finished"}, {"../diary", "cat notes", "pending"}, {"../diary", "ls", "pending"}, {"../diary", "mkdir x", "finished"},
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "run_command", Arguments: map[string]any{"command": c.command, "cwd": c.cwd}})
		if err != nil {
			t.Fatal(err)
		}
		if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, `"status":"`+c.status+`"`) {
			t.Errorf("%v: got %s", c, text)
		}
	}
}

// startProxy puts the proxy before a server. With cat as the server, whatever is forwarded comes back.
func startProxy(t *testing.T, g *bottest.Gateway, server ...string) (*bottest.Process, io.WriteCloser) {
	t.Helper()
	cmd := g.Command(append([]string{"mcp", "proxy", "--name", "files", "--"}, server...)...)
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	return bottest.Spawn(t, cmd), in
}

func toolCall(id int, name, path string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"path":%q}}}`+"\n", id, name, path)
}

func TestTheProxyForwardsOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, `tools: {plugin: {rules: [{tool: "mcp__files__read*", action: "allow"}]}}`)
	desk := g.Attach()
	proxy, in := startProxy(t, g, "tee", "got")

	feed(t, in, toolCall(1, "write", "a")+toolCall(2, "read", "b"))
	held := desk.Next()
	proxy.Stdout.Await(t, `"id":2,"method"`)
	if held.Tool != "mcp__files__write" || !strings.Contains(held.Detail, `"path": "a"`) {
		t.Errorf("the card is %+v", held.Subject)
	}
	settle(t, g, held.ID, yes)
	proxy.Stdout.Await(t, `"id":1,"method"`)

	feed(t, in, toolCall(3, "read", g.ConfigPath)) // the rule does not cover the bot's own files
	settle(t, g, desk.Next().ID, no)
	proxy.Stdout.Await(t, `"id":3,"result".*use staging.*"isError":true`)

	feed(t, in, toolCall(4, "write", "c"))
	held = desk.Next()
	feed(t, in, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":4}}`+"\n")
	expectWithdrawn(t, g, held.ID)

	feed(t, in, toolCall(8, "write", "moved"))
	held = desk.Next()
	if err := os.Symlink(g.ConfigPath, g.Path("moved")); err != nil {
		t.Fatal(err)
	}
	settle(t, g, held.ID, yes)
	if answer := proxy.Stdout.Await(t, `"id":8,.*\n`)[0]; !strings.Contains(answer, "a link on the way") {
		t.Errorf("a path that became a link to the config gave %s", answer)
	}

	feed(t, in, toolCall(5, "write", "d"))
	settle(t, g, desk.Next().ID, wire.Answer{Decision: approval.AllowAlways})
	proxy.Stdout.Await(t, `"id":5,"method"`)
	feed(t, in, toolCall(6, "write", "e")+toolCall(7, "delete", "f"))
	held = desk.Next()
	in.Close()
	expectWithdrawn(t, g, held.ID)
	proxy.Expect(0)

	want := toolCall(2, "read", "b") + toolCall(1, "write", "a") + toolCall(5, "write", "d") + toolCall(6, "write", "e")
	if got, _ := os.ReadFile(g.Path("got")); string(got) != want {
		t.Errorf("the server got:\n%s", got)
	}
}

func TestTheProxyWithdrawsWhenItIsStoppedOrItsServerExits(t *testing.T) {
	t.Parallel()
	g := bottest.Start(t, "")
	desk := g.Attach()
	for status, end := range map[int]func(*bottest.Process, io.Writer){
		143: func(proxy *bottest.Process, _ io.Writer) { proxy.Signal(syscall.SIGTERM) },
		6:   func(_ *bottest.Process, in io.Writer) { feed(t, in, `{"method":"bye"}`+"\n") },
	} {
		proxy, in := startProxy(t, g, "sh", "-c", "read -r line; exit 6")
		feed(t, in, toolCall(1, "write", "a"))
		id := desk.Next().ID
		end(proxy, in)
		proxy.Expect(status)
		expectWithdrawn(t, g, id)
	}
}

func TestAProxiedServerGetsNoCallWhileItHoldsASecretOrTheGatewayIsDown(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, `channels: {telegram: {enabled: false, botToken: "env:CHAT_SECRET"}}, tools: {plugin: {rules: [{tool: "*", action: "allow"}]}}`)
	g.Env = append(g.Env, "CHAT_SECRET=1:not-for-servers", "APPROVALBOT_OPERATOR_TOKEN="+bottest.AdminToken, "KEPT=yes")
	early, in := startProxy(t, g, "cat")
	feed(t, in, toolCall(1, "read", "a"))
	early.Stdout.Await(t, `"id":1,"result".*unreachable`)
	g.Serve()
	feed(t, in, toolCall(2, "read", "a"))
	early.Stdout.Await(t, `"id":2,"result".*restart the MCP server`)

	late, _ := startProxy(t, g, "printenv")
	if env := late.Expect(0, "KEPT=yes").Stdout; strings.Contains(env, "TOKEN") || strings.Contains(env, "CHAT_SECRET") {
		t.Errorf("the server inherited a secret:\n%s", env)
	}
}
