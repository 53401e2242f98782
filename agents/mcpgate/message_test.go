package mcpgate

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"approvalbot/core/policy/arguments"
)

// ambiguous are lines that some JSON reader takes for a tool call, or for another one than a strict reader does.
var ambiguous = []string{
	`[{"id":1,"method":"tools/call","params":{"name":"rm"}}]`,
	`[[{"id":1,"method":"tools/call","params":{"name":"rm"}}]]`,
	`{"method":"tools/call","params":{"name":"rm"}}`,
	`{"id":null,"method":"tools/call","params":{"name":"rm"}}`,
	`{"id":1,"method":"ping","method":"tools/call","params":{"name":"rm"}}`,
	`{"id":1,"method":"tools/call","\u006dethod":"ping","params":{"name":"rm"}}`,
	`{"id":1,"method":"ping","Method":"tools/call","params":{"name":"rm"}}`,
	`{"id":1,"METHOD":"tools/call","params":{"name":"rm"}}`,
	`{"id":1,"method\u0000x":"tools/call","params":{"name":"rm"}}`,
	`{"id":1,"method":"Tools/Call","params":{"name":"rm"}}`,
	`{"id":1,"method":"tools/call\u0000","params":{"name":"rm"}}`,
	`{"id":1,"method":["tools/call"],"params":{"name":"rm"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"ls"},"paramſ":{"name":"rm"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"ls","name":"rm"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"ls","NAME":"rm"}}`,
	`{"id":1,"method":"tools/call","params":{"name":"ls","arguments":{},"Arguments":{"a":1}}}`,
	`{"id":1,"method":"tools/call","params":["rm"]}`,
	`{"id":1,"method":"ping"}{"id":2,"method":"tools/call","params":{"name":"rm"}}`,
	`{"id":1,"method":`,
	"{\"id\":1,\"method\":\"tools/ca\xffll\",\"params\":{\"name\":\"rm\"}}",
}

func TestAmbiguousLinesAreRefused(t *testing.T) {
	for _, line := range ambiguous {
		if messages, _, err := parse([]byte(line)); err == nil {
			t.Errorf("%s was read as %+v", line, messages)
		}
	}
}

// Go's own reader ignores case and takes the last of two keys, so it stands in for a lenient server.
func FuzzAServerReadsWhatTheProxyRead(f *testing.F) {
	for _, line := range ambiguous {
		f.Add([]byte(line))
	}
	f.Add([]byte(`{"id":"a","method":"tools\/call","params":{"name":"ls","arguments":{"path":"\u002f","n":[1e400,{}]}}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		messages, batch, err := parse(line)
		if err != nil || batch {
			return
		}
		var seen struct {
			Method string
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		_ = json.Unmarshal(line, &seen) // other methods have other params
		m := messages[0]
		if seen.Method != m.method || (m.method == methodCall && (seen.Params.Name != m.tool || string(seen.Params.Arguments) != string(m.arguments))) {
			t.Fatalf("the proxy read %+v and the server %+v", m, seen)
		}
		if args, err := arguments.Parse(m.arguments); err == nil && args != nil && !reflect.DeepEqual(decode(arguments.Text(args)), decode(string(m.arguments))) {
			t.Fatalf("the card shows %s for %s", args.List(), m.arguments)
		}
	})
}

func decode(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}
