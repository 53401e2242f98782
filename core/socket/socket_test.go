package socket

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func listen(t *testing.T) (*Listener, string) {
	t.Helper()
	dir := t.TempDir()
	l, err := Listen(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l, dir
}

func TestAProofWorksOnceBrieflyAndForOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := listen(t)
		body := []byte(`{"command":"ls"}`)
		signed := func(key []byte) *http.Request {
			answer := httptest.NewRecorder()
			l.Challenge(answer)
			r, nonce := httptest.NewRequest(http.MethodPost, "/v1/exec", nil), answer.Header().Get(NonceHeader)
			r.Header.Set(NonceHeader, nonce)
			r.Header.Set(ProofHeader, Proof(key, nonce, r.Method, "/v1/exec", body))
			return r
		}
		used, stale, moved := signed(l.key), signed(l.key), signed(l.key)
		if err := l.Verify(used, body); err != nil {
			t.Fatal(err)
		}
		moved.URL.Path = "/v1/approvals"
		refused := map[string]error{
			"replayed":     l.Verify(used, body),
			"unsigned":     l.Verify(httptest.NewRequest(http.MethodGet, "/v1/approvals", nil), nil),
			"another key":  l.Verify(signed([]byte("guess")), body),
			"another body": l.Verify(signed(l.key), []byte(`{"command":"rm"}`)),
			"another path": l.Verify(moved, body),
		}
		time.Sleep(TTL + time.Millisecond)
		refused["stale"] = l.Verify(stale, body)
		for name, err := range refused {
			if err == nil {
				t.Errorf("%s: accepted", name)
			}
		}
	})
}

func TestTheTransportRecoversFromANonceThatNoLongerWorks(t *testing.T) {
	l, dir := listen(t)
	if info, err := os.Stat(Path(dir)); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the socket's mode: %v %v", info, err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		l.Challenge(w)
		if r.URL.Path != ChallengePath && (l.Verify(r, body) != nil || string(body) != "hello") {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	server.Listener.Close()
	server.Listener = l
	server.Start()
	defer server.Close()

	client := http.Client{Transport: NewTransport(dir)}
	for range 2 {
		response, err := client.Post("http://socket/v1/exec?x=%2F", "text/plain", strings.NewReader("hello"))
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatal(response, err)
		}
		response.Body.Close()
		l.nonces.Purge()
	}
}
