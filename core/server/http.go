package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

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
	web := console.New(g.Router, g.store, guard, func() string { return g.URL })
	if g.SocketOnly {
		return g.listenLocally(guard, web)
	}
	protocol := openclaw.NewServer(g.Router, guard)
	g.stops = append(g.stops, func() error {
		protocol.Wait()
		return nil
	})
	handler := protocol.Before(g.routes(guard, web))
	limit, err := connectionLimit()
	if err != nil {
		return nil, err
	}
	var servers []func(context.Context)
	if cfg.Gateway.WebhookListen == "" {
		handler = g.withWebhooks(handler)
	} else {
		// Webhooks are short calls, and the public can reach them, so they get a small share of their own.
		share := limit / 8
		limit -= share
		listener, err := bind("gateway.webhookListen", cfg.Gateway.WebhookListen, share)
		if err != nil {
			return nil, err
		}
		servers = append(servers, g.server(listener, g.withWebhooks(http.NotFoundHandler())))
	}
	listener, err := bind("gateway.listen", cfg.Gateway.Listen, limit)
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

func (g *Gateway) withWebhooks(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		webhook := g.accounts.Webhook(r.URL.Path)
		if webhook == nil && r.Method == http.MethodPost && !strings.HasPrefix(r.URL.Path, "/v1/") {
			webhook = onboard.Relay(g.StateDir, r.URL.Path)
		}
		if webhook != nil {
			webhook.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}
