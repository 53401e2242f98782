package qqbot

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"approvalbot/adapters/internal/eventsocket"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

const (
	intents = 1<<25 | 1<<26 // DMs and groups; button presses
	// sessionKey is where the session is stored after each event, so that any replica can resume it.
	sessionKey = "session"
	// floodWait is what Tencent's own SDK waits after a close for sending too fast.
	floodWait = time.Minute
)

type identify struct {
	Token   string `json:"token"`
	Intents int    `json:"intents"`
	Shard   [2]int `json:"shard"`
}

// listener is one run of Listen.
type listener struct {
	*adapter
	sink    chat.Sink
	session eventsocket.Session
	answers sync.WaitGroup
}

func (a *adapter) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	l := &listener{adapter: a, sink: sink}
	defer l.answers.Wait()
	if err := a.Load(ctx, sessionKey, &l.session); err != nil {
		return err
	}
	var gateway struct{ URL string }
	if err := a.call(ctx, http.MethodGet, "/gateway", nil, &gateway); err != nil {
		return err
	}
	held, _, err := a.api.Token(ctx, nil)
	if err != nil {
		return err
	}
	token := held.Type() + " " + held.AccessToken
	link := eventsocket.Link{
		Client: a.HTTP, Log: a.Log, URL: gateway.URL,
		Session: &l.session, Token: token, Identify: identify{token, intents, [2]int{0, 1}},
		Take: func(f eventsocket.Frame) error { return l.take(ctx, f) }, Ready: ready,
	}
	return httpapi.Scrub(l.ended(ctx, link.Run(ctx)), chat.Secret(held.AccessToken))
}

func (l *listener) take(ctx context.Context, f eventsocket.Frame) error {
	if event, answer, ok := translate(f); ok {
		l.noteCue(event.In, answer)
		reply, err := l.sink(ctx, event)
		if err != nil {
			return err
		}
		if event.Inline {
			l.answers.Go(func() { l.acknowledge(ctx, event.ID, reply.Outcome) })
		}
	}
	if f.Sequence <= l.session.Sequence {
		return nil
	}
	return l.Save(ctx, sessionKey, eventsocket.Session{ID: l.session.ID, Sequence: f.Sequence})
}

// ended classes the end of a connection, and forgets a session that cannot be resumed.
func (l *listener) ended(ctx context.Context, err error) error {
	switch code := websocket.CloseStatus(err); {
	case code == 4008:
		return chat.RetryAfter(err, floodWait)
	case code == 4013 || code == 4014:
		return chat.Permanent(fmt.Errorf("%w; the bot needs permission for DM, group and button events", err))
	case code == 4914 || code == 4915:
		return chat.Permanent(fmt.Errorf("%w; the bot is unlisted or banned: see https://q.qq.com", err))
	case code == 4006 || code == 4007 || (code >= 4900 && code <= 4913) || errors.Is(err, eventsocket.ErrInvalidSession):
		return errors.Join(err, l.Save(ctx, sessionKey, eventsocket.Session{}))
	}
	return err
}
