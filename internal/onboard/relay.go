package onboard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"

	"approvalbot/core/socket"
)

// Door opens the listener on which the calls to a webhook's path arrive.
type Door func(path string) (net.Listener, error)

// AtAddress is the Door to use while no gateway is running.
func AtAddress(address string) Door {
	return func(string) (net.Listener, error) {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return nil, fmt.Errorf("the platform calls the bot at %s: %w; stop what is using that address, or skip the code with --owner", address, err)
		}
		return listener, nil
	}
}

// BehindGateway is the Door to use while a gateway holds the address. It passes the calls on with Relay.
func BehindGateway(stateDir string) Door {
	return func(path string) (net.Listener, error) {
		dir := relayDir(stateDir, path)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		listener, err := socket.Listen(dir)
		if err != nil {
			return nil, err
		}
		return relayListener{listener, dir}, nil
	}
}

func relayDir(stateDir, path string) string {
	return filepath.Join(stateDir, fmt.Sprintf("pairing-%.6x", sha256.Sum256([]byte(path))))
}

type relayListener struct {
	net.Listener
	dir string
}

func (l relayListener) Close() error { return errors.Join(os.RemoveAll(l.dir), l.Listener.Close()) }

// Relay returns a handler that passes calls to the bot init that waits for them at path, or nil if none does.
func Relay(stateDir, path string) http.Handler {
	dir := relayDir(stateDir, path)
	if _, err := os.Stat(socket.Path(dir)); err != nil {
		return nil
	}
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "pairing" },
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return socket.Dial(dir) },
		},
		ErrorLog: log.New(io.Discard, "", 0), // the platform is told 502
	}
}
