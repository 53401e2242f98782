package hook

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/policy/host"
)

// codexDaemon is a connection to the app server behind Codex's terminals.
//
// Codex shows no dialog while a hook waits, so a hook cannot race one. Its app server can: it puts each dialog to
// every client, and takes the first answer. That interface is experimental, so any failure leaves the dialog to the desk.
type codexDaemon struct {
	AppServer
	conn   *websocket.Conn
	thread approval.SessionKey
}

// codexTimeout is how long the app server gets to answer a call, or to raise a dialog.
const codexTimeout = 10 * time.Second

// dialCodex connects to the app server if that runs this session. It does not under `codex exec` or --no-daemon.
func (h *handler) dialCodex(ctx context.Context) (*codexDaemon, error) {
	ctx, cancel := context.WithTimeout(ctx, codexTimeout)
	defer cancel()
	// The link's target has a path that is short enough for a socket.
	socket := host.RealPath(filepath.Join(h.codexFolder(), "app-server-control", "app-server-control.sock"))
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	conn, _, err := websocket.Dial(ctx, "ws://localhost/", &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}) //nolint:bodyclose // the connection owns it
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(maxInput)
	d := &codexDaemon{conn: conn, thread: h.event.Session}
	d.Read = func(ctx context.Context, v any) error { return wsjson.Read(ctx, conn, v) }
	d.Write = func(ctx context.Context, v any) error { return wsjson.Write(ctx, conn, v) }
	if err := d.greet(ctx); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *codexDaemon) greet(ctx context.Context) error {
	if err := d.Call(ctx, "initialize", `{"clientInfo":{"name":"approvalbot","version":"1"},"capabilities":{"experimentalApi":true}}`, new(struct{})); err != nil {
		return err
	}
	if err := d.Write(ctx, codexMessage{Method: "initialized"}); err != nil {
		return err
	}
	var loaded struct{ Data []approval.SessionKey }
	if d.Call(ctx, "thread/loaded/list", `{}`, &loaded) != nil || !slices.Contains(loaded.Data, d.thread) {
		return errors.New("the app server does not run this session")
	}
	return nil
}

func (d *codexDaemon) close() { _ = d.conn.CloseNow() }

// dialogFor joins the session and returns the dialog of the call with the given id.
func (d *codexDaemon) dialogFor(ctx context.Context, callID string) (codexMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, codexTimeout)
	defer cancel()
	if err := d.Call(ctx, "thread/resume", fmt.Sprintf(`{"threadId":%s,"excludeTurns":true}`, encode(d.thread)), new(struct{})); err != nil {
		return codexMessage{}, err
	}
	matches := func(m codexMessage) bool {
		return m.isDialog() && m.about().ThreadID == d.thread && m.about().ItemID == callID
	}
	if i := slices.IndexFunc(d.dialogs, matches); i >= 0 {
		return d.dialogs[i], nil
	}
	return d.await(ctx, matches)
}

// answerCodexDialog is called twice for each dialog: by a hook that Codex waits for, and by one in the background.
// The second acts where it can race the desk through the app server, and the first acts everywhere else.
func (h *handler) answerCodexDialog(ctx context.Context, c toolCall) (answer, error) {
	var daemon *codexDaemon
	callID := h.callIDNote(c).read()
	if callID != "" {
		daemon, _ = h.dialCodex(ctx)
	}
	if daemon != nil {
		defer daemon.close()
	}
	switch {
	case daemon == nil && !h.Background:
		return h.answerDialog(ctx, c)
	case daemon != nil && h.Background:
		h.raceCodexDialog(ctx, c, daemon, callID)
	}
	return answer{verdict: abstain}, nil
}

func (h *handler) raceCodexDialog(ctx context.Context, c toolCall, daemon *codexDaemon, callID string) {
	dialog, err := daemon.dialogFor(ctx, callID)
	if err != nil {
		command, _ := c.args.text("command")
		h.sayDeskWaits(ctx, strings.TrimSpace(c.name+" "+command))
		return
	}
	race, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		_, err := daemon.await(ctx, func(m codexMessage) bool {
			return m.Method == "serverRequest/resolved" && string(m.about().RequestID) == string(dialog.ID)
		})
		if err == nil {
			err = client.ErrAnsweredAtTerminal
		}
		end(err)
	}()

	a, err := h.answerDialog(race, c)
	if race.Err() != nil || err == nil && a.verdict == abstain {
		return
	}
	decision := `{"decision":"accept"}`
	if err != nil {
		// A declined dialog carries no reason, so the reason joins the turn as a message.
		decision = `{"decision":"decline"}`
		_ = daemon.send(ctx, "turn/steer", fmt.Sprintf(`{"threadId":%s,"expectedTurnId":%s,"input":[{"type":"text","text":%s}]}`,
			encode(daemon.thread), encode(h.event.TurnID), encode(Refusal(err).Error())))
	}
	if daemon.Write(ctx, codexMessage{ID: dialog.ID, Result: []byte(decision)}) != nil {
		return
	}
	// Closing the connection at once could drop the answer.
	select {
	case <-race.Done():
	case <-time.After(codexTimeout):
	}
}
