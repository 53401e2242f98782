package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
)

const (
	headerTimeout = 10 * time.Second
	// requestTimeout bounds the arrival of a whole request, on every path. It does not bound a long poll.
	requestTimeout = 30 * time.Second
	idleTimeout    = 5 * time.Minute
	// drainTimeout is how long calls in progress may take to finish at a stop. Long polls end at once.
	drainTimeout = 5 * time.Second
	// reservedFiles is how many open files the network cannot use up, or half of them if the limit is low.
	reservedFiles = 1024
)

// bind listens on the address in a config key, for at most limit connections at once. Others wait their turn.
func bind(key, address string, limit int) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; stop what is using that address, or set %s in the config", err, key)
	}
	return netutil.LimitListener(listener, limit), nil
}

// connectionLimit returns how many network connections still leave files for the local socket, the store and the chats.
func connectionLimit() (int, error) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("read the limit of open files: %w", err)
	}
	files := int(min(limit.Cur, math.MaxInt32))
	return files - min(files/2, reservedFiles), nil
}

// server returns the task that serves a listener until its context ends.
func (g *Gateway) server(listener net.Listener, handler http.Handler) func(context.Context) {
	g.stops = append(g.stops, func() error {
		_ = listener.Close() // already closed, unless Start failed before serving it
		return nil
	})
	return func(ctx context.Context) {
		server := &http.Server{
			Handler: handler, MaxHeaderBytes: 64 << 10,
			ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout,
			BaseContext: func(net.Listener) context.Context { return ctx },
			ErrorLog:    slog.NewLogLogger(g.Log.Handler(), slog.LevelWarn),
		}
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				g.Log.Error("stopped serving", "address", listener.Addr().String(), "err", err)
			}
		}()
		<-ctx.Done()
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		if server.Shutdown(draining) != nil {
			_ = server.Close() // whoever is left reconnects
		}
	}
}
