package socket

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
)

// Transport sends requests over the socket in a state folder, and signs those that carry no token.
type Transport struct {
	dir   string
	plain http.Transport
	// next is the nonce from the last answer.
	next atomic.Pointer[string]
}

// NewTransport returns a Transport for the socket in dir.
func NewTransport(dir string) *Transport {
	t := &Transport{dir: dir}
	t.plain.DialContext = func(context.Context, string, string) (net.Conn, error) { return Dial(dir) }
	return t
}

// Dial connects to the socket in dir, if its server runs as this user.
func Dial(dir string) (net.Conn, error) {
	var conn *net.UnixConn
	err := withAddress(dir, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := checkPeer(conn); err != nil {
		_ = conn.Close() // nothing was sent
		return nil, &net.OpError{Op: "dial", Net: "unix", Err: err}
	}
	return conn, nil
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Authorization") != "" {
		return t.plain.RoundTrip(r)
	}
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	if nonce := t.next.Swap(nil); nonce != nil {
		response, err := t.send(r, body, *nonce)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
		_ = response.Body.Close() // the nonce had gone stale
	}
	challenge, err := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://socket"+ChallengePath, nil)
	if err != nil {
		return nil, err
	}
	response, err := t.plain.RoundTrip(challenge)
	if err != nil {
		return nil, err
	}
	_ = response.Body.Close() // empty
	return t.send(r, body, response.Header.Get(NonceHeader))
}

func (t *Transport) send(r *http.Request, body []byte, nonce string) (*http.Response, error) {
	// Each gateway start writes a new key.
	key, err := Key(t.dir)
	if err != nil {
		return nil, err
	}
	signed := r.Clone(r.Context())
	if r.Body != nil {
		if signed.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	signed.Header.Set(NonceHeader, nonce)
	signed.Header.Set(ProofHeader, Proof(key, nonce, r.Method, r.URL.RequestURI(), body))
	response, err := t.plain.RoundTrip(signed)
	if err == nil {
		t.next.Store(new(response.Header.Get(NonceHeader)))
	}
	return response, err
}

// CloseIdleConnections lets an http.Client release the socket.
func (t *Transport) CloseIdleConnections() { t.plain.CloseIdleConnections() }
