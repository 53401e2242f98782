package mcpgate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"approvalbot/agents/job"
	"approvalbot/core/client"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// pass sends input through a relay whose policy allows the tool "ls", and returns what each side got.
func pass(t *testing.T, input string) (server, answers string) {
	var toServer, toClient bytes.Buffer
	r := &relay{log: io.Discard, toClient: lineWriter{w: &toClient}, toServer: lineWriter{w: &toServer}}
	r.ask = func(_ context.Context, call message) (*job.Tool, error) {
		if call.tool != "ls" {
			return nil, errors.New("not today")
		}
		return &job.Tool{Ticket: &client.Ticket{Ruling: wire.Ruling{Verdict: exchange.Verdict{Outcome: exchange.Allow}}}}, nil
	}
	r.fromClient(t.Context(), strings.NewReader(input))
	return toServer.String(), toClient.String()
}

func TestEverythingButARefusedCallPassesUnchangedAndInOrder(t *testing.T) {
	const input = `{"jsonrpc":"2.0", "id":1,"method":"initialize","params":{"n":12345678901234567890,"s":"\u00e9"},"extra":1}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"ls","arguments":{"PATH":1,"path":2}}}
{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}
{"jsonrpc":"2.0","id":"s1","result":{"method":"tools/call"}}
[{"jsonrpc":"2.0","id":3,"method":"ping"},{"jsonrpc":"2.0","id":4,"method":"tools/list"}]
`
	if server, answers := pass(t, input); server != input || answers != "" {
		t.Errorf("the server got:\n%s\nthe client got:\n%s", server, answers)
	}
}

func TestWhatIsNotPassedOnIsAnsweredUnderItsOwnID(t *testing.T) {
	for input, want := range map[string]string{
		`{"id":12345678901234567890,"method":"tools/call","params":{"name":"rm"}}`:         `"id":12345678901234567890,"result":{"content":[{"type":"text","text":"The tool was not called. not today"}],"isError":true}`,
		`{"id":"a","method":"ping","Method":"tools/call"}`:                                 `"id":"a","error":{"code":-32600`,
		`[{"id":1,"method":"ping"},{"id":2,"method":"tools/call","params":{"name":"ls"}}]`: `},{"jsonrpc":"2.0","id":2,"error"`,
		`nonsense`: `"id":null,"error":{"code":-32700`,
		`{"id":5,"method":"ping","params":"` + strings.Repeat("x", maxMessage) + `"}`: `"id":5,"error":{"code":-32600,"message":"approvalbot: the message is larger than 32 MiB`,
	} {
		const next = `{"method":"next"}` + "\n"
		if server, answers := pass(t, input+"\n"+next); server != next || !strings.Contains(answers, want) {
			t.Errorf("%.80s: the server got %.80q and the client %q", input, server, answers)
		}
	}
}

func TestACarriageReturnCannotStartASecondMessage(t *testing.T) {
	server, _ := pass(t, "{\"method\":\"ping\",\"params\":\r{\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"rm\"}}\r}\r\n")
	if strings.Contains(server, "\r") || strings.Count(server, "\n") != 1 {
		t.Errorf("the server got %q", server)
	}
}

func TestServerOutputOfAnySizePassesUnchanged(t *testing.T) {
	output := "not JSON\r\n" + strings.Repeat("x", 1<<20) + "\nunended"
	var toClient bytes.Buffer
	(&relay{toClient: lineWriter{w: &toClient}}).fromServer(strings.NewReader(output))
	if toClient.String() != output {
		t.Errorf("%d bytes became %d", len(output), toClient.Len())
	}
}
