package client

import (
	"context"
	"encoding/json"
	"time"
)

// Relayed is another program's call, which is made with this client's credentials.
type Relayed struct {
	Method string
	// Path includes the query.
	Path string
	Body json.RawMessage
	// Key is its Idempotency-Key, and Wait how long it asks the gateway to wait.
	Key  string
	Wait time.Duration
}

// Relay makes a call that the caller has checked, and returns the answer as it came.
func (c *Client) Relay(ctx context.Context, r Relayed) (json.RawMessage, error) {
	request := apiCall{method: r.Method, path: r.Path, key: r.Key, wait: r.Wait}
	if r.Body != nil {
		request.body = r.Body
	}
	return do[json.RawMessage](ctx, c, request)
}
