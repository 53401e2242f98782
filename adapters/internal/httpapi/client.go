// Package httpapi is what the adapters of HTTP platforms have in common.
// Its client follows no redirect, which could carry a credential elsewhere, and every answer that it decodes is bounded.
package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"approvalbot/core/chat"
)

const (
	// Timeout bounds a whole call. A long poll must ask for less; a stream needs
	// a copy of the client without it.
	Timeout = 45 * time.Second
	// MaxAnswer bounds the body of a platform's answer.
	MaxAnswer = 16 << 20
	// MaxEvent bounds the body of its call to us.
	MaxEvent = 1 << 20

	idleConnections = 128
)

// NewClient returns a client for one account. It follows no redirect, which
// could carry a credential elsewhere. Its owner calls CloseIdleConnections when retired.
func NewClient() *http.Client {
	return &http.Client{
		Timeout:       Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     90 * time.Second,
			ForceAttemptHTTP2:   true,
			// Without pings every call would share a dead connection until TCP gave up on it.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		},
	}
}

// Root checks the base URL under a config key, and returns it with no trailing
// slash. An empty value means fallback.
func Root(config chat.Config, key, value, fallback string) (string, error) {
	if value == "" {
		return fallback, nil
	}
	u, err := url.Parse(strings.TrimRight(value, "/"))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" ||
		*u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		// The value is not repeated: a pasted URL may hold a token.
		return "", config.Errorf(key, "must be a scheme and a host with no path, such as %q", fallback)
	}
	return u.String(), nil
}

// Call sends in as JSON, unless it is nil, and decodes a 2xx answer into out,
// unless that is nil. Any other status is a *StatusError, classed by Failure.
func Call(ctx context.Context, client *http.Client, method, target string, header http.Header, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(in); err != nil {
			return chat.Permanent(err)
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, target, &body)
	if err != nil {
		return chat.Permanent(Scrub(err))
	}
	if header != nil {
		req.Header = header.Clone()
	}
	if in != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := client.Do(req)
	if err != nil {
		return Scrub(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(Bounded(resp.Body))
	switch {
	case err != nil:
		return fmt.Errorf("reading the answer: %w", err)
	case resp.StatusCode/100 != 2:
		return Failure(&StatusError{Status: resp.StatusCode, Body: answer}, resp.StatusCode, resp.Header)
	case out == nil:
		return nil
	}
	if err := json.Unmarshal(answer, out); err != nil {
		return fmt.Errorf("decoding the answer: %w", err)
	}
	return nil
}

// Bounded makes reading more than MaxAnswer of a body an error.
func Bounded(body io.ReadCloser) io.ReadCloser { return http.MaxBytesReader(nil, body, MaxAnswer) }

// ReadEvent reads the body of a webhook's POST. If it cannot, it answers and reports false.
func ReadEvent(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "use POST", http.StatusMethodNotAllowed)
		return nil, false
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxEvent))
	if err != nil {
		http.Error(w, "the body is cut short or over 1 MiB", http.StatusRequestEntityTooLarge)
		return nil, false
	}
	return body, true
}

// Scoped returns an HTTP client for a library that takes no context or bounds no
// body. Its requests run under ctx.
func Scoped(ctx context.Context, client *http.Client) *Scope { return &Scope{ctx: ctx, client: client} }

// Scope makes the requests of one call, and remembers how the last was answered.
type Scope struct {
	ctx    context.Context
	client *http.Client

	// Status is zero until there is an answer.
	Status int
	Header http.Header
}

// RoundTrip implements http.RoundTripper.
func (s *Scope) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := s.client.Do(req.WithContext(s.ctx))
	if err != nil {
		return nil, err
	}
	s.Status, s.Header = resp.StatusCode, resp.Header
	resp.Body = Bounded(resp.Body)
	return resp, nil
}

// Client wraps s for a library that wants an *http.Client.
func (s *Scope) Client() *http.Client {
	return &http.Client{Transport: s, CheckRedirect: s.client.CheckRedirect}
}

// Failed reports whether there was an answer, and it was not 2xx.
func (s *Scope) Failed() bool { return s.Status >= http.StatusMultipleChoices }

// Failure is the classed error for a failed answer whose body the library could not read.
func (s *Scope) Failure() error { return Failure(&StatusError{Status: s.Status}, s.Status, s.Header) }
