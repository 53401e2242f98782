// Package client calls a gateway from Go. It takes no policy from anywhere else,
// so nothing is allowed while the gateway is unreachable.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"approvalbot/core/fault"
	"approvalbot/core/socket"
	"approvalbot/core/wire"
	"approvalbot/internal/paths"
)

// The variables that say where the gateway is and who is calling.
const (
	URLEnv           = "APPROVALBOT_URL"
	TokenEnv         = "APPROVALBOT_TOKEN"
	OperatorTokenEnv = "APPROVALBOT_OPERATOR_TOKEN"
	// AllowHTTPEnv, set to 1, lets a token go to another machine over plain HTTP.
	AllowHTTPEnv = "APPROVALBOT_ALLOW_HTTP"
)

// Client is safe for concurrent use. A refusal by the gateway is a *fault.Error.
type Client struct {
	http  *http.Client
	base  string
	token string
	// where names the gateway in errors.
	where string
	// exposed means that calls cross a network unencrypted.
	exposed bool
}

// ErrBadAddress is wrapped by the error for an address that cannot be used.
var ErrBadAddress = errors.New("the gateway's address cannot be used")

// New returns a client of the gateway at an http or https URL. It sends a token
// over plain HTTP only to this machine, unless APPROVALBOT_ALLOW_HTTP is 1.
func New(address, token string) (*Client, error) {
	c, err := remote(address, token)
	if err != nil {
		return nil, err
	}
	return c.checked(httpAllowed())
}

func remote(address, token string) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("%w: in %s or for `bot join`, it must look like http://127.0.0.1:18790", ErrBadAddress, URLEnv)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	local := IsLocal(u.Hostname())
	if local {
		transport.Proxy = nil
	}
	c := newClient(transport, strings.TrimRight(u.String(), "/"), token, u.String())
	c.exposed = u.Scheme == "http" && !local
	return c, nil
}

// IsLocal reports whether a URL's host is this machine whatever the network says.
func IsLocal(host string) bool {
	ip := net.ParseIP(host)
	return strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

func httpAllowed() bool {
	allowed, _ := strconv.ParseBool(strings.TrimSpace(os.Getenv(AllowHTTPEnv))) // anything else is no choice
	return allowed
}

func (c *Client) checked(allowHTTP bool) (*Client, error) {
	if c.exposed && c.token != "" && !allowHTTP {
		return nil, plainHTTP(c.base, "set "+AllowHTTPEnv+"=1")
	}
	return c, nil
}

func plainHTTP(address, choice string) error {
	return fmt.Errorf("%w: %s is plain HTTP, so a token would cross the network unencrypted; use https, or %s if you trust that network", ErrBadAddress, address, choice)
}

// Local returns a client of the socket in a state folder. With no token it can ask, wait and list.
func Local(stateDir, token string) *Client {
	return newClient(socket.NewTransport(stateDir), "http://socket", token, socket.Path(stateDir))
}

// Over returns a client whose calls go through a transport of the caller's, such as one with a private CA.
func Over(transport http.RoundTripper, base, token string) *Client {
	return newClient(transport, base, token, base)
}

func newClient(transport http.RoundTripper, base, token, where string) *Client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{http: &http.Client{Transport: transport, CheckRedirect: stay}, base: base, token: strings.TrimSpace(token), where: where}
}

// FromEnv returns a client of APPROVALBOT_URL if that is set, else of the gateway that stateDir has
// joined, else of the socket there. stateDir may be empty for the default folder. With no token,
// a client of the joined gateway uses the one that was saved.
func FromEnv(stateDir, token string) (*Client, error) {
	if strings.ContainsFunc(strings.TrimSpace(token), unicode.IsControl) {
		return nil, fmt.Errorf("the token holds a line break or another control character; check %s and %s", TokenEnv, OperatorTokenEnv)
	}
	address := os.Getenv(URLEnv)
	dir, err := paths.StateDir(stateDir)
	var joined *Joined
	if err == nil {
		joined, err = ReadJoined(dir)
	}
	switch {
	case address != "" && (joined == nil || strings.TrimRight(strings.TrimSpace(address), "/") != joined.URL):
		return New(address, token)
	case err != nil:
		return nil, err
	case joined == nil:
		return Local(dir, token), nil
	}
	c, err := remote(joined.URL, cmp.Or(token, joined.Token))
	if err != nil {
		return nil, err
	}
	return c.checked(joined.AllowHTTP || httpAllowed())
}

// Close releases the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// UnreachableError says that the gateway gave no answer, so a call may or may not have taken effect.
type UnreachableError struct {
	Where string
	Err   error
}

func (e *UnreachableError) Error() string {
	cause, advice := e.Err, "set "+URLEnv
	if dial, ok := errors.AsType[*net.OpError](cause); ok {
		cause = dial.Err // the rest repeats the address
	}
	if strings.Contains(e.Where, "://") {
		advice = "check that address, from " + URLEnv + " or `bot join`"
	}
	return fmt.Sprintf("the gateway at %s is unreachable (%v); start it with `bot serve`, or %s", e.Where, cause, advice)
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// Unreachable reports whether err is an *UnreachableError.
func Unreachable(err error) bool {
	_, ok := errors.AsType[*UnreachableError](err)
	return ok
}

// answerWithin is how long the gateway may take beyond what it was asked to wait.
const answerWithin = 15 * time.Second

// apiCall is one request to the API.
type apiCall struct {
	method, path string
	body         any
	// key makes a repeat of the call harmless.
	key  string
	wait time.Duration
}

func do[T any](ctx context.Context, c *Client, call apiCall) (answer T, err error) {
	bounded, cancel := context.WithTimeout(ctx, call.wait+answerWithin)
	defer cancel()
	body, err := c.open(bounded, call)
	if err == nil {
		defer body.Close()
		var data bytes.Buffer
		_, err = data.ReadFrom(body)
		if err == nil {
			err = json.Unmarshal(data.Bytes(), &answer)
		}
		if err != nil {
			err = &UnreachableError{c.where, fmt.Errorf("unreadable answer: %w", err)}
		}
	}
	if bounded.Err() != nil && ctx.Err() == nil {
		c.http.CloseIdleConnections() // whatever silenced this connection has silenced those too
	}
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return answer, err
}

// open makes the call and returns the body of a successful answer.
func (c *Client) open(ctx context.Context, call apiCall) (io.ReadCloser, error) {
	var body bytes.Buffer
	if call.body != nil {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false) // & < > would take six bytes each of the limit
		if err := encoder.Encode(call.body); err != nil {
			return nil, err
		}
		if body.Len() > wire.MaxRequestBytes {
			return nil, fault.New(fault.TooLarge, "the request is larger than 1 MiB; put the long part in a file")
		}
	}
	request, err := http.NewRequestWithContext(ctx, call.method, c.base+call.path, &body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if call.key != "" {
		request.Header.Set("Idempotency-Key", call.key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, &UnreachableError{c.where, errors.Unwrap(err)}
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure wire.Failure
	if json.NewDecoder(io.LimitReader(response.Body, wire.MaxRequestBytes)).Decode(&failure) != nil || failure.Error == nil {
		return nil, &UnreachableError{c.where, fmt.Errorf("something else answered: %s", response.Status)}
	}
	if failure.Error.Code == fault.Unavailable {
		return nil, &UnreachableError{c.where, failure.Error}
	}
	return nil, failure.Error
}
