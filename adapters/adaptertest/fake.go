// Package adaptertest holds the suite that every adapter passes, and the part of
// a fake chat platform that does not depend on a wire format.
package adaptertest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Patience bounds every wait of a test. Only a failing test spends it.
const Patience = 30 * time.Second

// Fake is a chat platform on loopback. An implementation embeds *Core and adds the Wire.
type Fake interface {
	Wire
	Stage
}

// InProcess is a Fake that no config can point at. Only adapters of the Platform
// that it returns reach it.
type InProcess interface {
	Platform() *chat.Platform
}

// Wire is the part of a Fake that knows its platform.
type Wire interface {
	// Config is the JSON5 object for channels.<name> that points at the fake and
	// makes the given users approvers of both kinds.
	Config(approvers ...approval.UserID) string
	// Secrets are the values in Config that no log or error may hold.
	Secrets() []string

	// User is the canonical id of the nth person, from 0. All of them can be sent a DM.
	User(n int) approval.UserID
	// Group is the nth group that the bot is in.
	Group(n int) chat.Address
	// Thread is the nth thread of a group, or zero on a platform that has none.
	Thread(n int) chat.Address

	// Emit puts an act on the wire, or in the platform's queue, and does not wait
	// for the bot. It is Core that calls it. An act that the platform cannot
	// express, such as a bot's button press, is discarded.
	Emit(Act)
	// Garble emits events that are malformed in every way the transport allows.
	Garble()
}

// Stage is what a test does with any Fake. Core implements and documents it.
type Stage interface {
	Quirks() Quirks
	SetGateway(baseURL string)
	AwaitListener(testing.TB)
	Disconnect()
	Unplug() (restore func())

	Messages() []Message
	Message(id string) (Message, bool)
	Mark() Mark
	Wait(ctx context.Context, since Mark, match func(Message) bool) (Message, error)
	WaitOn(ctx context.Context, id string, match func(Message) bool) (Message, error)
	Await(tb testing.TB, match func(Message) bool) Message

	Do(Act) *Receipt
	Repeat(*Receipt) *Receipt
	Type(from approval.UserID, in chat.Address, text string) *Receipt
	Reply(from approval.UserID, to Message, text string) *Receipt
	Press(from approval.UserID, on Message, label string) *Receipt
	React(from approval.UserID, on Message, emoji string) *Receipt

	Fail(Fault)
	Heal()
	LimitChats(chat.Rate)
	LimitAccount(chat.Rate)
	Attempts() int
	AwaitAttempts(tb testing.TB, n int)
}

// Quirks are facts about a platform that chat.Traits has no use for.
type Quirks struct {
	// Redelivers means that a typed message comes again until the bot confirms it.
	// The fake must then call Confirm, and Emit again or keep the event queued.
	Redelivers bool
	// NamesNoWait means that a rate limit does not say how long to wait.
	NamesNoWait bool
	// AltersText means that the adapter must change visible punctuation to defuse
	// it, so only letters and digits are compared.
	AltersText bool
	// PressNamesNoMessage means that Press.On is empty.
	PressNamesNoMessage bool
	// SilentAnswers means that a press is acknowledged with a code and no text.
	SilentAnswers bool
	// Quotes means that a closing reply quotes its card.
	Quotes bool
	// RepliesInThreads means that people cannot quote, so that a reply names only its thread.
	RepliesInThreads bool
}

// Core remembers what the bot sent, what people did and which faults are due.
// It is safe for concurrent use.
type Core struct {
	tb     testing.TB
	wire   Wire
	quirks Quirks
	ctx    context.Context
	tasks  sync.WaitGroup

	mu        sync.Mutex
	watchers  map[*watcher]struct{}
	messages  []Message
	index     map[string]int // into messages, by id
	changes   []int          // into messages, in the order of posts and edits
	acts      int
	receipts  map[string]*Receipt
	faults    []Fault
	limits    limits
	attempts  int
	heals     int
	gateway   string
	unplugged bool
	links     map[*context.CancelFunc]struct{}
}

// NewCore returns the core of the fake that wire belongs to. It ends with the test.
func NewCore(tb testing.TB, wire Wire, quirks Quirks) *Core {
	c := &Core{
		tb: tb, wire: wire, quirks: quirks, ctx: tb.Context(),
		watchers: map[*watcher]struct{}{},
		index:    map[string]int{},
		receipts: map[string]*Receipt{},
		links:    map[*context.CancelFunc]struct{}{},
	}
	tb.Cleanup(c.tasks.Wait)
	return c
}

// Quirks returns what the fake was made with.
func (c *Core) Quirks() Quirks { return c.quirks }

// Serve serves h on loopback until the test ends, and returns its base URL.
func (c *Core) Serve(h http.Handler) string {
	server := httptest.NewServer(h)
	c.tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// Go runs task in the background. The test's end cancels it and waits for it.
func (c *Core) Go(task func(context.Context)) { c.tasks.Go(func() { task(c.ctx) }) }

// SetGateway tells a webhook platform the scheme and host at which to call the bot.
func (c *Core) SetGateway(baseURL string) { c.change(func() { c.gateway = baseURL }) }

// Gateway returns what SetGateway was last given.
func (c *Core) Gateway() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.gateway
}

// Attach is for a fake to call when the bot opens a socket, stream or long poll.
// When the context ends, by Disconnect or with the test, the fake breaks that
// connection. It calls detach when the connection is over.
func (c *Core) Attach(parent context.Context) (ctx context.Context, detach func()) {
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(c.ctx, cancel)
	c.change(func() {
		if c.unplugged {
			cancel()
		} else {
			c.links[&cancel] = struct{}{}
		}
	})
	return ctx, func() {
		stop()
		cancel()
		c.change(func() { delete(c.links, &cancel) })
	}
}

// AwaitListener waits until the bot is attached or SetGateway has been called.
func (c *Core) AwaitListener(tb testing.TB) {
	tb.Helper()
	c.await(tb, "the bot to connect", func() bool { return len(c.links) > 0 || c.gateway != "" })
}

// Disconnect breaks every attached connection.
func (c *Core) Disconnect() {
	c.change(func() {
		for cancel := range c.links {
			(*cancel)()
		}
		clear(c.links)
	})
}

// Unplug is Disconnect, and breaks each new connection too until restore is called.
func (c *Core) Unplug() (restore func()) {
	c.change(func() { c.unplugged = true })
	c.Disconnect()
	return func() { c.change(func() { c.unplugged = false }) }
}

// A watcher's condition runs under the lock after each change, so that a change
// wakes only those whom it satisfies.
type watcher struct {
	holds func() bool
	done  chan struct{}
}

func (c *Core) change(mutate func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	mutate()
	for w := range c.watchers {
		if w.holds() {
			delete(c.watchers, w)
			close(w.done)
		}
	}
}

func (c *Core) until(ctx context.Context, holds func() bool) error {
	c.mu.Lock()
	if holds() {
		c.mu.Unlock()
		return nil
	}
	w := &watcher{holds, make(chan struct{})}
	c.watchers[w] = struct{}{}
	c.mu.Unlock()
	select {
	case <-w.done:
		return nil
	case <-ctx.Done():
		c.change(func() { delete(c.watchers, w) })
		return ctx.Err()
	}
}

func (c *Core) await(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	defer cancel()
	if err := c.until(ctx, holds); err != nil {
		tb.Fatalf("waiting for %s: %v", what, err)
	}
}
