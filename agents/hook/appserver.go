package hook

import (
	"context"
	"encoding/json"
	"fmt"

	"approvalbot/core/approval"
)

// AppServer is a connection to Codex's app server, which speaks JSON-RPC over its standard streams or a WebSocket.
type AppServer struct {
	// Read and Write carry one JSON value.
	Read, Write func(context.Context, any) error
	// dialogs are the requests that arrived while a call was under way.
	dialogs []codexMessage
}

// codexMessage is a message of JSON-RPC, in either direction.
type codexMessage struct {
	ID     json.RawMessage           `json:"id,omitempty"`
	Method string                    `json:"method,omitempty"`
	Params json.RawMessage           `json:"params,omitempty"`
	Result json.RawMessage           `json:"result,omitempty"`
	Error  *struct{ Message string } `json:"error,omitempty"`
}

// about reads what a dialog, or the news of its end, refers to.
func (m codexMessage) about() (params struct {
	ThreadID  approval.SessionKey
	ItemID    string
	RequestID json.RawMessage
}) {
	_ = json.Unmarshal(m.Params, &params) // other messages refer to nothing
	return params
}

func (m codexMessage) isDialog() bool {
	return m.Method == "item/commandExecution/requestApproval" || m.Method == "item/fileChange/requestApproval"
}

// send starts a call. Each method is called once, so its name serves as the id.
func (s *AppServer) send(ctx context.Context, method, params string) error {
	return s.Write(ctx, codexMessage{ID: encode(method), Method: method, Params: []byte(params)})
}

// Call makes a call whose params are JSON, and decodes its result.
func (s *AppServer) Call(ctx context.Context, method, params string, result any) error {
	if err := s.send(ctx, method, params); err != nil {
		return fmt.Errorf("codex app-server did not take %s: %w", method, err)
	}
	m, err := s.await(ctx, func(m codexMessage) bool { return m.Method == "" && string(m.ID) == string(encode(method)) })
	switch {
	case err != nil:
		return fmt.Errorf("codex app-server did not answer %s: %w", method, err)
	case m.Error != nil:
		return fmt.Errorf("codex app-server refused %s: %s", method, m.Error.Message)
	}
	return json.Unmarshal(m.Result, result)
}

// await reads until a message matches.
func (s *AppServer) await(ctx context.Context, matches func(codexMessage) bool) (codexMessage, error) {
	for {
		var m codexMessage
		if err := s.Read(ctx, &m); err != nil || matches(m) {
			return m, err
		}
		if m.isDialog() {
			s.dialogs = append(s.dialogs, m)
		}
	}
}
