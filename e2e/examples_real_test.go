//go:build realservice

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// refundModel calls the refund tool with the arguments that the prompt holds, and then repeats what came of it.
// It keeps no state, so a run that is repeated gets the same call with the same id.
func refundModel(w http.ResponseWriter, r *http.Request) {
	var request struct{ Messages []json.RawMessage }
	if json.NewDecoder(r.Body).Decode(&request) != nil || len(request.Messages) == 0 {
		http.NotFound(w, r)
		return
	}
	amount := regexp.MustCompile(`"amount\\": ?(\d+)`).FindStringSubmatch(fmt.Sprintf("%s", request.Messages))
	call := says("The model heard: " + lastResult(request.Messages))
	if lastResult(request.Messages) == "" && amount != nil {
		call = modelCall{tool: "refund", input: refundArguments(amount[1])}
	}
	if r.URL.Path == "/v1/messages" {
		if call.tool != "" {
			call.tool = "mcp__shop__refund"
		}
		w.Header().Set("Content-Type", "text/event-stream")
		speakAnthropic(w, fmt.Sprint("call_", len(request.Messages)), call)
		return
	}
	message, finish := `"content":`+jsonText(call.input), "stop"
	if call.tool != "" {
		message, finish = `"content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"refund","arguments":`+jsonText(call.input)+`}}]`, "tool_calls"
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":"answer_%d","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,"finish_reason":%q,"message":{"role":"assistant",%s}}]}`,
		len(request.Messages), finish, message)
}

func refundArguments(amount string) string { return `{"order": "A1", "amount": ` + amount + `}` }

func TestEachExampleGatesItsRealFramework(t *testing.T) {
	t.Parallel()
	node, python := realtest.Path(t, "conda/bin/node"), realtest.Program(t, "python3")
	examples := t.TempDir()
	if err := os.CopyFS(examples, os.DirFS("../examples")); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(realtest.Path(t, "examples/node_modules"), filepath.Join(examples, "node_modules")); err != nil {
		t.Fatal(err)
	}
	model := httptest.NewServer(http.HandlerFunc(refundModel))
	t.Cleanup(model.Close)

	for script, runtime := range map[string]string{"gate.py": python, "claude-agent-sdk.mjs": node, "openai-agents.mjs": node, "langgraph.mjs": node, "vercel-ai.mjs": node} {
		t.Run(script, func(t *testing.T) {
			g := bottest.Start(t, refundRules)
			desk := g.Attach()
			env := append(realtest.Env(t, t.TempDir()), "APPROVALBOT_URL="+g.URL, "APPROVALBOT_TOKEN="+g.Token("--agent", "support"),
				"OPENAI_BASE_URL="+model.URL+"/v1", "OPENAI_API_KEY=none", "ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY=none",
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
			start := func(run, amount string) *bottest.Process {
				cmd := exec.Command(runtime, filepath.Join(examples, script), refundArguments(amount), run)
				cmd.Dir, cmd.Env = g.Work, env
				return bottest.Spawn(t, cmd)
			}
			expectNoRefund := func(p *bottest.Process, told string) {
				t.Helper()
				if result := p.Expect(0, told); strings.Contains(result.Stdout, "refunded") {
					t.Errorf("the tool ran: %s", result.Stdout)
				}
			}

			start("small", "20").Expect(0, "refunded 20 on A1")

			denied := start("denied", "90")
			settle(t, g, desk.Next().ID, no)
			expectNoRefund(denied, no.Reason)

			allowed := start("large", "80")
			settle(t, g, desk.Next().ID, yes)
			allowed.Expect(0, "refunded 80 on A1")
			expectNoRefund(start("large", "80"), "already run")
			if script == "gate.py" {
				expectNoRefund(start("small", "20"), "already run")
			}
		})
	}
}
