//go:build realservice

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"approvalbot/internal/bottest"
)

// modelCall is a tool call for the scripted model to make or, without a tool, the words that end its turn.
type modelCall struct {
	tool string
	// input is a JSON object, or the free text of a Codex custom tool.
	input string
}

func says(text string) modelCall { return modelCall{input: text} }

// modelFails makes the model's API refuse every request until one holds retryWords.
var modelFails = modelCall{tool: "fail"}

const retryWords = "have another go"

// scriptedModel speaks the streaming APIs of all four agents. It takes its
// turns from the test, and hands back what the agent told it of each call.
type scriptedModel struct {
	url     string
	calls   chan modelCall
	results chan string
	// heard has the newest messages of every request.
	heard bottest.Output
	// mux serves the model, and any other stand-in that a test puts at its address.
	mux *http.ServeMux

	mu    sync.Mutex
	turns int
	// open is set while a call has no result.
	open    bool
	failing bool
}

func newScriptedModel(t *testing.T) *scriptedModel {
	m := &scriptedModel{calls: make(chan modelCall, 1), results: make(chan string, 1), mux: http.NewServeMux()}
	m.mux.Handle("/", m)
	server := httptest.NewServer(m.mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.url = server.URL
	return m
}

func (m *scriptedModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var speak func(w io.Writer, id string, call modelCall)
	switch path := r.URL.Path; {
	case path == "/v1/messages":
		speak = speakAnthropic
	case path == "/v1/responses":
		speak = speakResponses
	case path == "/v1/chat/completions":
		speak = speakChat
	case strings.HasSuffix(path, ":streamGenerateContent"):
		speak = speakGemini
	}
	var request struct {
		Tools, Messages, Input, Contents []json.RawMessage
		Text                             struct{ Format json.RawMessage }
	}
	body, _ := io.ReadAll(r.Body)
	if speak == nil || json.Unmarshal(body, &request) != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	// Side requests, such as for a title, offer no tools or demand a form. Codex's newer models get their tools in the input.
	if len(request.Tools)+len(request.Input) == 0 || request.Text.Format != nil {
		speak(w, "aside", says(`{"title":"`+sessionTitle+`"}`))
		return
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	history := slices.Concat(request.Messages, request.Input, request.Contents)
	fmt.Fprintf(&m.heard, "%s\n", history[max(0, len(history)-3):])
	if m.open {
		m.open = false
		m.results <- lastResult(history)
	}
	// Agents try a refused request again in other forms.
	m.failing = m.failing && !strings.Contains(string(body), retryWords)
	if m.failing {
		refuseRequest(w)
		return
	}
	select {
	case call := <-m.calls:
		if call == modelFails {
			m.failing = true
			refuseRequest(w)
			return
		}
		m.turns++
		m.open = call.tool != ""
		speak(w, fmt.Sprint("call_", m.turns), call)
	case <-r.Context().Done():
	}
}

func refuseRequest(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprint(w, `{"type":"error","error":{"type":"invalid_request_error","message":"the model is out of order"}}`)
}

// sessionTitle is what the model calls every conversation.
const sessionTitle = "Rename the greeting"

func lastResult(history []json.RawMessage) (result string) {
	for _, message := range history {
		for _, mark := range []string{`"tool_result"`, `_call_output"`, `"functionResponse"`, `"tool_call_id"`} {
			if strings.Contains(string(message), mark) {
				result = string(message)
			}
		}
	}
	return result
}

// typedEvents writes events whose name is also their type. Each is given as the name and the other keys.
func typedEvents(w io.Writer, events ...[2]string) {
	for _, event := range events {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q,%s}\n\n", event[0], event[1])
	}
}

func speakAnthropic(w io.Writer, id string, call modelCall) {
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":`+jsonText(call.input)+`}`, "end_turn"
	if call.tool != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, call.tool)
		delta, stop = `{"type":"input_json_delta","partial_json":`+jsonText(call.input)+`}`, "tool_use"
	}
	typedEvents(w,
		[2]string{"message_start", `"message":{"id":"` + id + `","type":"message","role":"assistant","content":[],"model":"m","usage":{"input_tokens":1,"output_tokens":1}}`},
		[2]string{"content_block_start", `"index":0,"content_block":` + block},
		[2]string{"content_block_delta", `"index":0,"delta":` + delta},
		[2]string{"content_block_stop", `"index":0`},
		[2]string{"message_delta", `"delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}`},
		[2]string{"message_stop", `"index":0`})
}

func speakResponses(w io.Writer, id string, call modelCall) {
	item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":` + jsonText(call.input) + `}]}`
	if call.tool != "" && json.Valid([]byte(call.input)) {
		item = fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"arguments":%s}`, id, call.tool, jsonText(call.input))
	} else if call.tool != "" {
		item = fmt.Sprintf(`{"type":"custom_tool_call","call_id":%q,"name":%q,"input":%s}`, id, call.tool, jsonText(call.input))
	}
	response := `"response":{"id":"` + id + `"}`
	typedEvents(w, [2]string{"response.created", response}, [2]string{"response.output_item.done", `"item":` + item}, [2]string{"response.completed", response})
}

func speakGemini(w io.Writer, _ string, call modelCall) {
	part := `{"text":` + jsonText(call.input) + `}`
	if call.tool != "" {
		part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, call.tool, call.input)
	}
	fmt.Fprintf(w, "data: {\"candidates\":[{\"finishReason\":\"STOP\",\"content\":{\"role\":\"model\",\"parts\":[%s]}}]}\n\n", part)
}

func speakChat(w io.Writer, id string, call modelCall) {
	delta, finish := `{"content":`+jsonText(call.input)+`}`, "stop"
	if call.tool != "" {
		delta = fmt.Sprintf(`{"tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]}`, id, call.tool, jsonText(call.input))
		finish = "tool_calls"
	}
	fmt.Fprintf(w, "data: {\"choices\":[{\"index\":0,\"delta\":%s}]}\n\n", delta)
	fmt.Fprintf(w, "data: {\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":%q}]}\n\ndata: [DONE]\n\n", finish)
}
