package adaptertest

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Answer is what a Rig replies to every event until its sink is replaced.
const Answer = "Noted, thank you."

// Rig plays core for one adapter. When the test ends it checks that the adapter
// logged no secret.
type Rig struct {
	Adapter chat.Adapter

	tb       testing.TB
	platform *chat.Platform
	fake     Fake
	config   string
	storage  *Storage
	log      lockedBuffer
	events   chan chat.Event
	drops    chan error
	stop     func()

	mu   sync.Mutex
	sink chat.Sink
}

// NewRig makes an adapter from the JSON5 of a channel that points at fake. It does not listen yet.
func NewRig(tb testing.TB, platform *chat.Platform, fake Fake, config string) *Rig {
	tb.Helper()
	if f, ok := fake.(InProcess); ok {
		platform = f.Platform()
	}
	r := &Rig{
		tb: tb, platform: platform, fake: fake, config: config, storage: NewStorage(tb),
		events: make(chan chat.Event, 1024), drops: make(chan error), stop: func() {},
	}
	r.SetSink(func(context.Context, chat.Event) (chat.Reply, error) {
		return chat.Reply{Outcome: chat.Done, Message: Plain(Answer)}, nil
	})
	r.open()
	tb.Cleanup(func() {
		r.close()
		r.CheckNoSecret(r.Log())
	})
	return r
}

// Start returns a listening Rig whose approver is the fake's first user.
func Start(tb testing.TB, platform *chat.Platform, fake Fake) *Rig {
	tb.Helper()
	r := NewRig(tb, platform, fake, fake.Config(fake.User(0)))
	r.Listen()
	return r
}

func (r *Rig) open() {
	r.tb.Helper()
	log := slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	r.Adapter, err = load(r.platform, r.config, nil, r.storage, log)
	if err != nil {
		r.tb.Fatal(err)
	}
}

func (r *Rig) close() {
	r.Stop()
	if closer, ok := r.Adapter.(io.Closer); ok {
		if err := closer.Close(); err != nil {
			r.tb.Errorf("Close: %v", err)
		}
	}
}

// Restart replaces the adapter with a listening one that shares only its Storage.
func (r *Rig) Restart() {
	r.tb.Helper()
	r.close()
	r.open()
	r.Listen()
}

// SetSink decides how events are answered. Next returns them all the same.
func (r *Rig) SetSink(sink chat.Sink) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sink = sink
}

func (r *Rig) receive(ctx context.Context, event chat.Event) (chat.Reply, error) {
	r.mu.Lock()
	sink := r.sink
	r.mu.Unlock()
	reply, err := sink(ctx, event)
	r.events <- event
	return reply, err
}

// Listen serves the adapter's webhook, or runs its listener, and returns when it
// is ready. After a drop it listens again once Next or Dropped has seen the error.
func (r *Rig) Listen() {
	r.tb.Helper()
	switch adapter := r.Adapter.(type) {
	case chat.Listener:
		r.listen(adapter)
	case chat.Webhook:
		mux := http.NewServeMux()
		mux.Handle(adapter.Webhook(r.receive))
		server := httptest.NewServer(mux)
		r.fake.SetGateway(server.URL)
		r.stop = server.Close
	default:
		r.tb.Fatal("the adapter is neither a Listener nor a Webhook")
	}
}

func (r *Rig) listen(listener chat.Listener) {
	r.tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	ready, done := make(chan struct{}), make(chan struct{})
	signal := sync.OnceFunc(func() { close(ready) })
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			select {
			case r.drops <- listener.Listen(ctx, r.receive, signal):
			case <-ctx.Done():
			}
		}
	}()
	r.stop = func() {
		cancel()
		receive(r.tb, done, "Listen to return after its context ended")
	}
	select {
	case <-ready:
	case err := <-r.drops:
		r.tb.Fatalf("Listen: %v", err)
	case <-time.After(Patience):
		r.tb.Fatal("Listen did not call ready")
	}
}

