package adaptertest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"
)

// Callback is a request by which a platform calls the bot.
type Callback struct {
	Header http.Header
	Body   []byte
}

// Caller is the part of a fake that calls the bot's webhook.
type Caller struct {
	// Path is where the bot listens. Change it before the first act.
	Path string

	core   *Core
	client *http.Client
}

// NewCaller returns a Caller for the webhook at path, on the gateway that core is told of.
func NewCaller(core *Core, path string) *Caller {
	c := &Caller{Path: path, core: core, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	core.tb.Cleanup(c.client.CloseIdleConnections)
	return c
}

// Call makes one request, and returns the answer's status and body. The status is zero if there was none.
func (c *Caller) Call(callback Callback) (int, []byte) {
	req, err := http.NewRequestWithContext(c.core.ctx, http.MethodPost, c.core.Gateway()+c.Path, bytes.NewReader(callback.Body))
	if err != nil {
		return 0, nil
	}
	if callback.Header != nil {
		req.Header = callback.Header
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return 0, nil
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body) // a short answer fails whoever reads it
	return resp.StatusCode, body
}

// Deliver calls in the background, again after a failure if the platform
// redelivers. It records the text that read finds in the answer.
func (c *Caller) Deliver(act Act, callback Callback, read func(answer []byte) string) {
	c.core.Go(func(ctx context.Context) {
		for {
			status, answer := c.Call(callback)
			if status == http.StatusOK {
				c.core.Answer(act.ID, read(answer))
				c.core.Confirm(act.ID)
			}
			if !c.core.quirks.Redelivers || status != 0 && status < http.StatusInternalServerError {
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
}

// TimeOf is when an act first happened, which its repeats share.
func (c *Caller) TimeOf(act Act, flaw Flaw) time.Time {
	if flaw == Replayed {
		return time.Now().Add(-10 * time.Minute)
	}
	if act.At.IsZero() {
		return time.Now()
	}
	return act.At
}

// Flaw is what is wrong with a callback.
type Flaw string

// The flaws that every webhook refuses.
const (
	Genuine  Flaw = ""
	Unsigned Flaw = "unsigned"
	WrongKey Flaw = "signed with another key"
	// Expired has credentials that ran out an hour ago.
	Expired Flaw = "expired"
	// Replayed was genuine ten minutes ago, and its token, if any, still is.
	Replayed      Flaw = "replayed"
	WrongAudience Flaw = "meant for another bot"
	// Oversized is genuine, and padded past 1 MiB.
	Oversized Flaw = "oversized"
)

// Pad returns the JSON of an event, with the padding that the flaw asks for.
func (f Flaw) Pad(event Object) []byte {
	if f == Oversized {
		return append(JSON(event), bytes.Repeat([]byte(" "), 1<<20)...)
	}
	return JSON(event)
}

// WebhookFake is a Fake whose platform calls the bot.
type WebhookFake interface {
	Fake
	// Callback returns the request that reports an act.
	Callback(Act, Flaw) Callback
	Call(Callback) (status int, answer []byte)
}
