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
	"testing/synctest"
	"time"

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

// silentOnce is a gateway whose connection dies without a word during the first wait.
type silentOnce struct {
	ended  string
	waited bool
}

func (g *silentOnce) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	switch {
	case strings.HasSuffix(r.URL.Path, "/redeem"):
		fmt.Fprint(w, `{"approval": {"id": "7kq2m9xa", "status": "allowed", "redeemedAt": "2027-01-02T15:04:05Z"}}`)
	case r.Method == http.MethodPost:
		fmt.Fprintf(w, `{"id": "7kq2m9xa", "status": "pending", "expiresAt": %q}`, time.Now().Add(5*time.Second).Format(time.RFC3339))
	case g.waited:
		fmt.Fprintf(w, `{"id": "7kq2m9xa", "status": %q}`, g.ended)
	default:
		g.waited = true
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return w.Result(), nil
}

func TestARequesterLooksAgainAfterASilenceThatOutlastsTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		await := func(ended string) error {
			ticket, err := client.Over(&silentOnce{ended: ended}, "http://gateway", "token").Ask(t.Context(), wire.Ask{})
			if err != nil {
				t.Fatal(err)
			}
			return ticket.Await(t.Context())
		}
		if err := await("allowed"); err != nil {
			t.Errorf("an allowed request gave %v", err)
		}
		err := await("expired")
		if refusal, ok := errors.AsType[*client.Refusal](err); !ok || !refusal.Unanswered() {
			t.Errorf("an expired request gave %v", err)
		}
	})
}
