package discordtest

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/chat"
)

// privileged are the intents that need a switch in the developer portal.
const privileged = 1<<1 | 1<<8 | 1<<15

// frame is an event, whose sequence number is its position plus one, or else raw text.
type frame struct {
	kind string
	data any
	raw  string
	// sent keeps raw text from being replayed.
	sent *sync.Once
}

// Dispatch sends an event.
func (f *Fake) Dispatch(kind string, data any) { f.frames.Add(frame{kind: kind, data: data}) }

// Raw sends a frame as given, once.
func (f *Fake) Raw(text string) { f.frames.Add(frame{raw: text, sent: new(sync.Once)}) }

func (f *Fake) socketURL() string { return "ws" + strings.TrimPrefix(f.URL, "http") + "/socket" }

func (f *Fake) serveGateway(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()

	err = wsjson.Write(ctx, conn, object{"op": 10, "d": object{"heartbeat_interval": f.HeartbeatMillis.Load()}})
	for err == nil {
		var in struct {
			Op   int
			Data json.RawMessage `json:"d"`
		}
		err = wsjson.Read(ctx, conn, &in)
		switch {
		case in.Op == 1 && !f.Deaf.Load():
			err = wsjson.Write(ctx, conn, object{"op": 11})
		case in.Op == 2, in.Op == 6:
			tasks.Go(func() { f.serveSession(ctx, conn, in.Data) })
		}
	}
}

func (f *Fake) serveSession(ctx context.Context, conn *websocket.Conn, introduction json.RawMessage) {
	defer func() { _ = conn.CloseNow() }()
	var in struct {
		Token     string
		Intents   int
		SessionID string `json:"session_id"`
		Seq       int
	}
	if json.Unmarshal(introduction, &in) != nil || strings.TrimPrefix(in.Token, "Bot ") != Token || f.Failing(adaptertest.Revoked, chat.Address{}) {
		_ = conn.Close(4004, "Authentication failed.") // the connection ends either way
		return
	}
	if in.Intents&privileged != 0 {
		_ = conn.Close(4014, "Disallowed intent(s).")
		return
	}
	position, greeting := in.Seq, object{"op": 0, "t": "RESUMED", "d": object{}}
	if in.SessionID == "" {
		now := time.Now().UnixMilli()
		if now-f.identifiedAt.Swap(now) < 5000 {
			f.Hasty.Add(1)
			_ = wsjson.Write(ctx, conn, object{"op": 9, "d": false}) // the connection ends either way
			return
		}
		f.Identifies.Add(1)
		position = f.frames.Len()
		greeting = object{"op": 0, "t": "READY", "s": position, "d": object{
			"session_id": "session", "resume_gateway_url": f.socketURL(),
			"user": object{"id": BotID}, "application": object{"id": BotID},
		}}
	}
	ctx, detach := f.Attach(ctx)
	defer detach()
	for err := wsjson.Write(ctx, conn, greeting); err == nil; position++ {
		next, ok := f.frames.At(ctx, position)
		switch {
		case !ok:
			return
		case next.sent != nil:
			next.sent.Do(func() { err = conn.Write(ctx, websocket.MessageText, []byte(next.raw)) })
		default:
			err = wsjson.Write(ctx, conn, object{"op": 0, "t": next.kind, "s": position + 1, "d": next.data})
		}
	}
}
