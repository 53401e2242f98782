package openclaw

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"approvalbot/core"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/config/json5"
	"approvalbot/core/server/api"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

const adminToken = "an-admin-token-for-these-tests"

// world is a router and its store behind the server, reached over pipes so that time can be virtual.
type world struct {
	testing.TB
	router  *core.Router
	store   *store.Store
	http    *http.Client
	pipes   chan net.Conn
	stopped <-chan struct{}
	stop    func()
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// scene runs a test on a virtual clock, with the given members in the config.
func scene(t *testing.T, members string, test func(*world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(newWorld(t, members)) })
}

func newWorld(tb testing.TB, members string) *world {
	ctx, cancel := context.WithCancel(context.Background())
	log := slog.New(slog.DiscardHandler)
	s, err := store.OpenSQLite(ctx, tb.TempDir(), log)
	must(tb, err)
	cfg, err := config.Parse("config", fmt.Appendf(nil, `{gateway: {auth: {token: %q}, publicUrl: "https://approvals.example.com"}, %s}`, adminToken, members), config.Env{})
	must(tb, err)
	w := &world{TB: tb, store: s, pipes: make(chan net.Conn), stopped: ctx.Done()}
	w.router = core.New(core.Options{Store: s, Log: log, StateDir: tb.TempDir(), Accounts: func() []wire.AccountHealth { return nil }})
	s.Subscribe(w.router.Committed)
	must(tb, w.router.Configure(ctx, cfg))
	guard, err := api.NewGuard(w.router)
	must(tb, err)
	protocol := NewServer(w.router, guard)
	server := &http.Server{Handler: protocol.Before(http.NotFoundHandler()), BaseContext: func(net.Listener) context.Context { return ctx }}
	var tasks sync.WaitGroup
	tasks.Go(func() { w.router.Run(ctx) })
	tasks.Go(func() { _ = server.Serve(w) })
	w.http = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, Dial: func(string, string) (net.Conn, error) {
		near, far := net.Pipe()
		w.pipes <- far
		return near, nil
	}}}
	w.stop = func() {
		cancel()
		tasks.Wait()
		protocol.Wait()
	}
	tb.Cleanup(func() {
		w.stop()
		must(tb, s.Close())
	})
	return w
}

func (w *world) Accept() (net.Conn, error) {
	select {
	case pipe := <-w.pipes:
		return pipe, nil
	case <-w.stopped:
		return nil, net.ErrClosed
	}
}

func (*world) Close() error   { return nil }
func (*world) Addr() net.Addr { return &net.TCPAddr{} }

func (w *world) token(token auth.Token) string {
	issued, err := core.Admin{Store: w.store}.CreateToken(context.Background(), token)
	must(w, err)
	return issued.Secret
}

// frame is anything that the server sent.
type frame struct {
	testing.TB
	value map[string]any
}

// has fails unless the frame holds everything in want, which is JSON5. Lists must match whole.
func (f frame) has(want string, args ...any) frame {
	f.Helper()
	var wanted any
	must(f, json.Unmarshal(toJSON(f, want, args...), &wanted))
	if !holds(f.value, wanted) {
		got, _ := json.Marshal(f.value)
		f.Fatalf("got  %.1500s\nwant %s", got, toJSON(f, want, args...))
	}
	return f
}

func (f frame) gives(payload string, args ...any) frame {
	f.Helper()
	return f.has(`{ok: true, payload: `+payload+`}`, args...)
}

func (f frame) fails(failure string, args ...any) {
	f.Helper()
	f.has(`{ok: false, error: `+failure+`}`, args...)
}

func (f frame) at(keys ...string) any {
	var v any = f.value
	for _, key := range keys {
		v = v.(map[string]any)[key]
	}
	return v
}

func toJSON(tb testing.TB, format string, args ...any) []byte {
	tb.Helper()
	v, err := json5.Parse(fmt.Sprintf(format, args...))
	must(tb, err)
	return v.JSON()
}

