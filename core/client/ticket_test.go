package client_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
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

func TestARequestThatCouldNotBeSentIsNotRepeated(t *testing.T) {
	t.Parallel()
	var dialled atomic.Int32
	gateway := client.Over(&http.Transport{DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
		dialled.Add(1)
		return nil, x509.UnknownAuthorityError{}
	}}, "https://gateway", "token")
	if _, err := gateway.Ask(t.Context(), wire.Ask{}); !client.Unreachable(err) || dialled.Load() != 1 {
		t.Errorf("got %v after %d tries", err, dialled.Load())
	}
}

func TestABadAddressOrTokenIsRefusedAndNotRepeatedInTheError(t *testing.T) {
	for _, c := range [][2]string{
		{"127.0.0.1:1", ""}, {"http://me:secret@127.0.0.1:1", ""}, {"http://127.0.0.1:1/?token=secret", ""},
		{"http://127.0.0.1:1/#secret", ""}, {"http://127.0.0.1:1", "secret\nsecret"},
	} {
		t.Setenv(client.URLEnv, c[0])
		if _, err := client.FromEnv("", c[1]); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", c, err)
		}
	}
}
