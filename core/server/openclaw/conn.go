package openclaw

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/fault"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

const (
	// A frame over its limit ends the connection. A smaller one over wire.MaxRequestBytes is refused.
	maxHandshakeFrame = 64 << 10
	maxFrame          = 25 << 20
	// maxCalls is how many calls of one connection work at once. Its next frame is not read until one ends.
	maxCalls = 128
	// maxWaits is how many more may be waiting for a decision.
	maxWaits = 10_000

	tickInterval = 30 * time.Second
	// clientTimeout is how long a client may take over the handshake, or to take one frame.
	clientTimeout = 10 * time.Second
	// closeTimeout is how long it may take to acknowledge a close.
	closeTimeout = time.Second
)

// conn is one client. It has no queue: each call writes its own answer, so a
// client that does not read holds up nothing but its own calls.
type conn struct {
	*Server
	access
	ws  *websocket.Conn
	raw net.Conn

	writing sync.Mutex
	closing sync.Once
	tasks   sync.WaitGroup
	slots   chan struct{}
	waits   atomic.Int32
}

func (c *conn) serve(running context.Context) {
	defer c.tasks.Wait()
	defer c.close(websocket.StatusPolicyViolation, "")
	defer context.AfterFunc(running, func() { c.close(websocket.StatusServiceRestart, "the gateway is stopping") })()

	connect, admitted := c.handshake(running)
	if !admitted {
		return
	}
	ctx, cancel := c.router.WhileValid(running, c.asker)
	defer cancel()
	var updates <-chan core.Update
	// The token may have been revoked before WhileValid began to look.
	_, err := c.router.Authenticate(ctx, connect.params.Auth.Token, via)
	if kinds := connect.params.kinds(); err == nil && len(kinds) > 0 && c.level >= approver {
		watcher := c.operator
		if len(kinds) == 1 {
			watcher.Only = kinds[0]
		}
		updates, err = c.router.Watch(ctx, watcher)
	}
	if err != nil {
		c.refuse(connect.id, err)
		return
	}
	c.answer(connect.id, c.hello(), nil)
	c.tasks.Go(func() {
		c.emit(ctx, updates)
		if running.Err() == nil {
			c.close(websocket.StatusPolicyViolation, "the token was revoked, or the client fell behind")
		}
	})

	c.ws.SetReadLimit(maxFrame)
	for {
		data, err := c.read()
		if err != nil {
			return
		}
		c.slots <- struct{}{}
		c.tasks.Go(func() { c.dispatch(ctx, data) })
	}
}

// read returns the next frame, cut off just past the limit of a request.
func (c *conn) read() ([]byte, error) {
	_, frame, err := c.ws.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(frame, wire.MaxRequestBytes+1))
	if err == nil && len(data) > wire.MaxRequestBytes {
		_, err = io.Copy(io.Discard, frame)
	}
	return data, err
}

func (c *conn) write(frame any) {
	data, err := json.Marshal(frame)
	if err != nil {
		panic(err) // frames are plain data
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	err = cmp.Or(c.raw.SetWriteDeadline(time.Now().Add(clientTimeout)), c.ws.Write(context.Background(), websocket.MessageText, data))
	// A deadline left behind would fail the next pong.
	if cmp.Or(err, c.raw.SetWriteDeadline(time.Time{})) != nil {
		_ = c.raw.Close() // which ends the read loop
	}
}

func (c *conn) answer(id string, payload any, err error) {
	if err != nil {
		c.write(response{Type: "res", ID: id, Error: c.failureOf(err)})
	} else {
		c.write(response{Type: "res", ID: id, OK: true, Payload: payload})
	}
}

func (c *conn) close(status websocket.StatusCode, reason string) {
	c.closing.Do(func() {
		force := time.AfterFunc(closeTimeout, func() { _ = c.raw.Close() })
		defer force.Stop()
		_ = c.ws.Close(status, reason) // the client may have gone
	})
}

// methodCall is one request in flight. It holds a slot of its connection, unless it is waiting.
type methodCall struct {
	*conn
	request
	waiting bool
}

func (c *conn) dispatch(ctx context.Context, data []byte) {
	call := &methodCall{conn: c}
	var payload any
	var err error
	call.request, err = parseRequest(data)
	if err == nil && ctx.Err() == nil {
		payload, err = call.run(ctx)
	}
	// A wait that is cut short gets no answer, since its request is still pending.
	err = cmp.Or(err, ctx.Err())
	if !errors.Is(err, context.Canceled) {
		c.answer(call.ID, payload, err)
	}
	if call.waiting {
		c.waits.Add(-1)
	} else {
		<-c.slots
	}
}

// mayWait refuses a call that would wait on a connection where too many do.
func (c *methodCall) mayWait() error {
	if c.waits.Load() >= maxWaits {
		return fault.New(fault.TooManyPending, "%d calls are waiting on this connection; open another", maxWaits)
	}
	return nil
}

// beginWait gives up the call's slot, so that waiting for people holds up no other call.
func (c *methodCall) beginWait() {
	c.waiting = true
	c.waits.Add(1)
	<-c.slots
}

// emit sends ticks and events until ctx ends or the router closes updates.
func (c *conn) emit(ctx context.Context, updates <-chan core.Update) {
	ticks := time.Tick(tickInterval)
	var seq int64
	send := func(name string, payload any) {
		seq++
		c.write(event{Type: "event", Event: name, Payload: payload, Seq: seq})
	}
	for {
		select {
		case update, open := <-updates:
			switch r := update.Approval; {
			case !open:
				return
			case update.Type == audit.Requested:
				send(eventName(r.Kind, "requested"), entryOf(r))
			case update.Type == audit.Resolved:
				send(eventName(r.Kind, "resolved"), resolutionOf(r))
			}
		case now := <-ticks:
			send("tick", tick{TS: now.UnixMilli()})
		case <-ctx.Done():
			return
		}
	}
}

func eventName(kind approval.Kind, what string) string { return string(kind) + ".approval." + what }
