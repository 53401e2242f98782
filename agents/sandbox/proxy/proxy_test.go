package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"approvalbot/core/config"
)

// world stands in for the network: names resolve from a table, and every connection goes to one test server.
type world struct {
	*Proxy
	client *http.Client
	// answer allows or refuses the open question.
	answer chan error
	// waiting has an item for each connection that was told that it is held.
	waiting chan struct{}

	mu                    sync.Mutex
	asked, looked, dialed []string
}

func (w *world) note(list *[]string, item string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, item)
}

func (w *world) Ask(ctx context.Context, address string, _ Client, waiting func()) (bool, error) {
	w.note(&w.asked, address)
	waiting()
	select {
	case err := <-w.answer:
		return true, err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (*world) Open(context.Context, string, uint16) error { return nil }

func (w *world) Tell(_ Client, text string) {
	if strings.Contains(text, "asking a person") {
		w.waiting <- struct{}{}
	}
}

func newWorld(t *testing.T, server *httptest.Server, upstream *url.URL, names map[string]string) *world {
	t.Cleanup(server.Close)
	w := &world{answer: make(chan error, 100), waiting: make(chan struct{}, 100)}
	w.Proxy = &Proxy{
		Listed: []config.HostPattern{{Host: "listed.test"}}, Gate: w, Upstream: http.ProxyURL(upstream),
		Lookup: func(_ context.Context, _, host string) (ips []netip.Addr, _ error) {
			w.note(&w.looked, host)
			for ip := range strings.FieldsSeq(names[host]) {
				ips = append(ips, netip.MustParseAddr(ip))
			}
			return ips, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			w.note(&w.dialed, address)
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go w.Serve(t.Context(), listener)
	w.client = server.Client()
	transport := w.client.Transport.(*http.Transport)
	transport.Proxy, transport.DisableKeepAlives = http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()}), true
	return w
}

func echo(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "served ", r.Host, r.RequestURI) }

func (w *world) get(ctx context.Context, address string) string {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	response, err := w.client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestConnectionsShareOneQuestionThatOutlivesThem(t *testing.T) {
	// The test server's certificate is for this name.
	w := newWorld(t, httptest.NewTLSServer(http.HandlerFunc(echo)), nil, map[string]string{"example.com": "203.0.113.7"})
	impatient, giveUp := context.WithCancel(t.Context())
	go w.get(impatient, "https://example.com/")
	<-w.waiting
	giveUp()
	results := make(chan string)
	for _, spelling := range []string{"example.com", "EXAMPLE.com", "example.com.:443"} {
		go func() { results <- w.get(t.Context(), "https://"+spelling+"/") }()
		<-w.waiting
	}
	if len(w.looked) > 0 {
		t.Errorf("%v was looked up before the answer", w.looked)
	}
	w.answer <- nil
	for range 3 {
		if got := <-results; !strings.HasPrefix(got, "served") {
			t.Error(got)
		}
	}
	if got := w.get(t.Context(), "https://example.com/"); !strings.HasPrefix(got, "served") || !slices.Equal(w.asked, []string{"example.com:443"}) {
		t.Errorf("%s after asking about %v", got, w.asked)
	}
	w.answer <- errors.New("no")
	if got := w.get(t.Context(), "https://example.com:8443/"); !strings.Contains(got, "Forbidden") {
		t.Errorf("another port: %s", got)
	}
}

func TestAnAllowedNameCannotLeadToALocalAddress(t *testing.T) {
	names := map[string]string{"listed.test": "10.0.0.1", "public.test": "203.0.113.7"}
	var local []string
	for i, ips := range []string{
		"127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1", "203.0.113.7 10.0.0.1",
		"::1", "::", "fd12::1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::",
	} {
		local = append(local, fmt.Sprintf("n%d.test", i))
		names[local[i]] = ips
	}
	w := newWorld(t, httptest.NewServer(http.HandlerFunc(echo)), nil, names)
	for _, name := range local {
		w.answer <- nil
		if got := w.get(t.Context(), "http://"+name); !strings.Contains(got, "local or private") {
			t.Errorf("%s: %s", names[name], got)
		}
	}
	for _, host := range []string{"10.0.0.1", "[::1]", "localhost", "a.localhost", "2130706433", "0x7f.1"} {
		if got := w.get(t.Context(), "http://"+host); !strings.Contains(got, "refused") {
			t.Errorf("%s: %s", host, got)
		}
	}
	if len(w.dialed) > 0 || len(w.asked) != len(local) {
		t.Errorf("dialed %v and asked about %v", w.dialed, w.asked)
	}
	w.answer <- nil
	for _, address := range []string{"listed.test/", "public.test/a%2Fb?x;y=%"} {
		if got := w.get(t.Context(), "http://"+address); got != "served "+address {
			t.Error(got)
		}
	}
	if !slices.Equal(w.dialed, []string{"10.0.0.1:80", "203.0.113.7:80"}) {
		t.Errorf("dialed %v, and not the addresses that were checked", w.dialed)
	}
}

func TestTheUsersOwnProxyIsUsed(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") == "" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
		// After CONNECT this text is the start of the tunnel, where the client expects TLS.
		echo(w, r)
	}))
	w := newWorld(t, upstream, &url.URL{Scheme: "http", Host: "corporate.test:3128", User: url.UserPassword("dev", "pw")}, map[string]string{"inner.test": "10.0.0.1"})
	if got := w.get(t.Context(), "http://listed.test/a"); got != "served listed.testhttp://listed.test/a" {
		t.Error(got)
	}
	if got := w.get(t.Context(), "https://listed.test/"); !strings.Contains(got, "HTTP response to HTTPS client") {
		t.Error(got)
	}
	w.answer <- nil
	if got := w.get(t.Context(), "http://inner.test/"); !strings.Contains(got, "local or private") {
		t.Error(got)
	}
	if !slices.Equal(w.dialed, []string{"corporate.test:3128", "corporate.test:3128"}) {
		t.Errorf("dialed %v", w.dialed)
	}
}
