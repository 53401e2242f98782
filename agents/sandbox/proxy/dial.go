package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"approvalbot/core/config"
)

// attemptTimeout is how long one of a host's addresses may take before the next is tried.
const attemptTimeout = 10 * time.Second

// destinationKey carries a request's destination through http.Transport to its dialer.
type destinationKey struct{}

func (p *Proxy) dialForRequest(ctx context.Context, network, address string) (net.Conn, error) {
	to, _ := ctx.Value(destinationKey{}).(destination)
	if upstream, _ := p.upstreamFor("http", to); upstream != nil {
		return p.Dial(ctx, network, address)
	}
	return p.dial(ctx, to)
}

// dial looks a host up once, so that the addresses that it checks are the ones that it connects to.
func (p *Proxy) dial(ctx context.Context, to destination) (net.Conn, error) {
	ips, err := p.Lookup(ctx, "ip", to.host)
	if err != nil {
		return nil, err
	}
	if !p.listed(to) && slices.ContainsFunc(ips, isLocal) {
		return nil, &refusal{errLocal(to)}
	}
	err = errors.New("it has no address")
	for _, ip := range ips {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		var conn net.Conn
		conn, err = p.Dial(attempt, "tcp", netip.AddrPortFrom(ip.Unmap(), to.port).String())
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (p *Proxy) upstreamFor(scheme string, to destination) (*url.URL, error) {
	return p.Upstream(&http.Request{URL: &url.URL{Scheme: scheme, Host: to.String()}})
}

// checkForUpstream refuses a local name that the user's own proxy would be asked for.
// A name that does not resolve here is left to that proxy, which may be the only one that can.
func (p *Proxy) checkForUpstream(r *http.Request, to destination) error {
	upstream, err := p.upstreamFor(cmp.Or(r.URL.Scheme, "https"), to)
	if err != nil || upstream == nil || p.listed(to) {
		return err
	}
	if ips, _ := p.Lookup(r.Context(), "ip", to.host); slices.ContainsFunc(ips, isLocal) {
		return errLocal(to)
	}
	return nil
}

// dialTunnel connects to a destination, through the user's own proxy if there is one.
func (p *Proxy) dialTunnel(ctx context.Context, to destination) (net.Conn, io.Reader, error) {
	upstream, err := p.upstreamFor("https", to)
	if err != nil {
		return nil, nil, err
	}
	if upstream == nil {
		conn, err := p.dial(ctx, to)
		return conn, conn, err
	}
	if upstream.Scheme != "http" && upstream.Scheme != "https" {
		return nil, nil, fmt.Errorf("HTTPS_PROXY names a %s proxy, and only http and https ones can be used", upstream.Scheme)
	}
	conn, err := p.Dial(ctx, "tcp", net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), upstream.Scheme)))
	if err != nil {
		return nil, nil, err
	}
	if upstream.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: upstream.Hostname()})
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if upstream.User != nil {
		password, _ := upstream.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(upstream.User.Username()+":"+password)))
	}
	reader := bufio.NewReader(conn)
	_ = request.Write(conn)                             // the read below fails too
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // what follows the header is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy in HTTPS_PROXY answered %s", response.Status)
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return conn, reader, nil
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request, to destination) {
	server, fromServer, err := p.dialTunnel(r.Context(), to)
	if err != nil {
		p.fail(w, r, err)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		join(client, buffered, server, fromServer)
	}
}

// Forward passes each connection to a listed port outside, until the listener is closed.
func (p *Proxy) Forward(ctx context.Context, listener net.Listener, to config.HostPattern) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			if p.Gate.Open(ctx, to.Host, to.Port) != nil {
				return
			}
			server, err := p.Dial(ctx, "tcp", destination{to.Host, to.Port}.String())
			if err != nil {
				return
			}
			defer server.Close()
			join(client, client, server, server)
		}()
	}
}

// join copies both ways until both have ended. The end of one direction is passed on, and leaves the other open.
func join(a net.Conn, fromA io.Reader, b net.Conn, fromB io.Reader) {
	pass := func(to net.Conn, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite() // it may be closed already
			return
		}
		a.Close()
		b.Close()
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pass(a, fromB)
	}()
	pass(b, fromA)
	<-done
}
