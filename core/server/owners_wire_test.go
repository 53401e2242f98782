package server

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"
	"testing/synctest"

	"github.com/coder/websocket"

	"approvalbot/core/auth"
	"approvalbot/core/server/api"
	"approvalbot/core/server/console"
	"approvalbot/core/server/openclaw"
	"approvalbot/core/wire"
)

const pipedURL = "http://gateway"

// pipes is a listener whose connections stay in memory, so that time can be virtual.
type pipes struct {
	conns  chan net.Conn
	closed <-chan struct{}
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (pipes) Close() error   { return nil }
func (pipes) Addr() net.Addr { return &net.TCPAddr{} }

// serveOverPipes serves all that gateway.listen does, and returns the way to it.
func (w *world) serveOverPipes() http.RoundTripper {
	ctx := w.t.Context()
	guard, err := api.NewGuard(w.Router)
	w.must(err)
	routes := w.routes(guard, console.New(w.Router, w.store, guard, func() string { return pipedURL }))
	server := &http.Server{Handler: openclaw.NewServer(w.Router, guard).Before(routes), BaseContext: func(net.Listener) context.Context { return ctx }}
	listener := pipes{make(chan net.Conn), ctx.Done()}
	go func() { _ = server.Serve(listener) }()
	w.t.Cleanup(func() { _ = server.Close() })
	return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		listener.conns <- far
		return near, nil
	}}
}

// transcript is all that a connection has been sent.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
	read int
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	synctest.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// news returns what has arrived since it was last called.
func (t *transcript) news() string {
	text := t.String()[t.read:]
	t.read += len(text)
	return text
}

// remote is one token on every surface that takes it: the API, OpenClaw's protocol and, if it can answer, the console.
type remote struct {
	*world
	caller             auth.Caller
	client             *http.Client
	secret, consoleKey string
	socket             *websocket.Conn
	// stream is the console's event stream, and frames come from the socket.
	stream, frames transcript
}

func (w *world) connect(network http.RoundTripper, token auth.Token) *remote {
	ctx := w.t.Context()
	issued, err := w.administer().CreateToken(ctx, token)
	w.must(err)
	jar, err := cookiejar.New(nil)
	w.must(err)
	r := &remote{world: w, caller: auth.Caller{Token: issued.Token, Via: "cli"}, client: &http.Client{Transport: network, Jar: jar}, secret: issued.Secret}

	r.socket, _, err = websocket.Dial(ctx, pipedURL, &websocket.DialOptions{HTTPClient: r.client}) //nolint:bodyclose // the connection owns it
	w.must(err)
	go func() { _, _ = io.Copy(&r.frames, websocket.NetConn(ctx, r.socket, websocket.MessageText)) }()
	r.call("connect", `{"minProtocol":4,"maxProtocol":4,"scopes":["operator.admin"],"caps":["approvals"],"auth":{"token":%q}}`, issued.Secret)
	w.holds(r.frames.news(), "hello-ok")
	if token.Scope == auth.Approve {
		r.signIn()
	}
	return r
}

func (r *remote) signIn() {
	var link wire.ConsoleLink
	r.must(json.Unmarshal([]byte(r.send(http.MethodPost, wire.ConsoleLinkPath, "")), &link))
	_, code, _ := strings.Cut(link.URL, "#code=")
	var session struct{ Key string }
	r.must(json.Unmarshal([]byte(r.send(http.MethodPost, "/console/session", `{"code":"`+code+`"}`)), &session))
	r.consoleKey = session.Key
	events := r.open(http.MethodGet, "/console/v1/events", "")
	go func() {
		defer events.Close()
		_, _ = io.Copy(&r.stream, events)
	}()
}

func (r *remote) open(method, path, body string) io.ReadCloser {
	request, err := http.NewRequestWithContext(r.t.Context(), method, pipedURL+path, strings.NewReader(body))
	r.must(err)
	request.Header = http.Header{"Authorization": {"Bearer " + r.secret}, "Origin": {pipedURL}, "X-Console-Key": {r.consoleKey}}
	response, err := r.client.Do(request)
	r.must(err)
	return response.Body
}

func (r *remote) send(method, path, body string) string {
	response := r.open(method, path, body)
	defer response.Close()
	answer, err := io.ReadAll(response)
	r.must(err)
	// A call that the server cannot read would prove nothing.
	if text := string(answer); strings.Contains(text, "the API has no") || strings.Contains(text, "is not the JSON object") {
		r.t.Fatalf("%s %s: %s", method, path, text)
	}
	return string(answer)
}

func (r *remote) call(method, params string, args ...any) {
	frame := fmt.Sprintf(`{"type":"req","id":"1","method":%q,"params":%s}`, method, fmt.Sprintf(params, args...))
	r.must(r.socket.Write(r.t.Context(), websocket.MessageText, []byte(frame)))
}

// pryRemotely is pry on the wire. It also returns the events that the token has been sent meanwhile.
func (w tenancy) pryRemotely(r *remote, other *tenant) string {
	request, question, session := w.pick(other.requests), w.pick(other.questions), w.pick(other.sessions)
	for _, method := range []string{"exec.approval.list", "plugin.approval.list", "approval.history", "exec.approval.grants.list", "exec.approvals.get"} {
		r.call(method, "{}")
	}
	for _, method := range []string{"approval.get", "exec.approval.get", "exec.approval.waitDecision"} {
		r.call(method, `{"id":%q}`, request)
	}
	r.call("exec.approval.resolve", `{"id":%q,"decision":"deny"}`, request)
	r.call("approval.resolve", `{"id":%q,"kind":"exec","decision":"allow-always"}`, request)

	var shown []string
	root := "/v1/"
	if r.consoleKey != "" {
		root = w.pick([]string{root, "/console/v1/"})
		shown = append(shown, r.send(http.MethodGet, "/console/rules", ""), r.send(http.MethodGet, "/console/session", ""))
	}
	for _, call := range []string{
		"GET approvals", "GET approvals?q=touch&sessionId=" + session, "GET approvals/" + request, "GET unasked", "GET unasked?sessionId=" + session,
		"POST approvals/" + request + `/decision {"decision":"allow-always"}`, "POST approvals/" + request + "/cancel",
		"POST approvals/" + request + "/redeem", "POST approvals/" + request + "/result", "GET followups?agentId=claude&sessionKey=s",
		"GET grants", "DELETE grants/" + w.pick(other.grants), "GET sessions", "GET sessions/" + session, "PUT sessions/" + session + "/stop",
		"GET questions", "GET questions/" + question, "POST questions/" + question + `/reply {"choices":[0]}`,
		"POST questions/" + question + "/cancel", "POST questions/" + question + "/collect", "GET tokens", "GET people", "GET policy", "GET status",
	} {
		method, rest, _ := strings.Cut(call, " ")
		path, body, _ := strings.Cut(rest, " ")
		shown = append(shown, r.send(method, root+path, body))
	}
	return strings.Join(append(shown, r.stream.news(), r.frames.news()), "\n")
}
