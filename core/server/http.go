package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"approvalbot/core/config"
	"approvalbot/core/server/api"
	"approvalbot/core/server/console"
	"approvalbot/core/server/openclaw"
	"approvalbot/core/socket"
	"approvalbot/core/wire"
	"approvalbot/internal/onboard"
)

// listen binds every address, and returns the tasks that serve them.
func (g *Gateway) listen(cfg *config.Config) ([]func(context.Context), error) {
	guard, err := api.NewGuard(g.Router)
	if err != nil {
		return nil, err
	}
	web := console.New(g.Router, guard, func() string { return g.URL })
	if g.SocketOnly {
		return g.listenLocally(guard, web)
	}
	protocol := openclaw.NewServer(g.Router, guard)
	g.stops = append(g.stops, func() error {
		protocol.Wait()
		return nil
	})
	handler := protocol.Before(g.routes(guard, web))
	var servers []func(context.Context)
	if address := cfg.Gateway.WebhookListen; address == "" {
		handler = g.withWebhooks(handler)
	} else if listener, err := bind("gateway.webhookListen", address); err != nil {
		return nil, err
	} else {
		servers = append(servers, g.server(listener, g.withWebhooks(http.NotFoundHandler())))
	}
	listener, err := bind("gateway.listen", cfg.Gateway.Listen)
	if err != nil {
		return nil, err
	}
	g.URL = "http://" + listener.Addr().String()
	servers = append(servers, g.server(listener, handler))

	local, err := g.listenLocally(guard, web)
	return append(servers, local...), err
}

func (g *Gateway) listenLocally(guard *api.Guard, web *console.Console) ([]func(context.Context), error) {
	local, err := socket.Listen(g.StateDir)
	if err != nil {
		return nil, fmt.Errorf("open the local socket: %w", err)
	}
	return []func(context.Context){g.server(local, web.WithLinks(api.SocketHandler(guard, local)))}, nil
}

func bind(key, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; stop what is using that address, or set %s in the config", err, key)
	}
	return listener, nil
}

// drainFor is how long calls in progress may take to finish at a stop. Long polls end at once.
const drainFor = 5 * time.Second

func (g *Gateway) server(listener net.Listener, handler http.Handler) func(context.Context) {
	g.stops = append(g.stops, func() error {
		_ = listener.Close() // already closed, unless Start failed before serving it
		return nil
	})
	return func(ctx context.Context) {
		server := &http.Server{
			Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
			BaseContext: func(net.Listener) context.Context { return ctx },
			ErrorLog:    slog.NewLogLogger(g.Log.Handler(), slog.LevelWarn),
		}
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				g.Log.Error("stopped serving", "address", listener.Addr().String(), "err", err)
			}
		}()
		<-ctx.Done()
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainFor)
		defer cancel()
		if server.Shutdown(draining) != nil {
			_ = server.Close() // whoever is left reconnects
		}
	}
}

func (g *Gateway) routes(guard *api.Guard, web *console.Console) http.Handler {
	mux := http.NewServeMux()
	web.Mount(mux)
	mux.Handle("/v1/", api.Handler(g.Router, guard.Bearer("api")))
	mux.Handle("GET /metrics", g.metrics.handler())
	mux.HandleFunc("GET /openapi.json", api.OpenAPI)
	mux.HandleFunc("GET /healthz", g.health)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := g.store.Ping(r.Context()); err != nil {
			api.Fail(w, g.Log, err)
			return
		}
		g.health(w, r)
	})
	return mux
}

func (g *Gateway) health(w http.ResponseWriter, _ *http.Request) {
	health := wire.Health{Status: "ok", Accounts: g.accounts.Health()}
	if slices.ContainsFunc(health.Accounts, func(a wire.AccountHealth) bool { return a.Error != "" }) {
		health.Status = "degraded"
	}
	api.Respond(w, http.StatusOK, health)
}

// webhookPatience bounds how long a caller that has proved nothing may take to send its body.
const webhookPatience = 30 * time.Second

func (g *Gateway) withWebhooks(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		webhook := g.accounts.Webhook(r.URL.Path)
		if webhook == nil && r.Method == http.MethodPost && !strings.HasPrefix(r.URL.Path, "/v1/") {
			webhook = onboard.Relay(g.StateDir, r.URL.Path)
		}
		if webhook != nil {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(webhookPatience)) // a real connection always can
			webhook.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}
