package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"approvalbot/core/client"
	"approvalbot/core/wire"
)

// net/http repeats a call on its own when a kept connection breaks, and reports only how the repeat failed.
func TestARequestThatArrivedJustBeforeACrashIsRepeated(t *testing.T) {
	t.Parallel()
	var crashed, down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.Method == http.MethodPost && !crashed.Swap(true) {
			down.Store(true)
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, `{"id": "7kq2m9xa", "status": "pending"}`)
	}))
	defer server.Close()
	gateway := client.Over(&http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if down.Swap(false) {
			return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}, server.URL, "token")
	if _, err := gateway.Status(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := gateway.Ask(t.Context(), wire.Ask{}); err != nil {
		t.Errorf("the requester left a stored request behind: %v", err)
	}
}