// Stop ends listening, and waits until it has ended.
func (r *Rig) Stop() { r.stop() }

// Next returns the next event that the sink has answered.
func (r *Rig) Next() chat.Event {
	r.tb.Helper()
	timeout := time.After(Patience)
	for {
		select {
		case event := <-r.events:
			return event
		case err := <-r.drops:
			r.CheckNoSecret(fmt.Sprint(err))
			if permanent, _ := chat.Classify(err); permanent {
				r.tb.Fatalf("Listen: %v", err)
			}
		case <-timeout:
			r.tb.Fatalf("no event arrived; the log:\n%s", r.Log())
		}
	}
}

// CheckQuiet fails if any event but its own arrives. It stops listening.
func (r *Rig) CheckQuiet() {
	r.tb.Helper()
	// The second round trip gives a concurrent delivery the time to show up.
	for _, marker := range []string{"/whoami", "/help"} {
		r.fake.Type(r.fake.User(0), chat.Address{}, marker)
		if event := r.Next(); event.Input != (chat.Text{Body: marker}) {
			r.tb.Fatalf("unwanted event %+v", event)
		}
	}
	r.Stop()
	if len(r.events) > 0 {
		r.tb.Fatalf("unwanted event %+v", <-r.events)
	}
}

// Dropped waits for Listen to return, and returns its error.
func (r *Rig) Dropped() error {
	r.tb.Helper()
	return receive(r.tb, r.drops, "Listen to return")
}

// Send sends m, which must succeed, and returns it as the platform shows it.
func (r *Rig) Send(to chat.Address, m chat.Message) (chat.Ref, Message) {
	r.tb.Helper()
	mark, start := r.fake.Mark(), time.Now()
	ref, err := r.Adapter.Send(r.tb.Context(), to, m)
	if err != nil || ref == "" {
		r.tb.Fatalf("Send = %q, %v", ref, err)
	}
	ctx, cancel := context.WithTimeout(r.tb.Context(), Patience)
	defer cancel()
	shown, err := r.fake.Wait(ctx, mark, func(m Message) bool { return !m.SentAt.Before(start) })
	if err != nil {
		r.tb.Fatal("Send succeeded, but the platform has no message")
	}
	return ref, shown
}

// Log returns all that the adapter has logged.
func (r *Rig) Log() string { return r.log.String() }

// CheckNoSecret fails if text holds one of the fake's secrets.
func (r *Rig) CheckNoSecret(text string) {
	r.tb.Helper()
	for _, secret := range r.fake.Secrets() {
		if strings.Contains(text, secret) {
			r.tb.Errorf("the secret %q is in %q", secret, text)
		}
	}
}

// Plain returns a message of one block with a fresh key.
func Plain(text string) chat.Message {
	key := make([]byte, 12)
	rand.Read(key)
	return chat.Message{Key: hex.EncodeToString(key), Blocks: []chat.Block{{Text: text}}}
}

// Card returns a prompt for a command, with the three decisions.
func Card(command string) chat.Message {
	m := Plain("main on laptop asks to run a command")
	m.Blocks = append(m.Blocks, chat.Block{Text: command, Code: true}, chat.Block{Text: "Expires in 30 minutes"})
	for _, d := range approval.Decisions {
		m.Actions = append(m.Actions, chat.Action{Decision: d, Label: d.Label(), Token: chat.Token(m.Key + "." + string(d))})
	}
	m.Approval = &approval.Record{
		ID:               approval.ID(m.Key),
		Subject:          approval.Subject{Kind: approval.Exec, Command: command, Agent: approval.DefaultAgent},
		AllowedDecisions: approval.Decisions,
	}
	return m
}

func receive[T any](tb testing.TB, from <-chan T, what string) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		tb.Fatalf("gave up waiting for %s", what)
	}
	return value
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
