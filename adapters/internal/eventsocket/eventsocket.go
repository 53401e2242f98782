// Package eventsocket speaks the WebSocket protocol that Discord and QQ have in
// common: a hello, an identify or a resume, heartbeats, and numbered events.
// The sequence number advances only past an event that was taken, so a resume loses none.
package eventsocket

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10

	heartbeatGrace = 2 * time.Second
)

// The ways in which a connection ends that a platform acts on, besides close codes.
var (
	ErrUnreachable    = errors.New("could not open the event socket")
	ErrReconnect      = errors.New("the platform asked for a new connection")
	ErrInvalidSession = errors.New("the platform ended the session")
)

// Frame is one message from the platform.
type Frame struct {
	Op       int             `json:"op"`
	Data     json.RawMessage `json:"d"`
	Sequence int64           `json:"s"`
	Type     string          `json:"t"`
	ID       string          `json:"id"`
}

// Session outlives a connection, so that the next one is sent the events between them.
type Session struct {
	ID       string `json:"session_id"`
	Sequence int64  `json:"seq"`
}

// Link is one connection. Set its fields, and Run it once.
type Link struct {
	Client *http.Client
	Log    *slog.Logger
	URL    string
	// Session is resumed with Token if it has an ID. Otherwise Identify starts one. Run keeps it current.
	Session  *Session
	Token    string
	Identify any
	// BeforeIdentify, if set, may wait or refuse. Platforms ration new sessions, but not resumed ones.
	BeforeIdentify func(context.Context) error
	// Take is given each event, READY included. An error ends the connection with
	// the sequence unmoved, so that a resume brings the event again.
	Take func(Frame) error
	// Ready is called once the session has begun or resumed.
	Ready func()

	conn *websocket.Conn
	// taken is Session.Sequence for the heartbeat, which runs beside the reader.
	taken atomic.Int64
}

// Run returns when the connection is over. websocket.CloseStatus reads the close code from its error.
func (l *Link) Run(ctx context.Context) (err error) {
	l.conn, _, err = websocket.Dial(ctx, l.URL, &websocket.DialOptions{HTTPClient: l.Client}) //nolint:bodyclose // Dial closes it
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	// No closing handshake: a normal close would end the session.
	defer func() { _ = l.conn.CloseNow() }()
	l.conn.SetReadLimit(httpapi.MaxAnswer)

	var heartbeats sync.WaitGroup
	defer heartbeats.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	handshake := time.AfterFunc(httpapi.Timeout, func() { fail(errors.New("the event socket did not finish its handshake")) })
	defer handshake.Stop()

	interval, err := l.greet(ctx)
	if err != nil {
		return err
	}
	heartbeats.Go(func() {
		// A failed write fails the reader too, which learns the close code.
		for chat.Pause(ctx, interval) == nil && l.write(ctx, opHeartbeat, l.taken.Load()) == nil {
			continue
		}
	})
	for {
		// Every heartbeat is answered, so silence is a connection that died unseen.
		f, err := l.read(ctx, 2*interval+heartbeatGrace)
		if err == nil {
			err = l.handle(ctx, f)
		}
		if err != nil {
			return err
		}
		if f.Type == "READY" || f.Type == "RESUMED" {
			handshake.Stop()
			l.Ready()
		}
	}
}

// greet answers the hello, and returns the heartbeat interval that it asks for.
func (l *Link) greet(ctx context.Context) (time.Duration, error) {
	f, err := l.read(ctx, httpapi.Timeout)
	if err != nil {
		return 0, err
	}
	var hello struct {
		Milliseconds float64 `json:"heartbeat_interval"`
	}
	if f.Op != opHello || json.Unmarshal(f.Data, &hello) != nil || hello.Milliseconds < 1 {
		return 0, errors.New("the event socket sent no hello")
	}
	interval := httpapi.Seconds(hello.Milliseconds / 1000)
	if l.Session.ID == "" {
		l.Session.Sequence = 0
		if l.BeforeIdentify != nil {
			if err := l.BeforeIdentify(ctx); err != nil {
				return 0, err
			}
		}
		return interval, l.write(ctx, opIdentify, l.Identify)
	}
	l.taken.Store(l.Session.Sequence)
	return interval, l.write(ctx, opResume, struct {
		Token string `json:"token"`
		Session
	}{l.Token, *l.Session})
}

func (l *Link) handle(ctx context.Context, f Frame) error {
	switch {
	case f.Op == opHeartbeat:
		return l.write(ctx, opHeartbeat, l.taken.Load())
	case f.Op == opReconnect:
		return ErrReconnect
	case f.Op == opInvalidSession:
		return ErrInvalidSession
	case f.Op != opDispatch || f.Type == "":
		return nil
	case f.Type == "READY":
		if err := json.Unmarshal(f.Data, l.Session); err != nil {
			return fmt.Errorf("reading the session: %w", err)
		}
	}
	if err := l.Take(f); err != nil {
		return err
	}
	l.Session.Sequence = max(l.Session.Sequence, f.Sequence)
	l.taken.Store(l.Session.Sequence)
	return nil
}

// read skips what it cannot parse, which a resume would only bring again.
func (l *Link) read(ctx context.Context, timeout time.Duration) (Frame, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errors.New("the event socket stopped answering heartbeats"))
	defer cancel()
	for {
		_, data, err := l.conn.Read(ctx)
		if ctx.Err() != nil {
			return Frame{}, context.Cause(ctx)
		} else if err != nil {
			return Frame{}, fmt.Errorf("the event socket broke: %w", err)
		}
		var f Frame
		err = json.Unmarshal(data, &f)
		if err == nil {
			return f, nil
		}
		l.Log.Warn("dropped a malformed frame", "error", err)
	}
}

func (l *Link) write(ctx context.Context, op int, data any) error {
	return wsjson.Write(ctx, l.conn, struct {
		Op   int `json:"op"`
		Data any `json:"d"`
	}{op, data})
}
