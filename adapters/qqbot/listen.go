package qqbot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"golang.org/x/oauth2"
	"golang.org/x/sync/errgroup"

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

	intents        = 1<<25 | 1<<26 // DMs and groups; button presses
	sessionKey     = "session"
	heartbeatGrace = 2 * time.Second
)

type frame struct {
	Op       int             `json:"op"`
	Data     json.RawMessage `json:"d"`
	Sequence int64           `json:"s"`
	Type     string          `json:"t"`
	ID       string          `json:"id"`
}

// session is stored after each event, so that any replica can resume from it.
type session struct {
	ID       string `json:"session_id"`
	Sequence int64  `json:"seq"`
}

// link is one connection to QQ's gateway.
type link struct {
	*adapter
	conn    *websocket.Conn
	token   *oauth2.Token
	session session
	// handled is session.Sequence for the heartbeat, which runs beside the reader.
	handled atomic.Int64
}

func (a *adapter) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	l, err := a.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = l.conn.CloseNow() }() // it may be broken already
	interval, err := l.greet(ctx)
	if err == nil {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return l.beat(ctx, interval) })
		group.Go(func() error { return l.receive(ctx, 2*interval+heartbeatGrace, sink, ready) })
		err = group.Wait()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return httpapi.Scrub(l.ended(ctx, err), chat.Secret(l.token.AccessToken))
}

func (a *adapter) dial(ctx context.Context) (*link, error) {
	l := &link{adapter: a}
	stored, err := a.storage.Get(ctx, sessionKey)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(stored, &l.session) != nil {
		l.session = session{}
	}
	l.handled.Store(l.session.Sequence)
	var gateway struct{ URL string }
	if err := a.call(ctx, http.MethodGet, "/gateway", nil, &gateway); err != nil {
		return nil, err
	}
	if l.token, _, err = a.api.Token(ctx, nil); err != nil {
		return nil, err
	}
	if l.conn, _, err = websocket.Dial(ctx, gateway.URL, &websocket.DialOptions{HTTPClient: a.http}); err != nil { //nolint:bodyclose // Dial closes it
		return nil, httpapi.Scrub(err)
	}
	l.conn.SetReadLimit(httpapi.MaxEvent)
	return l, nil
}

// greet answers the hello, and returns the heartbeat interval that it asks for.
func (l *link) greet(ctx context.Context) (time.Duration, error) {
	f, err := l.read(ctx, httpapi.Timeout)
	if err != nil {
		return 0, err
	}
	var hello struct {
		Milliseconds float64 `json:"heartbeat_interval"`
	}
	if f.Op != opHello || json.Unmarshal(f.Data, &hello) != nil || hello.Milliseconds < 1 {
		return 0, errors.New("QQ's gateway sent no hello")
	}
	interval := httpapi.Seconds(hello.Milliseconds / 1000)
	token := l.token.Type() + " " + l.token.AccessToken
	if l.session.ID != "" {
		return interval, l.write(ctx, opResume, struct {
			Token string `json:"token"`
			session
		}{token, l.session})
	}
	return interval, l.write(ctx, opIdentify, struct {
		Token   string `json:"token"`
		Intents int    `json:"intents"`
		Shard   [2]int `json:"shard"`
	}{token, intents, [2]int{0, 1}})
}

func (l *link) beat(ctx context.Context, interval time.Duration) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if l.write(ctx, opHeartbeat, l.handled.Load()) != nil {
				return nil // the reader fails too, and learns the close code
			}
		}
	}
}

var errInvalidSession = errors.New("QQ ended the session")

// receive takes silence for a dead connection, since every heartbeat is answered.
func (l *link) receive(ctx context.Context, silence time.Duration, sink chat.Sink, ready func()) error {
	for {
		f, err := l.read(ctx, silence)
		if err != nil {
			return err
		}
		switch {
		case f.Op == opReconnect:
			return errors.New("QQ asked for a reconnect")
		case f.Op == opInvalidSession:
			return errInvalidSession
		case f.Op != opDispatch || f.Type == "":
			continue
		case f.Type == "READY":
			err = json.Unmarshal(f.Data, &l.session)
		default:
			err = l.dispatch(ctx, f, sink)
		}
		if err != nil {
			return err // with the sequence unmoved, so that the resume brings the event again
		}
		if f.Sequence > l.session.Sequence {
			if err := l.save(ctx, session{l.session.ID, f.Sequence}); err != nil {
				return err
			}
		}
		if f.Type == "READY" || f.Type == "RESUMED" {
			ready()
		}
	}
}

// ended classes the end of a connection, and forgets a session that cannot be resumed.
func (l *link) ended(ctx context.Context, err error) error {
	switch code := websocket.CloseStatus(err); {
	case code == 4013 || code == 4014:
		return chat.Permanent(fmt.Errorf("%w; the bot needs permission for DM, group and button events", err))
	case code == 4914 || code == 4915:
		return chat.Permanent(fmt.Errorf("%w; the bot is unlisted or banned: see https://q.qq.com", err))
	case code == 4006 || code == 4007 || (code >= 4900 && code <= 4913) || errors.Is(err, errInvalidSession):
		return errors.Join(err, l.save(ctx, session{}))
	}
	return err
}

func (l *link) save(ctx context.Context, s session) error {
	l.session = s
	l.handled.Store(s.Sequence)
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return l.storage.Put(ctx, sessionKey, data)
}

// read skips what it cannot parse, which a resume would only bring again.
func (l *link) read(ctx context.Context, patience time.Duration) (frame, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		_, data, err := l.conn.Read(ctx)
		if err != nil {
			return frame{}, fmt.Errorf("reading from QQ's gateway: %w", err)
		}
		var f frame
		if json.Unmarshal(data, &f) == nil {
			return f, nil
		}
	}
}

func (l *link) write(ctx context.Context, op int, data any) error {
	return wsjson.Write(ctx, l.conn, struct {
		Op   int `json:"op"`
		Data any `json:"d"`
	}{op, data})
}
