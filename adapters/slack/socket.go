package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"approvalbot/core/chat"
)

// stableAfter is how long a connection must last for its end to count as one of
// Slack's routine refreshes, which the library follows at once.
const stableAfter = 10 * time.Second

// socketAdapter takes its events over Socket Mode.
type socketAdapter struct{ *account }

// Login also tries the app-level token. The URL that it gets is never used.
func (a socketAdapter) Login(ctx context.Context) (string, error) {
	name, err := a.account.Login(ctx)
	if err != nil {
		return "", err
	}
	err = a.call(ctx, func(api *slack.Client) error {
		_, _, err := api.StartSocketModeContext(ctx)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("appToken: %w", err)
	}
	return name, nil
}

func (a socketAdapter) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	if _, err := a.account.Login(ctx); err != nil {
		return err
	}
	ready = sync.OnceFunc(ready)
	client := socketmode.New(a.api(a.HTTP))

	var tasks sync.WaitGroup
	defer tasks.Wait()
	// Handlers keep ctx, so that a broken connection does not cancel a decision.
	link, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	tasks.Go(func() { hangUp(a.connectionError(client.RunContext(link))) })

	var connectedAt time.Time
	for {
		var event socketmode.Event
		select {
		case event = <-client.Events:
		case <-link.Done():
			return context.Cause(link)
		}
		switch data := event.Data.(type) {
		case *socketmode.ConnectedEvent:
			connectedAt = time.Now()
		case *slack.ConnectingEvent:
			if time.Since(connectedAt) < stableAfter {
				return errors.New("the Socket Mode connection broke")
			}
		case *slack.ConnectionErrorEvent:
			return a.connectionError(data.ErrorObj)
		case *socketmode.ErrorBadMessage:
			// The library is stricter than we need, and leaves it unacknowledged.
			if err := json.Unmarshal(data.Message, &event.Request); err != nil {
				a.Log.Warn("dropped a malformed frame", "error", err)
			}
		}
		switch request := event.Request; {
		case event.Type == socketmode.EventTypeHello:
			if request.NumConnections > 1 {
				a.Log.Warn("the app has several connections, and each answer goes to only one: give approvalbot an app of its own", "connections", request.NumConnections)
			}
			ready()
		case request != nil && request.EnvelopeID != "":
			ack := func(body any) {
				if err := client.AckCtx(link, request.EnvelopeID, body); err != nil && link.Err() == nil {
					a.Log.Warn("could not acknowledge an event", "error", err)
				}
			}
			tasks.Go(func() {
				if err := a.handle(ctx, sink, a.decode(request.Payload), ack); err != nil {
					a.Log.Error("could not store a message", "error", err)
				}
			})
		}
	}
}

func (a socketAdapter) connectionError(err error) error {
	return fmt.Errorf("connecting with appToken: %w", a.classify(err))
}
