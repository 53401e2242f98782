// Package openclaw serves the approval subset of OpenClaw's gateway protocol: a
// translation between its WebSocket frames and the router.
//
// It decides nothing itself. A connection may do no more than both its token and the scopes
// that it asked for allow, and it closes when the token is revoked. Each call runs in its own
// goroutine and writes its own answer, so a slow client holds up nobody else.
package openclaw

import (
	"bufio"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"approvalbot/core"
	"approvalbot/core/server/api"
)

// Server holds the open connections.
type Server struct {
	router *core.Router
	guard  *api.Guard
	open   sync.WaitGroup
}

// NewServer returns a Server.
func NewServer(router *core.Router, guard *api.Guard) *Server {
	return &Server{router: router, guard: guard}
}

// Before serves a WebSocket upgrade of /, and leaves every other request to next.
// A connection lasts until its request's context ends.
func (s *Server) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" && strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			s.upgrade(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// Wait returns once every connection has closed, which http.Server.Shutdown does not wait for.
func (s *Server) Wait() { s.open.Wait() }

func (s *Server) upgrade(w http.ResponseWriter, r *http.Request) {
	s.open.Add(1)
	defer s.open.Done()
	// Accept refuses a browser on any other origin than the request's own host and these.
	var options websocket.AcceptOptions
	if public, err := url.Parse(s.router.Config().Gateway.PublicURL); err == nil && public.Host != "" {
		options.OriginPatterns = []string{public.Host}
	}
	hijacked := &hijacker{ResponseWriter: w}
	ws, err := websocket.Accept(hijacked, r, &options)
	if err != nil {
		return // Accept has answered
	}
	c := &conn{Server: s, ws: ws, raw: hijacked.conn, slots: make(chan struct{}, maxCalls)}
	c.serve(r.Context())
}

// hijacker keeps the TCP connection, whose deadlines cost less than a context for each frame.
type hijacker struct {
	http.ResponseWriter
	conn net.Conn
}

func (h *hijacker) Hijack() (conn net.Conn, buffers *bufio.ReadWriter, err error) {
	h.conn, buffers, err = http.NewResponseController(h.ResponseWriter).Hijack()
	return h.conn, buffers, err
}
