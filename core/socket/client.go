package socket

import (
	"context"
	"io"
	"net"
	"net/http"
)

// maxIdle is how many connections and unused challenges are kept, for requests that run side by side.
const maxIdle = 32

// Transport sends requests over the socket in a state folder, and signs those that carry no token.
type Transport struct {
	dir   string
	plain http.Transport
	// unused holds the challenges that came with earlier answers.
	unused chan challenge
}

// challenge is a nonce, and the key of the gateway that gave it. Each start of a gateway writes a new key.
type challenge struct {
	nonce string
	key   []byte
}

// NewTransport returns a Transport for the socket in dir.
func NewTransport(dir string) *Transport {
	t := &Transport{dir: dir, unused: make(chan challenge, maxIdle)}
	t.plain.MaxIdleConnsPerHost = maxIdle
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
		body, err = io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
	}
	select {
	case c := <-t.unused:
		response, err := t.send(r, body, c)
		if err != nil || response.StatusCode != http.StatusUnauthorized {
			return response, err
		}
		_ = response.Body.Close() // the challenge had gone stale
	default:
	}
	c, err := t.newChallenge(r.Context())
	if err != nil {
		return nil, err
	}
	return t.send(r, body, c)
}

func (t *Transport) newChallenge(ctx context.Context) (challenge, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://socket"+ChallengePath, nil)
	if err != nil {
		return challenge{}, err
	}
	response, err := t.plain.RoundTrip(request)
	if err != nil {
		return challenge{}, err
	}
	_ = response.Body.Close() // empty
	key, err := Key(t.dir)
	return challenge{response.Header.Get(NonceHeader), key}, err
}

func (t *Transport) send(r *http.Request, body []byte, c challenge) (response *http.Response, err error) {
	signed := r.Clone(r.Context())
	if r.Body != nil {
		signed.Body, err = r.GetBody()
		if err != nil {
			return nil, err
		}
	}
	signed.Header.Set(NonceHeader, c.nonce)
	signed.Header.Set(ProofHeader, Proof(c.key, c.nonce, r.Method, r.URL.RequestURI(), body))
	response, err = t.plain.RoundTrip(signed)
	if err == nil && response.StatusCode != http.StatusUnauthorized {
		select {
		case t.unused <- challenge{response.Header.Get(NonceHeader), c.key}:
		default:
		}
	}
	return response, err
}

// CloseIdleConnections lets an http.Client release the socket.
func (t *Transport) CloseIdleConnections() { t.plain.CloseIdleConnections() }
