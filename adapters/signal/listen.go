package signal

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/time/rate"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	// maxSilence is four of the daemon's keep-alives.
	maxSilence = time.Minute
	// maxOffers is how often an event is offered to the sink: for about two minutes.
	maxOffers = 40
)

var errSilent = errors.New("signal-cli's event stream fell silent")

// listener is the state of one Listen.
type listener struct {
	*adapter
	sink chat.Sink
	// numbers are the config's numbers by UUID, as of the last look-up.
	numbers map[approval.UserID]approval.UserID
	// lookups paces those, since Signal rations them.
	lookups *rate.Limiter
}

func (a *adapter) Listen(ctx context.Context, sink chat.Sink, ready func()) error {
	// The stream opens even for an account that Signal no longer accepts.
	if _, err := a.Login(ctx); err != nil {
		return err
	}
	streamCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(maxSilence, func() { cancel(errSilent) })
	defer watchdog.Stop()

	stream, err := a.subscribe(streamCtx)
	if err != nil {
		return a.unreachable(err)
	}
	defer stream.Close()
	ready()

	l := &listener{adapter: a, sink: sink, lookups: rate.NewLimiter(rate.Every(10*time.Minute), 5)}
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, httpapi.MaxAnswer)
	// signal-cli writes each event's JSON on one line.
	for lines.Scan() {
		watchdog.Stop()
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			l.deliver(ctx, data)
		}
		watchdog.Reset(maxSilence)
	}
	return cmp.Or(context.Cause(streamCtx), fmt.Errorf("signal-cli's event stream ended: %w", cmp.Or(lines.Err(), io.EOF)))
}

func (a *adapter) subscribe(ctx context.Context) (io.ReadCloser, error) {
	target := a.root + "/api/v1/events?account=" + url.QueryEscape(string(a.self.number))
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	client := *a.HTTP
	client.Timeout = 0
	resp, err := client.Do(req)
	if err != nil {
		return nil, httpapi.Scrub(err)
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, httpapi.Failure(&httpapi.StatusError{Status: resp.StatusCode}, resp.StatusCode, resp.Header)
	}
	return resp.Body, nil
}

// deliver holds an event until it is stored, with the stream left open: the
// daemon has already confirmed it to Signal, and replays nothing.
func (l *listener) deliver(ctx context.Context, data []byte) {
	in, err := parseEvent(data, l.self)
	if err != nil {
		l.Log.Warn("dropped a malformed event", "error", err)
	}
	if in == nil {
		return
	}
	for failures := range maxOffers {
		err = l.offer(ctx, in)
		if err == nil || chat.Pause(ctx, chat.Backoff(failures)) != nil {
			break
		}
	}
	if err != nil {
		l.Log.Error("dropped an event that could not be stored", "error", err)
	}
}
