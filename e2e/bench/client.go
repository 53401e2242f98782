//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/coder/websocket"
	"github.com/google/uuid"

	"approvalbot/internal/bottest"
)

const (
	token   = bottest.AdminToken
	command = "git push origin main"
	noChat  = `"suppressDelivery":true,"requireDeliveryRoute":false`
)

func inChat(id int) string {
	return fmt.Sprintf(`"turnSourceChannel":"telegram","turnSourceAccountId":"default","turnSourceTo":"%d"`, id)
}

// client speaks OpenClaw's protocol on one connection. It reads only when it
// expects an answer, so it needs no goroutine of its own.
type client struct {
	ws  *websocket.Conn
	in  bytes.Buffer
	out []byte
}

// outcome is the part of a payload that shows what a call achieved.
type outcome struct {
	Type     string `json:"type"`
	Status   string `json:"status"`
	Decision string `json:"decision"`
	OK       bool   `json:"ok"`
}

var (
	greeted  = outcome{Type: "hello-ok"}
	accepted = outcome{Status: "accepted"}
	allowed  = outcome{Decision: "allow-once"}
	resolved = outcome{OK: true}
)

// dial returns a connection, past its handshake, that lasts until ctx ends.
func dial(ctx context.Context, port int) (*client, error) {
	ws, _, err := websocket.Dial(ctx, fmt.Sprintf("ws://127.0.0.1:%d/", port), nil) //nolint:bodyclose // the connection owns it
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = ws.CloseNow() })
	ws.SetReadLimit(-1)
	c := &client{ws: ws}
	if err := c.read(); err != nil { // the challenge
		return nil, err
	}
	err = c.send(`{"type":"req","id":"0","method":"connect","params":{"minProtocol":4,"maxProtocol":4,"role":"operator",
		"client":{"id":"gateway-client","mode":"backend","version":"0","platform":"linux"},
		"scopes":["operator.admin","operator.approvals"],"auth":{"token":"%s"}}}`, token)
	if err != nil {
		return nil, err
	}
	return c, c.expect("0", greeted)
}

func (c *client) send(format string, args ...any) error {
	c.out = fmt.Appendf(c.out[:0], format, args...)
	return c.ws.Write(context.Background(), websocket.MessageText, c.out)
}

// request asks about the command. The id that it returns is both the call's and the request's.
func (c *client) request(delivery string) (id string, err error) {
	id = uuid.NewString()
	return id, c.send(`{"type":"req","id":"%s","method":"exec.approval.request","params":{"id":"%[1]s","command":"`+command+
		`","cwd":"/srv/app","host":"gateway","agentId":"main","twoPhase":true,"timeoutMs":3600000,%s}}`, id, delivery)
}

func (c *client) allow(id string) error {
	return c.send(`{"type":"req","id":"%s","method":"exec.approval.resolve","params":{"id":"%[1]s","decision":"allow-once"}}`, id)
}

func (c *client) read() error {
	_, frame, err := c.ws.Reader(context.Background())
	if err == nil {
		c.in.Reset()
		_, err = c.in.ReadFrom(frame)
	}
	return err
}

// expect reads past any events to the next answer, which must be the given one.
func (c *client) expect(call string, want outcome) error {
	for {
		if err := c.read(); err != nil {
			return err
		}
		var frame struct {
			Type    string  `json:"type"`
			ID      string  `json:"id"`
			OK      bool    `json:"ok"`
			Payload outcome `json:"payload"`
		}
		err := json.Unmarshal(c.in.Bytes(), &frame)
		if frame.Type == "event" {
			continue
		}
		if err != nil || frame.ID != call || !frame.OK || frame.Payload != want {
			return fmt.Errorf("call %s got %.500s, not %+v", call, &c.in, want)
		}
		return nil
	}
}
