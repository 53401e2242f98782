package server

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/config"
	"approvalbot/core/wire"
)

// BenchmarkCycle times the router and the store alone, for profiles: a request and its decision, both synced.
func BenchmarkCycle(b *testing.B) {
	for _, load := range []struct{ clients, idle int }{{1, 0}, {32, 0}, {32, 10_000}} {
		b.Run(fmt.Sprintf("%d clients, %d idle connections", load.clients, load.idle), func(b *testing.B) {
			g := &Gateway{Options: Options{FindConfig: func() (string, error) { return "", nil }, StateDir: b.TempDir(), Log: slog.New(slog.DiscardHandler)}}
			if err := g.start(b.Context(), func(*config.Config) ([]func(context.Context), error) { return nil, nil }); err != nil {
				b.Fatal(err)
			}
			defer g.Close()
			for range load.idle {
				_, disconnect := g.Router.WhileValid(b.Context(), agent)
				b.Cleanup(disconnect)
			}
			request := core.Direct{Unrouted: true, Ask: wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Command: "git push origin main", Cwd: "/srv/app"}}}
			var started atomic.Int64
			var running sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for range load.clients {
				running.Go(func() {
					for started.Add(1) <= int64(b.N) {
						record, err := g.Router.Create(b.Context(), agent, request)
						if err == nil {
							_, err = g.Router.Decide(b.Context(), admin, record.ID, wire.Answer{Decision: approval.AllowOnce})
						}
						if err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			running.Wait()
		})
	}
}
