package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

// The gateway is spoken here and not by discordgo.Session, which cannot be
// cancelled, hides close codes and ignores the address for resuming.

const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11
)

var errReconnect = errors.New("the gateway asked for a new connection")

// session outlives a connection, so that the next one is sent the presses made between them.
type session struct {
	id, url       string
	botID         string
	applicationID string
	sequence      atomic.Int64
}

type frame[T any] struct {
	Op   int `json:"op"`
	Data T   `json:"d"`
}

// listener is one run of Listen. Its tasks run under ctx, and so survive a connection.
type listener struct {
	*adapter
	ctx   context.Context
	sink  chat.Sink
	ready func()
	tasks sync.WaitGroup
	// live is whether the current connection got as far as events.
	live atomic.Bool
	// register starts the registration of commands, once.
	register func()
}

func (a *adapter) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	l := &listener{adapter: a, ctx: ctx, sink: sink, ready: sync.OnceFunc(ready)}
	defer l.tasks.Wait()
	registering, stop := context.WithCancel(ctx)
	defer stop()
	l.register = sync.OnceFunc(func() {
		id := a.session.applicationID
		l.tasks.Go(func() { a.registerCommands(registering, id) })
	})
	for {
		// Discord moves every connection now and then, which is no failure.
		if err := l.connect(); !errors.Is(err, errReconnect) || !l.live.Load() {
			return httpapi.Scrub(err, a.token)
		}
	}
}

func (l *listener) connect() error {
	l.live.Store(false)
	conn, err := l.dial()
	if err != nil {
		return err
	}
	// No closing handshake: a normal close would end the session.
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(httpapi.MaxAnswer)

	var heart sync.WaitGroup
	defer heart.Wait()
	ctx, fail := context.WithCancelCause(l.ctx)
	defer fail(nil)
	handshake := time.AfterFunc(httpapi.Timeout, func() {
		if !l.live.Load() {
			fail(errors.New("the gateway did not finish its handshake"))
		}
	})
	defer handshake.Stop()

	var unacked atomic.Bool
	for {
		event, err := l.read(ctx, conn)
		if err != nil {
			return err
		}
		switch event.Operation {
		case opHello:
			var hello struct {
				Interval float64 `json:"heartbeat_interval"`
			}
			_ = json.Unmarshal(event.RawData, &hello) // no interval is refused next
			interval := httpapi.Seconds(hello.Interval / 1000)
			if interval == 0 {
				return errors.New("the gateway's hello names no heartbeat interval")
			}
			heart.Go(func() { fail(l.beat(ctx, conn, interval, &unacked)) })
			err = l.introduce(ctx, conn)
		case opHeartbeat:
			err = l.heartbeat(ctx, conn)
		case opHeartbeatAck:
			unacked.Store(false)
		case opReconnect:
			return errReconnect
		case opInvalidSession:
			l.session.id = ""
			return errors.New("the gateway ended the session")
		case opDispatch:
			l.dispatch(event)
		}
		if err != nil {
			return err
		}
	}
}

func (l *listener) dial() (*websocket.Conn, error) {
	gateway := struct {
		URL string `json:"url"`
	}{l.session.url}
	if l.session.id == "" || gateway.URL == "" {
		if _, err := l.call(l.ctx, request{method: http.MethodGet, path: "gateway", result: &gateway}); err != nil {
			return nil, fmt.Errorf("finding the gateway: %w", err)
		}
	}
	target := strings.TrimSuffix(gateway.URL, "/") + "/?v=" + discordgo.APIVersion + "&encoding=json"
	conn, _, err := websocket.Dial(l.ctx, target, &websocket.DialOptions{HTTPClient: l.client}) //nolint:bodyclose // Dial closes it
	if err != nil {
		l.session.url = "" // that server may be gone
		return nil, fmt.Errorf("connecting to the gateway: %w", err)
	}
	return conn, nil
}

// read returns the next well-formed frame.
func (l *listener) read(ctx context.Context, conn *websocket.Conn) (discordgo.Event, error) {
	for {
		var event discordgo.Event
		_, data, err := conn.Read(ctx)
		if ctx.Err() != nil {
			return event, context.Cause(ctx)
		} else if err != nil {
			return event, l.closed(err)
		}
		if err = json.Unmarshal(data, &event); err == nil {
			return event, nil
		}
		l.log.Warn("dropped a malformed frame", "error", err)
	}
}

func (l *listener) closed(err error) error {
	switch code := websocket.CloseStatus(err); {
	case code == 4004:
		return chat.Permanent(errors.New(badToken))
	case code >= 4010 && code <= 4014:
		return chat.Permanent(fmt.Errorf("the gateway refuses this bot: %w", err))
	case code == 4007, code == 4009, !l.live.Load() && code != -1:
		l.session.id = ""
	}
	return fmt.Errorf("the gateway connection broke: %w", err)
}

func (l *listener) introduce(ctx context.Context, conn *websocket.Conn) error {
	type resume struct {
		Token     string `json:"token"`
		SessionID string `json:"session_id"`
		Sequence  int64  `json:"seq"`
	}
	token := "Bot " + string(l.token)
	if l.session.id != "" {
		return wsjson.Write(ctx, conn, frame[resume]{opResume, resume{token, l.session.id, l.session.sequence.Load()}})
	}
	l.session.sequence.Store(0)
	return wsjson.Write(ctx, conn, frame[discordgo.Identify]{opIdentify, discordgo.Identify{
		Token:          token,
		Properties:     discordgo.IdentifyProperties{OS: runtime.GOOS, Browser: "approvalbot"},
		LargeThreshold: 50,
		Intents:        discordgo.IntentGuildMessages | discordgo.IntentDirectMessages,
	}})
}

// beat returns when the connection is over. An unanswered heartbeat is the only
// sign of one that died silently.
func (l *listener) beat(ctx context.Context, conn *websocket.Conn, interval time.Duration, unacked *atomic.Bool) error {
	for wait := rand.N(interval); ; wait = interval {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
		if unacked.Swap(true) {
			return errors.New("the gateway stopped answering heartbeats")
		}
		if err := l.heartbeat(ctx, conn); err != nil {
			return err
		}
	}
}

func (l *listener) heartbeat(ctx context.Context, conn *websocket.Conn) error {
	return wsjson.Write(ctx, conn, frame[int64]{opHeartbeat, l.session.sequence.Load()})
}
