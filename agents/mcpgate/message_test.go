package mcpgate

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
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
		if args, err := readArguments(m.arguments, "/home"); err == nil && !reflect.DeepEqual(decode(args.text.String()), decode(string(m.arguments))) {
			t.Fatalf("the card shows %s for %s", &args.text, m.arguments)
		}
	})
}

func decode(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func TestTheCardShowsArgumentsWithoutEscapesAndPolicyGetsEveryPath(t *testing.T) {
	args, err := readArguments([]byte(`{"path":"a","path":"~/.ssh/id","n":12345678901234567890,"run":"\u0072m <x>","filePaths":["b"],"uri":"file:///c%20d","x":{"y":"/e"},"z":[]}`), "/home/u")
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"a", "/home/u/.ssh/id", "b", "file:///c%20d", "/c%20d", "/c d", "/e"}; !slices.Equal(args.paths, want) {
		t.Errorf("paths %q, want %q", args.paths, want)
	}
	for _, want := range []string{`"path": "a",`, `"path": "~/.ssh/id",`, `12345678901234567890`, `"rm <x>"`} {
		if !strings.Contains(args.text.String(), want) {
			t.Errorf("%s is not in:\n%s", want, &args.text)
		}
	}
}

func TestNestingDoesNotMultiplyTheCardsSize(t *testing.T) {
	input := strings.Repeat("[", 60) + strings.Repeat("0,", 1000) + "0" + strings.Repeat("]", 60)
	args, err := readArguments([]byte(input), "")
	if err != nil {
		t.Fatal(err)
	}
	if text := args.text.String(); len(text) > 2*len(input) || strings.Join(strings.Fields(text), "") != input {
		t.Errorf("got %d bytes: %.300s", len(text), text)
	}
}

func TestDeeplyNestedArgumentsAreRefused(t *testing.T) {
	if _, err := readArguments([]byte(strings.Repeat("[", 65)+strings.Repeat("]", 65)), ""); err == nil {
		t.Error("65 levels were accepted")
	}
}
