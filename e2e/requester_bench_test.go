package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"approvalbot/internal/bottest"
)

const allowTools = `tools: {exec: {preset: "coding"}, plugin: {rules: [{tool: "{Write,Edit,mcp__*}", action: "allow"}]}},`

// benchMedian runs step as a sub-benchmark, and reports its median time.
func benchMedian(b *testing.B, name string, step func(b *testing.B)) {
	b.Run(name, func(b *testing.B) {
		var times []time.Duration
		for b.Loop() {
			times = append(times, timed(func() { step(b) }))
		}
		reportMillis(b, "median", times...)
	})
}

// sourceText is about size bytes of lines that all differ, from each other and between versions.
func sourceText(size, version int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, "\tvalue%d := compute(%d, \"item\")\n", i, version)
	}
	return text.String()
}

// BenchmarkAllowedHookCall times the whole process, from fork to exit.
func BenchmarkAllowedHookCall(b *testing.B) {
	g := bottest.Start(b, allowTools)
	call := func(name, agent, event string) {
		benchMedian(b, name, func(b *testing.B) {
			if got := callHook(b, g, event, agent).Expect(0).Stdout; strings.Contains(got, "deny") {
				b.Fatal(got)
			}
		})
	}
	const command = `{"command":"ls -l | head -5"}`
	call("claude", "claude", hookEvent(g, "PreToolUse", "Bash", command))
	call("codex", "codex", hookEvent(g, "PreToolUse", "Bash", command))
	call("gemini", "gemini", hookEvent(g, "BeforeTool", "run_shell_command", command))
	call("cursor", "cursor", hookEvent(g, "preToolUse", "Shell", command))
	call("read", "claude", hookEvent(g, "PreToolUse", "Read", `{"file_path":"main.go"}`))
	for _, size := range []int{20, 200} {
		call(fmt.Sprintf("command of %d KiB", size), "codex", claudeBash(g, "PreToolUse", "echo "+jsonText(sourceText(size<<10, 0))))
		file := fmt.Sprint(size, ".go")
		g.Write(file, sourceText(size<<10, 0))
		call(fmt.Sprintf("rewrite of %d KiB", size), "claude",
			hookEvent(g, "PreToolUse", "Write", `{"file_path":"`+file+`","content":`+jsonText(sourceText(size<<10, 1))+`}`))
	}
	for _, count := range []int{1000, 10_000} {
		for i := range count {
			g.Write(fmt.Sprintf("tree%d/%d/%d.go", count, i/10, i), "")
		}
		call(fmt.Sprintf("search of %d files", count), "claude", hookEvent(g, "PreToolUse", "Grep", fmt.Sprintf(`{"pattern":"x","path":"tree%d"}`, count)))
	}
}

// BenchmarkMCPProxy times allowed calls, sent together, to a server that echoes them. The proxy adds the difference.
func BenchmarkMCPProxy(b *testing.B) {
	g := bottest.Start(b, allowTools)
	for _, route := range []struct {
		name string
		cmd  *exec.Cmd
	}{{"direct", exec.Command("cat")}, {"proxied", g.Command("mcp", "proxy", "--", "cat")}} {
		in, _ := route.cmd.StdinPipe()
		out, _ := route.cmd.StdoutPipe()
		bottest.Spawn(b, route.cmd)
		answers := bufio.NewReader(out)
		echo := func(name, lines string) {
			benchMedian(b, route.name+"/"+name, func(b *testing.B) {
				go in.Write([]byte(lines)) //nolint:errcheck // the answer would be missing
				for line := range strings.Lines(lines) {
					if answer, err := answers.ReadString('\n'); answer != line {
						b.Fatalf("got %.200q, %v", answer, err)
					}
				}
			})
		}
		call := toolCall(1, "read", "notes/today.md")
		echo("1 call", call)
		echo("10 calls", strings.Repeat(call, 10))
		for _, size := range []int{50, 500} {
			echo(fmt.Sprintf("call of %d KiB", size), strings.Replace(call, `"path"`, `"content":`+jsonText(sourceText(size<<10, 0))+`,"path"`, 1))
			echo(fmt.Sprintf("other message of %d KiB", size), `{"jsonrpc":"2.0","id":1,"result":{"text":`+jsonText(sourceText(size<<10, 0))+"}}\n")
		}
	}
}

// BenchmarkCommandOutput times an allowed command that prints a file, through bot run and through bot mcp.
func BenchmarkCommandOutput(b *testing.B) {
	g := bottest.Start(b, allowTools)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(b.Context(), &mcp.CommandTransport{Command: g.Command("mcp")}, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer session.Close()
	for _, size := range []int{1, 100, 1000, 10_000} {
		g.Write("text", sourceText(size<<10, 0)+"the end\n")
		benchMedian(b, fmt.Sprintf("run/%d KiB", size), func(*testing.B) { g.Bot("run", "--", "cat", "text").Expect(0, "the end") })
		benchMedian(b, fmt.Sprintf("mcp/%d KiB", size), func(b *testing.B) {
			result, err := session.CallTool(b.Context(), &mcp.CallToolParams{Name: "run_command", Arguments: json.RawMessage(`{"command":"cat text"}`)})
			if err != nil || !strings.Contains(result.Content[0].(*mcp.TextContent).Text, "the end") {
				b.Fatal(result, err)
			}
		})
	}
}

// BenchmarkBatchCheck times the whole process, with a gateway and with the config alone.
func BenchmarkBatchCheck(b *testing.B) {
	for name, g := range map[string]*bottest.Gateway{"gateway": bottest.Start(b, allowTools), "config": bottest.New(b, allowTools)} {
		for _, count := range []int{1000, 10_000} {
			var lines strings.Builder
			for i := range count {
				fmt.Fprintf(&lines, `{"command":"head -n %d main.go | sort && git push origin branch-%[1]d"}`+"\n", i)
			}
			benchMedian(b, fmt.Sprint(name, "/", count), func(b *testing.B) {
				cmd := g.Command("check", "--batch")
				cmd.Stdin = strings.NewReader(lines.String())
				if asked := strings.Count(bottest.Spawn(b, cmd).Expect(0).Stdout, `"verdict":"ask"`); asked != count {
					b.Fatalf("%d lines ask", asked)
				}
			})
		}
	}
}

// BenchmarkHistory times the whole process, on 10,000 ended requests.
func BenchmarkHistory(b *testing.B) {
	g := startAttended(b, "")
	inLanes(b, 32, 10_000, func(i int) error {
		id, err := raise(b, g, fmt.Sprint("git push origin branch-", i))
		if err != nil {
			return err
		}
		return allowOnce(b, g, id)
	})
	for _, flags := range []string{"--limit 50", "--limit 1000", "--limit 10000", "--limit 10000 --json"} {
		benchMedian(b, flags, func(*testing.B) { g.Bot(append([]string{"history"}, strings.Fields(flags)...)...).Expect(0, "branch-") })
	}
}
