package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/wire"
)

// bareGateway has the default config and no listener.
func bareGateway(b *testing.B) *Gateway {
	g := &Gateway{Options: Options{FindConfig: func() (string, error) { return "", nil }, StateDir: b.TempDir(), Log: slog.New(slog.DiscardHandler)}}
	if err := g.start(context.Background(), func(*config.Config) ([]func(context.Context), error) { return nil, nil }); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = g.Close() })
	return g
}

// BenchmarkSessions times a whole turn, and the lists, beside many sessions that each wait for a reply.
func BenchmarkSessions(b *testing.B) {
	for _, waiting := range []int{1000, 10_000} {
		g, ctx := bareGateway(b), b.Context()
		endTurn := func(caller auth.Caller, key approval.SessionKey) (*approval.Question, error) {
			return g.Router.Inquire(ctx, caller, wire.Question{Caller: inSession(key), Inquiry: turn("Shall I open the PR?")}, "")
		}
		var filling sync.WaitGroup
		for writer := range 100 {
			filling.Go(func() {
				caller := agent
				caller.Agent = approval.AgentID(fmt.Sprint("agent", writer))
				for i := range waiting / 100 {
					if _, err := endTurn(caller, approval.SessionKey(fmt.Sprint(i))); err != nil {
						b.Error(err)
					}
				}
			})
		}
		filling.Wait()
		run := func(name string, once func() error) {
			b.Run(fmt.Sprintf("%s beside %d", name, waiting), func(b *testing.B) {
				for b.Loop() {
					if err := once(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("prompt, end, reply and collect", func() error {
			_, told := g.Router.Tell(ctx, agent, wire.SessionEvent{Caller: inSession("s"), Event: wire.Prompted})
			q, err := endTurn(agent, "s")
			if err != nil {
				return err
			}
			_, replied := g.Router.Reply(ctx, core.ViewerOf(admin), q.ID, wire.Reply{Text: "Yes"})
			_, collected := g.Router.Collect(ctx, agent, q.ID, "")
			return errors.Join(told, replied, collected)
		})
		run("a page of sessions", func() error {
			_, err := g.Router.Sessions(ctx, core.ViewerOf(admin), wire.Paging{}, time.Time{})
			return err
		})
		run("one agent's open questions", func() error {
			_, err := g.Router.Questions(ctx, core.ViewerOf(agent), wire.QuestionQuery{Open: true})
			return err
		})
	}
}

// BenchmarkCycle times the router and the store alone, for profiles: a request and its decision, both synced.
func BenchmarkCycle(b *testing.B) {
	for _, load := range []struct{ clients, idle int }{{1, 0}, {32, 0}, {32, 10_000}} {
		b.Run(fmt.Sprintf("%d clients, %d idle connections", load.clients, load.idle), func(b *testing.B) {
			g := bareGateway(b)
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
