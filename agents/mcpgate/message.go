package mcpgate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	methodCall   = "tools/call"
	methodCancel = "notifications/cancelled"
)

// message is what the proxy must know of one JSON-RPC message from the client.
type message struct {
	// id is nil in a notification.
	id json.RawMessage
	// method is empty in a response.
	method string
	// tool and arguments are set in a tools/call.
	tool      string
	arguments json.RawMessage
	// cancels is the request that a cancellation names.
	cancels json.RawMessage
}

var errNotJSON = errors.New("the line is not one JSON value in UTF-8")

// parse reads a line that holds a message or a batch. JSON readers differ on repeated
// and case-varied keys, so it refuses whatever the server could read another way.
// With an error, the messages are good only for their ids.
func parse(line []byte) (messages []message, batch bool, err error) {
	if !utf8.Valid(line) || !json.Valid(line) {
		return nil, false, errNotJSON
	}
	parts := []json.RawMessage{line}
	batch = bytes.TrimSpace(line)[0] == '['
	if batch {
		parts = nil
		err = json.Unmarshal(line, &parts)
	}
	for _, part := range parts {
		m, bad := parseMessage(part)
		if bad == nil && batch && m.method == methodCall {
			bad = errors.New("a batch may not hold tools/call; send each call on its own")
		}
		if err == nil {
			err = bad
		}
		messages = append(messages, m)
	}
	return messages, batch, err
}

func parseMessage(data []byte) (message, error) {
	top, err := members(data, "id", "method", "params")
	m := message{id: top["id"]}
	if top["method"] == nil {
		if err == nil {
			m.id = nil // a response's id is the server's, so nothing may answer it
		}
		return m, err
	}
	if err != nil {
		return m, err
	}
	if json.Unmarshal(top["method"], &m.method) != nil || strings.ContainsFunc(m.method, unicode.IsControl) {
		return m, errors.New("the method must be a string of printable characters")
	}
	switch {
	case m.method == methodCancel:
		params, _ := members(top["params"], "requestId") // a malformed one cancels nothing here
		m.cancels = params["requestId"]
	case m.method == methodCall:
		params, err := members(top["params"], "name", "arguments")
		if err != nil {
			return m, fmt.Errorf("params: %w", err)
		}
		if json.Unmarshal(params["name"], &m.tool) != nil || m.tool == "" {
			return m, errors.New("params.name must name the tool")
		}
		if idKey(m.id) == "" {
			return m, errors.New("tools/call needs a string or a number as its id")
		}
		m.arguments = params["arguments"]
	case fold(m.method) == fold(methodCall):
		return m, fmt.Errorf("write the method %q as %s", m.method, methodCall)
	}
	return m, nil
}

// members returns the named members of an object, as far as it could be read. Any
// other key that a lenient reader could take for one of them is an error.
func members(data []byte, names ...string) (found map[string]json.RawMessage, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil, errors.New("expected a JSON object")
	}
	found = map[string]json.RawMessage{}
	for decoder.More() {
		token, bad := decoder.Token()
		var value json.RawMessage
		if bad != nil || decoder.Decode(&value) != nil {
			return found, errNotJSON
		}
		key, _ := token.(string)
		folded := fold(key)
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, folded) })
		switch {
		case i < 0:
		case key != names[i]:
			err = fmt.Errorf("write the key %q as %q", key, names[i])
		case found[key] != nil:
			err = fmt.Errorf("the key %q appears twice", key)
		default:
			found[key] = value
		}
	}
	return found, err
}

// fold reduces a name to what the most lenient reader sees: its letters and digits up to a NUL, in one case.
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// idKey is the same for two spellings of one id, and empty for what is no id.
func idKey(id json.RawMessage) string {
	var text string
	if bytes.HasPrefix(id, []byte(`"`)) && json.Unmarshal(id, &text) == nil {
		return strconv.Quote(text)
	}
	if n, err := strconv.ParseFloat(string(id), 64); err == nil && n > -1<<53 && n < 1<<53 {
		return strconv.FormatFloat(n, 'f', -1, 64)
	} else if err == nil {
		return string(id) // a float would round it
	}
	return ""
}
