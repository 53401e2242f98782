package server

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// pipeListener hands out connections in memory, which a virtual clock can wait on.
type pipeListener struct {
	net.Listener
	conns chan net.Conn
	once  sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.conns) })
	return nil
}

// sendRaw starts a server for handler, writes request to it and returns the client's end.
func sendRaw(t *testing.T, handler http.HandlerFunc, request string) net.Conn {
	listener, g := &pipeListener{conns: make(chan net.Conn)}, &Gateway{Options: Options{Log: slog.New(slog.DiscardHandler)}}
	var serving sync.WaitGroup
	serve := g.server(listener, handler)
	serving.Go(func() { serve(t.Context()) })
	t.Cleanup(serving.Wait)
	client, server := net.Pipe()
	t.Cleanup(func() { _ = client.Close() })
	listener.conns <- server
	if _, err := io.WriteString(client, request); err != nil {
		t.Fatal(err)
	}
	return client
}

func TestABodyThatNeverComesIsGivenUpOn(t *testing.T) {
	t.Parallel()
	ignore := func(http.ResponseWriter, *http.Request) {}
	read := func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }
	for _, handler := range []http.HandlerFunc{ignore, read} {
		for _, announcement := range []string{"Content-Length: 10", "Transfer-Encoding: chunked"} {
			synctest.Test(t, func(t *testing.T) {
				client := sendRaw(t, handler, "GET /any HTTP/1.1\r\nHost: a\r\n"+announcement+"\r\n\r\n")
				_ = client.SetReadDeadline(time.Now().Add(requestTimeout + time.Second))
				if _, err := io.ReadAll(client); err != nil {
					t.Errorf("%s: the connection is still open: %v", announcement, err)
				}
			})
		}
	}
}

func TestALongPollOutlastsTheRequestTimeout(t *testing.T) {
	t.Parallel()
	poll := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-time.After(time.Hour):
		case <-r.Context().Done():
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
	for _, request := range []string{"GET / HTTP/1.1\r\nHost: a\r\n\r\n", "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}"} {
		synctest.Test(t, func(t *testing.T) {
			response, err := http.ReadResponse(bufio.NewReader(sendRaw(t, poll, request)), nil)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				t.Errorf("%q was cut short", request)
			}
		})
	}
}
