//go:build realservice && linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// withFiles commits a number of source files.
func (b *box) withFiles(count int) *box {
	for i := range count {
		b.Write(fmt.Sprintf("src/%d/%d.go", i/20, i), strings.Repeat(fmt.Sprintln("// line of file", i), 150))
	}
	b.outside("git add . && git -c gc.auto=0 commit -qm Files && git gc -q")
	return b
}

// BenchmarkFollowingHook times whole processes, for each event that Claude Code waits on.
func BenchmarkFollowingHook(b *testing.B) {
	for _, scale := range []int{1, 10} {
		g := newBox(b, bottest.Start(b, "")).withFiles(700 * scale).Gateway
		g.Write("src/0/0.go", "changed")
		text := sourceText(scale*10<<10, 0)
		for _, c := range []struct{ name, event string }{
			{"command", claudeBash(g, "PreToolUse", strings.Repeat("go test ./... | tail -5\n", scale))},
			{"here-document", claudeBash(g, "PreToolUse", "cat > x.go <<'EOF'\n"+text+"EOF")},
			{"write", hookEvent(g, "PreToolUse", "Write", `{"file_path":"x.go","content":`+jsonText(text)+`}`)},
			{"after a call", withMembers(claudeBash(g, "PostToolUse", "ls"), `"tool_response":{"stdout":`+jsonText(text)+`}`)},
			{"prompt", sessionEvent(g, "UserPromptSubmit", `"prompt":`+jsonText(text))},
			{"end of turn", sessionEvent(g, "Stop", `"last_assistant_message":`+jsonText(text))},
		} {
			benchMedian(b, fmt.Sprintf("%s x%d", c.name, scale), func(b *testing.B) {
				if got := callHook(b, g, c.event, "claude", "--follow").Expect(0).Stdout; strings.Contains(got, "deny") {
					b.Fatal(got)
				}
			})
		}
	}
}

// BenchmarkConversation times a question through the API, and the listings of sessions as whole processes.
func BenchmarkConversation(b *testing.B) {
	for _, sessions := range []int{100, 1000} {
		g := startAttended(b, "")
		requester := client.Local(g.StateDir, "")
		b.Cleanup(requester.Close)
		ask := func(key string, inquiry approval.Inquiry) (*approval.Question, error) {
			return requester.Inquire(b.Context(), wire.Question{Caller: wire.Caller{Session: approval.SessionKey(key)}, Inquiry: inquiry})
		}
		inLanes(b, 32, sessions, func(i int) error {
			_, err := ask(fmt.Sprint("s", i), approval.Inquiry{Kind: approval.KindTurn, Text: "Shall I open the PR?"})
			return err
		})
		benchMedian(b, fmt.Sprint("question and reply beside ", sessions), func(b *testing.B) {
			q, err := ask("asker", approval.Inquiry{Text: "Which database?"})
			if err == nil {
				_, err = g.Admin.Reply(b.Context(), q.ID, wire.Reply{Text: "SQLite"})
			}
			if err == nil {
				_, err = requester.AwaitReply(b.Context(), q)
			}
			if err != nil {
				b.Fatal(err)
			}
		})
		for _, command := range []string{"sessions", "pending"} {
			benchMedian(b, fmt.Sprint(command, " beside ", sessions), func(*testing.B) { g.Operator(command).Expect(0) })
		}
	}
}

// BenchmarkArgumentRule times a tool call over HTTP that a rule allows by its arguments.
func BenchmarkArgumentRule(b *testing.B) {
	g := bottest.Start(b, `tools: {plugin: {rules: [{tool: "refund", arguments: {amount: {exclusiveMaximum: 50}}, action: "allow"}]}}`)
	for _, size := range []int{5, 50} {
		body := `{"call":{"name":"refund","arguments":{"amount":20,"note":` + jsonText(sourceText(size<<10, 0)) + `}}}`
		benchMedian(b, fmt.Sprint(size, " KiB"), func(b *testing.B) {
			request, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, g.URL+"/v1/tools", strings.NewReader(body)) // the URL is valid
			request.Header.Set("Authorization", "Bearer "+bottest.AdminToken)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				b.Fatal(err)
			}
			defer response.Body.Close()
			if answer, err := io.ReadAll(response.Body); !strings.Contains(string(answer), `"verdict":"allow"`) {
				b.Fatalf("%s, %v", answer, err)
			}
		})
	}
}

// BenchmarkSandboxWork times what the sandbox stands in the way of, beside the same outside, and bot undo.
func BenchmarkSandboxWork(b *testing.B) {
	for _, scale := range []int{1, 10} {
		download := make([]byte, scale*10<<20)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(download) }))
		b.Cleanup(server.Close)
		box := newBox(b, bottest.Start(b, fmt.Sprintf("sandbox: {allowHosts: [%q]}", server.Listener.Addr()))).withFiles(700 * scale)
		in, out := box.shell(box.sandboxed(commandLoop)), box.shell(box.command("/bin/bash", "-c", commandLoop))
		for _, c := range []struct{ name, command string }{
			{"copy and remove the files", "cp -r src copy && rm -r copy"},
			{"git status", "git status -s"},
			{"download", "curl -sSf -o /dev/null " + server.URL},
			{"bot check", "bot check 'echo hi' | grep -q ."},
		} {
			b.Run(fmt.Sprintf("%s x%d", c.name, scale), func(b *testing.B) {
				inside, outside := alternate(b, func() { in.run(c.command, "status=0") }, func() { out.run(c.command, "status=0") })
				b.ReportMetric(inside, "inside-ms")
				b.ReportMetric(outside, "outside-ms")
			})
		}
		benchMedian(b, fmt.Sprint("undo x", scale), func(*testing.B) {
			box.Write("src/0/0.go", "changed")
			box.Bot("undo", "1", "--yes").Expect(0, "revert")
		})
	}
}
