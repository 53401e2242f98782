package onboard

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// callTimeout bounds connecting, and each call to the platform.
const callTimeout = 30 * time.Second

// Login returns the bot's name on its platform.
func Login(ctx context.Context, adapter chat.Adapter) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return adapter.Login(ctx)
}

// Connected calls use while the adapter feeds sink, and closes the adapter afterwards.
// A webhook is served behind door, if there is one. The context of use ends if the platform refuses the connection.
func Connected(ctx context.Context, adapter chat.Adapter, door Door, sink chat.Sink, use func(context.Context) error) error {
	if closer, ok := adapter.(io.Closer); ok {
		defer closer.Close()
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if hook, ok := adapter.(chat.Webhook); ok && door != nil {
		path, handler := hook.Webhook(sink)
		listener, err := door(path)
		if err != nil {
			return err
		}
		tasks.Go(func() { serve(ctx, listener, path, handler) })
	}
	if listener, ok := adapter.(chat.Listener); ok {
		connected := make(chan struct{})
		tasks.Go(func() { stop(listen(ctx, listener, sink, sync.OnceFunc(func() { close(connected) }))) })
		select {
		case <-connected:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return use(ctx)
}

func serve(ctx context.Context, listener net.Listener, path string, handler http.Handler) {
	server := &http.Server{ReadTimeout: callTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path {
			http.NotFound(w, r)
			return
		}
		handler.ServeHTTP(w, r)
	})}
	go server.Serve(listener) //nolint:errcheck // it ends with Shutdown
	<-ctx.Done()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(draining) != nil {
		_ = server.Close() // the platform calls again
	}
}

// maxFailures is how often connecting may fail in a row while somebody is watching.
const maxFailures = 5

func listen(ctx context.Context, listener chat.Listener, sink chat.Sink, ready func()) (err error) {
	defer chat.Recover(&err)
	for failures := 0; ; failures++ {
		began := time.Now()
		err = listener.Listen(ctx, sink, ready)
		if time.Since(began) > callTimeout {
			failures = 0
		}
		permanent, wait := chat.Classify(err)
		if permanent || failures == maxFailures || chat.Pause(ctx, max(wait, chat.Backoff(failures))) != nil {
			return err
		}
	}
}

// Greet sends the new owner a test card, which shows that the bot can write to them.
func Greet(ctx context.Context, adapter chat.Adapter, owner approval.UserID) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	key := make([]byte, 12)
	rand.Read(key)
	card := chat.Message{Key: hex.EncodeToString(key), Blocks: []chat.Block{
		{Text: "Test card: you are now an owner of this approvalbot."},
		{Text: "Requests will arrive in this chat. For a first one, run:"},
		{Text: "bot run -- touch hello", Code: true},
	}}
	for failures := 0; ; failures++ {
		_, err := adapter.Send(ctx, chat.Address{User: owner}, card)
		permanent, wait := chat.Classify(err)
		if err == nil || permanent {
			return err
		}
		if paused := chat.Pause(ctx, max(wait, chat.Backoff(failures))); paused != nil {
			return errors.Join(err, paused)
		}
	}
}