// holds takes a wanted text that ends in "…" as a prefix, and "(absent)" as no member.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		members, ok := got.(map[string]any)
		for key, value := range want {
			member, present := members[key]
			ok = ok && present == (value != "(absent)") && (!present || holds(member, value))
		}
		return ok
	case []any:
		items, ok := got.([]any)
		ok = ok && len(items) == len(want)
		for i := 0; ok && i < len(want); i++ {
			ok = holds(items[i], want[i])
		}
		return ok
	case string:
		if text, ok := got.(string); ok && strings.HasSuffix(want, "…") {
			return strings.HasPrefix(text, strings.TrimSuffix(want, "…"))
		}
	}
	return reflect.DeepEqual(got, want)
}

type client struct {
	testing.TB
	ws              *websocket.Conn
	challenge       frame
	answers, events chan frame
	// closed yields the close code.
	closed chan websocket.StatusCode
	// reading is held to make a client that does not read.
	reading chan struct{}
	calls   int
}

func (w *world) open() *client {
	w.Helper()
	ws, _, err := websocket.Dial(context.Background(), "ws://gateway/", &websocket.DialOptions{HTTPClient: w.http}) //nolint:bodyclose // the connection owns it
	must(w, err)
	ws.SetReadLimit(-1)
	c := &client{
		TB: w.TB, ws: ws, answers: make(chan frame, 1024), events: make(chan frame, 1024),
		closed: make(chan websocket.StatusCode, 1), reading: make(chan struct{}, 1),
	}
	w.Cleanup(func() { _ = ws.CloseNow() })
	go c.read()
	c.challenge = c.event().has(`{type: "event", event: "connect.challenge"}`)
	return c
}

func (c *client) read() {
	for {
		c.reading <- struct{}{}
		<-c.reading
		_, data, err := c.ws.Read(context.Background())
		if err != nil {
			c.closed <- websocket.CloseStatus(err)
			return
		}
		f := frame{TB: c.TB}
		if err := json.Unmarshal(data, &f.value); err != nil {
			c.Errorf("the server sent %q", data)
		}
		if f.value["type"] == "event" {
			c.events <- f
		} else {
			c.answers <- f
		}
	}
}

const (
	asAdmin    = `scopes: ["operator.admin"]`
	asApprover = `scopes: ["operator.approvals"]`
	watching   = `, caps: ["approvals"]`
	// parked lets a request wait with nobody to ask.
	parked = `twoPhase: true, requireDeliveryRoute: false`
)

func (c *client) connect(token, members string) frame {
	c.Helper()
	return c.call("connect", `{minProtocol: 4, maxProtocol: 4, role: "operator", auth: {token: %q},
		client: {id: "cli", mode: "cli", version: "1", platform: "Linux", deviceFamily: "PC"}, %s}`, token, members)
}

func (w *world) connect(token, members string) *client {
	w.Helper()
	c := w.open()
	c.connect(token, members).gives(`{type: "hello-ok"}`)
	return c
}

func (c *client) write(data []byte) error {
	return c.ws.Write(context.Background(), websocket.MessageText, data)
}

func (c *client) send(method, params string, args ...any) {
	c.Helper()
	c.calls++
	must(c, c.write(fmt.Appendf(nil, `{"type":"req","id":"%d","method":%q,"params":%s}`, c.calls, method, toJSON(c, params, args...))))
}

func (c *client) call(method, params string, args ...any) frame {
	c.Helper()
	c.send(method, params, args...)
	return c.answer().has(`{type: "res", id: "%d"}`, c.calls)
}

// park makes an exec request that stays pending.
func (c *client) park(id, members string) {
	c.Helper()
	c.call("exec.approval.request", `{id: %q, command: "git push", `+parked+`, %s}`, id, members).gives(`{status: "accepted", id: %q}`, id)
}

func next[T any](tb testing.TB, from <-chan T) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		tb.Fatal("nothing arrived")
	}
	return value
}

func (c *client) answer() frame { c.Helper(); return next(c, c.answers) }
func (c *client) event() frame  { c.Helper(); return next(c, c.events) }

func (c *client) isClosedWith(want websocket.StatusCode) {
	c.Helper()
	if got := next(c, c.closed); got != want {
		c.Fatalf("closed with %v, want %v", got, want)
	}
}

func (c *client) hearsNothing() {
	c.Helper()
	synctest.Wait()
	if len(c.events)+len(c.answers) > 0 {
		c.Fatalf("%d events and %d answers arrived", len(c.events), len(c.answers))
	}
}
