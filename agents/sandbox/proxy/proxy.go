// Package proxy is the sandbox's only way to the network: an HTTP proxy that holds a connection while a person is asked.
//
// A name is not looked up before it is allowed, and a connection goes only to the addresses that were checked.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"sync"

	"approvalbot/core/config"
)

// maxQuestions bounds the hosts that can wait for a person at once.
const maxQuestions = 32

// Client is the port from which a connection comes, by which its process can be found.
type Client uint16

// Gate decides about hosts.
type Gate interface {
	// Ask returns nil once an address that is not listed is allowed. It calls waiting if a person has to answer.
	// With remember set, the proxy does not ask about the address again.
	Ask(ctx context.Context, address string, from Client, waiting func()) (remember bool, err error)
	// Open returns an error while a host that needs no question must be refused too.
	Open(ctx context.Context, host string, port uint16) error
	// Tell gives the process behind a connection a sentence, since no client shows a proxy's own words.
	Tell(to Client, text string)
}

// Proxy serves one sandbox. Set its exported fields before Serve.
type Proxy struct {
	// Listed hosts need no question, and may be local.
	Listed []config.HostPattern
	Gate   Gate
	// Lookup and Dial reach the network.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	// Upstream returns the proxy that the user's own programs would take, or nil.
	Upstream func(*http.Request) (*url.URL, error)

	mu        sync.Mutex
	allowed   map[destination]bool
	questions map[destination]*question
	asking    sync.WaitGroup
}

// question is one ask about a destination, which all its connections share.
type question struct {
	// waiting closes if a person was asked, and done once err is set.
	waiting, done chan struct{}
	err           error
}

// Serve answers on the listener until ctx ends, and returns once the open questions are withdrawn.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) {
	p.allowed, p.questions = map[destination]bool{}, map[destination]*question{}
	quiet := log.New(io.Discard, "", 0) // the terminal is the agent's
	transport := &http.Transport{DialContext: p.dialForRequest, Proxy: p.Upstream, DisableCompression: true}
	defer transport.CloseIdleConnections()
	plain := &httputil.ReverseProxy{Rewrite: keepQuery, Transport: transport, FlushInterval: -1, ErrorLog: quiet, ErrorHandler: p.fail}
	server := &http.Server{ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.handle(ctx, plain, w, r) })}
	context.AfterFunc(ctx, func() { server.Close() })
	_ = server.Serve(listener) // it ends only by that Close
	p.mu.Lock()                // after this, no question starts
	p.questions = nil
	p.mu.Unlock()
	p.asking.Wait()
}

// keepQuery undoes ReverseProxy's tidying, which drops the parameters that it cannot parse.
func keepQuery(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery }

func (p *Proxy) handle(session context.Context, plain http.Handler, w http.ResponseWriter, r *http.Request) {
	port := r.URL.Port()
	if port == "" && r.URL.Scheme == "http" {
		port = "80"
	}
	to, err := parseDestination(r.URL.Hostname(), port)
	if err == nil && r.Method != http.MethodConnect && r.URL.Scheme != "http" {
		err = errors.New("use CONNECT for anything but plain HTTP")
	}
	if err == nil {
		err = p.admit(session, r, to)
	}
	if err == nil {
		err = p.checkForUpstream(r, to)
	}
	if err != nil {
		p.fail(w, r, &refusal{err})
		return
	}
	if r.Method == http.MethodConnect {
		p.tunnel(w, r, to)
		return
	}
	plain.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), destinationKey{}, to)))
}

// refusal is a connection that was not allowed, as opposed to one that failed.
type refusal struct{ error }

func (p *Proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		return
	}
	status, verb := http.StatusBadGateway, "could not reach"
	if _, refused := errors.AsType[*refusal](err); refused {
		status, verb = http.StatusForbidden, "refused a connection to"
	}
	text := fmt.Sprintf("the sandbox %s %.300s: %v", verb, r.URL.Host, err)
	p.Gate.Tell(clientOf(r), text)
	http.Error(w, "bot: "+text, status)
}

func clientOf(r *http.Request) Client {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // the listener is TCP
	return Client(from.Port())
}

func (p *Proxy) listed(to destination) bool {
	return slices.ContainsFunc(p.Listed, func(pattern config.HostPattern) bool { return pattern.Matches(to.host, to.port) })
}

// admit holds a request until its destination is allowed or refused, or its client gives up.
func (p *Proxy) admit(session context.Context, r *http.Request, to destination) error {
	ctx := r.Context()
	if p.listed(to) {
		return p.Gate.Open(ctx, to.host, to.port)
	}
	if knownLocal(ctx, to.host) {
		return errLocal(to)
	}
	q, err := p.questionAbout(session, to, clientOf(r))
	if err != nil {
		return err
	}
	if q == nil {
		return p.Gate.Open(ctx, to.host, to.port)
	}
	for waiting := q.waiting; ; {
		select {
		case <-waiting:
			waiting = nil
			p.Gate.Tell(clientOf(r), fmt.Sprintf("the sandbox is asking a person to allow %s. If this gives up first, try again: the answer will still count", to))
		case <-q.done:
			return q.err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// questionAbout returns the open question about a destination, or nil if it is allowed already.
// The question belongs to the session and not to a connection, so a late answer serves the retry.
func (p *Proxy) questionAbout(session context.Context, to destination, from Client) (*question, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch q := p.questions[to]; {
	case q != nil || p.allowed[to]:
		return q, nil
	case p.questions == nil:
		return nil, net.ErrClosed
	case len(p.questions) >= maxQuestions:
		return nil, fmt.Errorf("%d other hosts are waiting for an answer", maxQuestions)
	}
	q := &question{waiting: make(chan struct{}), done: make(chan struct{})}
	p.questions[to] = q
	p.asking.Go(func() {
		remember, err := p.Gate.Ask(session, to.String(), from, func() { close(q.waiting) })
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.questions, to)
		if remember && err == nil {
			p.allowed[to] = true
		}
		q.err = err
		close(q.done)
	})
	return q, nil
}
