package qqbottest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"approvalbot/adapters/adaptertest"
)

// heartbeatMillis is far below QQ's 41 seconds, since only a heartbeat confirms an event.
const heartbeatMillis = 500

// session keeps every event, so that a resume can replay them. Without a session, events are lost.
type session struct {
	id        string
	steps     []step // the nth has the sequence number n+1
	grown     adaptertest.Bell
	confirmed int
}

// step is a frame, or else a close code.
type step struct {
	frame []byte
	code  websocket.StatusCode
	act   string
	// once is set for what a resume does not replay.
	once, spent bool
}

// Close ends the connection with one of QQ's close codes.
func (f *Fake) Close(code int) {
	f.enqueue(func(int) step { return step{once: true, code: websocket.StatusCode(code)} })
}

// AskToReconnect sends opcode 7.
func (f *Fake) AskToReconnect() {
	f.enqueue(func(int) step { return step{once: true, frame: []byte(`{"op":7}`)} })
}

// ForgetSession makes the next resume fail.
func (f *Fake) ForgetSession() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.session = nil
}

func (f *Fake) dispatch(act, kind string, data any) {
	f.enqueue(func(sequence int) step {
		return step{act: act, frame: adaptertest.JSON(object{"op": 0, "s": sequence, "t": kind, "id": kind + ":" + act, "d": data})}
	})
}

func (f *Fake) enqueue(build func(sequence int) step) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.session; s != nil {
		s.steps = append(s.steps, build(len(s.steps)+1))
		s.grown.Ring()
	}
}

type clientFrame struct {
	Op int
	D  json.RawMessage
}

func (f *Fake) socket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	var first clientFrame
	if wsjson.Write(r.Context(), conn, object{"op": 10, "d": object{"heartbeat_interval": heartbeatMillis}}) != nil || wsjson.Read(r.Context(), conn, &first) != nil {
		return
	}
	s, next, code := f.admit(first)
	switch {
	case code != 0:
		conn.Close(code, "refused")
		return
	case s == nil:
		_ = wsjson.Write(r.Context(), conn, object{"op": 9, "d": false}) // the connection ends either way
		return
	}
	f.confirm(s, next)
	ctx, detach := f.Attach(r.Context())
	defer detach()
	go func() { // ends with conn
		defer detach()
		f.answerHeartbeats(ctx, conn, s)
	}()
	if first.Op == 6 {
		f.enqueue(func(sequence int) step {
			return step{once: true, frame: adaptertest.JSON(object{"op": 0, "s": sequence, "t": "RESUMED", "d": ""})}
		})
	}
	f.stream(ctx, conn, s, next)
}

// admit returns the session, and how many of its steps the client has had.
func (f *Fake) admit(first clientFrame) (*session, int, websocket.StatusCode) {
	var in struct {
		Token        string
		SessionID    string `json:"session_id"`
		Intents, Seq int
	}
	if json.Unmarshal(first.D, &in) != nil || !f.accepts(in.Token) {
		return nil, 0, 4004
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case first.Op == 6 && (f.session == nil || f.session.id != in.SessionID):
		return nil, 0, 0
	case first.Op == 6 && in.Seq > len(f.session.steps):
		return nil, 0, 4007
	case first.Op == 6:
		return f.session, in.Seq, 0
	case first.Op != 2:
		return nil, 0, 4001
	case in.Intents != 1<<25|1<<26:
		return nil, 0, 4014
	}
	f.sessions++
	f.session = &session{id: rand.Text()}
	f.session.steps = []step{{frame: adaptertest.JSON(object{"op": 0, "s": 1, "t": "READY", "d": object{"session_id": f.session.id}})}}
	return f.session, 0, 0
}

func (f *Fake) stream(ctx context.Context, conn *websocket.Conn, s *session, next int) {
	for ctx.Err() == nil {
		var due step
		f.mu.Lock()
		idle, grown := next == len(s.steps), s.grown.Next()
		if !idle {
			due = s.steps[next]
			s.steps[next].spent = due.once
			next++
		}
		f.mu.Unlock()
		switch {
		case idle:
			select {
			case <-ctx.Done():
			case <-grown:
			}
		case due.spent:
		case due.code != 0:
			conn.Close(due.code, "closed by the test")
			return
		case conn.Write(ctx, websocket.MessageText, due.frame) != nil:
			return
		}
	}
}

func (f *Fake) answerHeartbeats(ctx context.Context, conn *websocket.Conn, s *session) {
	for {
		var beat struct{ Op, D int }
		if wsjson.Read(ctx, conn, &beat) != nil || beat.Op != 1 {
			return
		}
		f.confirm(s, beat.D)
		if !f.currentRules().Mute && wsjson.Write(ctx, conn, object{"op": 11}) != nil {
			return
		}
	}
}

// confirm takes the sequence number in a heartbeat or a resume as the client's receipt.
func (f *Fake) confirm(s *session, sequence int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ; s.confirmed < min(sequence, len(s.steps)); s.confirmed++ {
		f.Confirm(s.steps[s.confirmed].act)
	}
}
