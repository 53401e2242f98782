package exchange

import (
	"bytes"
	"encoding/json"
)

// ToolClass says what kind of thing a tool does.
type ToolClass string

// The classes of tool. An unknown one counts as ToolOther.
const (
	ToolBookkeeping ToolClass = "bookkeeping"
	ToolRead        ToolClass = "read"
	ToolWrite       ToolClass = "write"
	ToolFetch       ToolClass = "fetch"
	ToolOther       ToolClass = "other"
	// ToolExposing is a read that would open a credential below its paths. Only a rule or grant for the whole tool allows it.
	ToolExposing ToolClass = "exposing"
	// ToolConnect is a connection from inside the sandbox to the call's Address.
	ToolConnect ToolClass = "connect"
)

// Reads reports whether a tool of this class only reads files.
func (c ToolClass) Reads() bool { return c == ToolRead || c == ToolExposing }

// ToolCall is an agent's use of a tool other than its shell.
type ToolCall struct {
	Name  string    `json:"name"`
	Class ToolClass `json:"class,omitempty"`
	// Paths are the files and folders that it is given: absolute, relative to Cwd, or starting with ~/.
	// A read with none is taken to read Cwd.
	Paths []string `json:"paths,omitempty"`
	// Cwd is absolute. A call that has no paths and reads no files needs none.
	Cwd string `json:"cwd,omitempty"`
	// Arguments are a JSON object. Rules can test them, and an approval is bound to them.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Address is the "host:port" of a ToolConnect.
	Address string `json:"address,omitempty"`
}

// SetArguments gives the call the arguments of a tool whose card shows them already. Large ones are left out, since
// sending them twice could pass the limit on a request. A rule that tests them then asks.
func (c *ToolCall) SetArguments(object json.RawMessage) {
	const largest = 64 << 10
	if len(object) <= largest && bytes.HasPrefix(bytes.TrimSpace(object), []byte("{")) {
		c.Arguments = object
	}
}
