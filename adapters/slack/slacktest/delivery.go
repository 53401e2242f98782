package slacktest

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"approvalbot/adapters/adaptertest"
)

const (
	// ackDeadline is how long Slack waits before it sends an event again, and retries how often it does.
	ackDeadline = 3 * time.Second
	retries     = 3
)

// socket is the state of Socket Mode. An envelope's id is its position in the feed.
type socket struct {
	feed adaptertest.Feed[envelope]

	mu      sync.Mutex
	unacked map[int]envelope
}

// enqueue offers e to the connections that are open. Only events are offered again.
func (f *Fake) enqueue(e envelope) {
	id := f.offer(e)
	if e.kind != eventsAPI {
		return
	}
	f.Go(func(ctx context.Context) {
		for range retries {
			select {
			case <-ctx.Done():
				return
			case <-time.After(ackDeadline):
			}
			if _, unacked := f.settle(id); !unacked {
				return
			}
			id = f.offer(e)
		}
	})
}

func (s *socket) offer(e envelope) (id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unacked == nil {
		s.unacked = map[int]envelope{}
	}
	id = s.feed.Len()
	s.unacked[id] = e
	s.feed.Add(e)
	return id
}

func (s *socket) settle(id int) (e envelope, unacked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, unacked = s.unacked[id]
	delete(s.unacked, id)
	return e, unacked
}

func (f *Fake) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{OriginPatterns: []string{"api.slack.com"}})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	id := f.feed.Len()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, detach := f.Attach(r.Context())
	defer detach()
	tasks.Go(func() {
		defer detach()
		f.readAcks(ctx, conn)
	})
	tasks.Go(func() { ping(ctx, conn) })

	for err := wsjson.Write(ctx, conn, object{"type": "hello", "num_connections": 1}); err == nil; id++ {
		e, ok := f.feed.At(ctx, id)
		switch {
		case !ok:
			return
		case e.raw != "":
			err = conn.Write(ctx, websocket.MessageText, []byte(e.raw))
		default:
			err = wsjson.Write(ctx, conn, object{"type": e.kind, "envelope_id": strconv.Itoa(id), "payload": e.payload})
		}
	}
}

func ping(ctx context.Context, conn *websocket.Conn) {
	for conn.Ping(ctx) == nil {
		select {
		case <-ctx.Done():
		case <-time.After(10 * time.Second):
		}
	}
}

func (f *Fake) readAcks(ctx context.Context, conn *websocket.Conn) {
	for {
		var ack struct {
			ID      string `json:"envelope_id"`
			Payload json.RawMessage
		}
		if wsjson.Read(ctx, conn, &ack) != nil {
			return
		}
		if id, err := strconv.Atoi(ack.ID); err == nil {
			if e, unacked := f.settle(id); unacked {
				f.acknowledged(e, ack.Payload)
			}
		}
	}
}

func (f *Fake) acknowledged(e envelope, body []byte) {
	f.Confirm(e.act)
	var answer struct {
		Type   string `json:"response_type"`
		Blocks json.RawMessage
	}
	if e.kind == slashCommand && json.Unmarshal(body, &answer) == nil && answer.Type == "ephemeral" {
		if m, refusal := display(string(answer.Blocks)); refusal == "" {
			f.Answer(e.act, m.Text)
		}
	}
}

// call posts e to the gateway in the background.
func (f *Fake) call(e envelope) {
	body := e.raw
	switch e.kind {
	case eventsAPI:
		body = string(adaptertest.JSON(e.payload))
	case interactive:
		body = url.Values{"payload": {string(adaptertest.JSON(e.payload))}}.Encode()
	case slashCommand:
		form := url.Values{}
		for key, value := range e.payload {
			form.Set(key, fmt.Sprint(value))
		}
		body = form.Encode()
	}
	f.Go(func(context.Context) {
		for range 1 + retries {
			status, answer := f.Call(Sign(SigningSecret, time.Now(), body))
			if status == http.StatusOK {
				f.acknowledged(e, answer)
			}
			if status == http.StatusOK || e.kind != eventsAPI {
				return
			}
		}
	})
}

// Sign returns the request by which Slack would send a body at a given time.
func Sign(secret string, at time.Time, body string) adaptertest.Callback {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "v0:%s:%s", timestamp, body)
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	if strings.HasPrefix(body, "{") {
		header.Set("Content-Type", "application/json")
	}
	header.Set("X-Slack-Request-Timestamp", timestamp)
	header.Set("X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil)))
	return adaptertest.Callback{Header: header, Body: []byte(body)}
}
