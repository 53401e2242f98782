package e2e

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http/httptrace"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/telegram/telegramtest"
	"approvalbot/core/approval"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
	"approvalbot/internal/bulk"
	"approvalbot/internal/pgtest"
)

const noPendingLimit = `limits: {maxPendingPerAgent: 1000000},`

// onBothStores runs bench with the config member that selects each store.
func onBothStores(b *testing.B, bench func(b *testing.B, store string)) {
	b.Run("sqlite", func(b *testing.B) { bench(b, "") })
	b.Run("postgres", func(b *testing.B) { bench(b, fmt.Sprintf("store: {url: %q},", pgtest.New(b).Database())) })
}

// inLanes calls step n times from the given number of goroutines, and returns how long that took.
func inLanes(b *testing.B, lanes, n int, step func(i int) error) time.Duration {
	b.Helper()
	began := time.Now()
	var next atomic.Int64
	var running sync.WaitGroup
	for range lanes {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !b.Failed(); i = int(next.Add(1)) - 1 {
				if err := step(i); err != nil {
					b.Error(err)
				}
			}
		})
	}
	running.Wait()
	if b.Failed() {
		b.FailNow()
	}
	return time.Since(began)
}

func raise(b *testing.B, g *bottest.Gateway, command string) (approval.ID, error) {
	ticket, err := g.Admin.Ask(b.Context(), wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Command: command, Cwd: "/srv/app"}})
	if err != nil {
		return "", err
	}
	if ticket.Approval.Status != approval.Pending {
		return "", fmt.Errorf("the request is %s", ticket.Approval.Status)
	}
	return ticket.Approval.ID, nil
}

func allowOnce(b *testing.B, g *bottest.Gateway, id approval.ID) error {
	outcome, err := g.Admin.Decide(b.Context(), id, wire.Answer{Decision: approval.AllowOnce})
	if err == nil && !outcome.Applied {
		err = fmt.Errorf("the answer to %s was not applied", id)
	}
	return err
}

// startAttended starts a gateway on which requests wait with no chat.
func startAttended(b *testing.B, members string) *bottest.Gateway {
	g := bottest.Start(b, noPendingLimit+members)
	g.Attach()
	return g
}

// procValue reads a number from the gateway's /proc status, which only Linux has.
func procValue(b testing.TB, g *bottest.Gateway, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.Process.Cmd.Process.Pid))
	if err != nil {
		b.Skip(err)
	}
	value, _ := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	return value
}

func reportPeakMemory(b *testing.B, g *bottest.Gateway) {
	b.ReportMetric(procValue(b, g, "VmHWM")/1024, "peak-MiB")
}

func reportMillis(b *testing.B, name string, times ...time.Duration) {
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Microseconds())/1000, name+"-ms")
}

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// BenchmarkHTTPCycle is a request and its decision, with an operator UI reading the events.
func BenchmarkHTTPCycle(b *testing.B) {
	onBothStores(b, func(b *testing.B, store string) {
		g := startAttended(b, store)
		for _, size := range []struct{ clients, bytes int }{{1, 20}, {32, 20}, {320, 20}, {1, 25 << 10}, {1, 250 << 10}} {
			command := strings.Repeat("echo some words && ", size.bytes/19) + "ls"
			b.Run(fmt.Sprintf("%d clients, %d bytes", size.clients, size.bytes), func(b *testing.B) {
				took := inLanes(b, size.clients, b.N, func(int) error {
					id, err := raise(b, g, command)
					if err != nil {
						return err
					}
					return allowOnce(b, g, id)
				})
				b.ReportMetric(float64(b.N)/took.Seconds(), "cycles/s")
			})
		}
	})
}

// BenchmarkCommandLine times whole processes.
func BenchmarkCommandLine(b *testing.B) {
	g := startAttended(b, `tools: {exec: {preset: "coding"}}`)
	command := func(name string, args ...string) {
		b.Run(name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				times = append(times, timed(func() { g.Bot(args...).Expect(0) }))
			}
			reportMillis(b, "median", times...)
		})
	}
	command("version", "version")
	command("check", "check", "grep -n TODO main.go | head -5")
	command("run", "run", "--", "ls")
	pending := 0
	for _, count := range []int{10, 100, 1000, 10_000} {
		inLanes(b, 32, count-pending, func(i int) error {
			_, err := raise(b, g, fmt.Sprint("git push origin branch-", i))
			return err
		})
		pending = count
		command(fmt.Sprint("pending ", count), "pending")
	}
}

// BenchmarkManyPending fills a store, restarts on it, and lets it all be listed. Run it with -benchtime 1x.
func BenchmarkManyPending(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			onBothStores(b, func(b *testing.B, store string) {
				g := startAttended(b, store)
				took := inLanes(b, 32, count, func(i int) error {
					_, err := raise(b, g, fmt.Sprint("git push origin branch-", i))
					return err
				})
				b.ReportMetric(float64(count)/took.Seconds(), "requests/s")
				reportMillis(b, "page", timed(func() { curl(b, g, bottest.AdminToken, "GET /v1/approvals?status=pending", "", 200, "branch-") }))
				reportPeakMemory(b, g)

				g.Process.Kill()
				reportMillis(b, "restart", timed(g.Serve))
				g.Attach()
				reportMillis(b, "next-request", timed(func() {
					if _, err := raise(b, g, "one more"); err != nil {
						b.Fatal(err)
					}
				}))
				curl(b, g, "", "GET /metrics", "", 200, fmt.Sprint("approvalbot_pending ", count+1))
			})
		})
	}
}

// BenchmarkFullRestart starts on a million ended requests, 100,000 pending ones and a million log entries. Run it with -benchtime 1x.
func BenchmarkFullRestart(b *testing.B) {
	ctx, g := b.Context(), bottest.Start(b, noPendingLimit)
	g.Process.Kill()
	s, err := store.OpenSQLite(ctx, g.StateDir, slog.New(slog.DiscardHandler))
	if err != nil {
		b.Fatal(err)
	}
	err = bulk.Fill(ctx, s, 1_000_000, 100_000)
	for range 100 {
		err = cmp.Or(err, s.Write(ctx, func(tx *store.Tx) (err error) {
			for range 10_000 {
				err = cmp.Or(err, tx.Log(ctx, audit.Event{Type: audit.Requested, Command: "git push origin main"}, nil))
			}
			return err
		}))
	}
	if err := cmp.Or(err, s.Close()); err != nil {
		b.Fatal(err)
	}
	reportMillis(b, "restart", timed(g.Serve))
	g.Attach()
	reportMillis(b, "next-request", timed(func() {
		if _, err := raise(b, g, "one more"); err != nil {
			b.Fatal(err)
		}
	}))
	reportMillis(b, "page", timed(func() { curl(b, g, bottest.AdminToken, "GET /v1/approvals?status=pending", "", 200, "one more") }))
	reportPeakMemory(b, g)
}

// BenchmarkManyWaiters holds a connection open for each request, and then answers them all. Run it with -benchtime 1x.
func BenchmarkManyWaiters(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			g := startAttended(b, "")
			ids, woken := make([]approval.ID, count), make([]chan error, count)
			inLanes(b, 32, count, func(i int) (err error) {
				ids[i], err = raise(b, g, fmt.Sprint("job ", i))
				written := make(chan struct{})
				trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { close(written) }}
				woken[i] = make(chan error, 1)
				go func() {
					record, err := g.Admin.Get(httptrace.WithClientTrace(b.Context(), trace), ids[i], 10*time.Minute)
					if err == nil && record.Status != approval.Allowed {
						err = fmt.Errorf("a waiter got %s", record.Status)
					}
					woken[i] <- err
				}()
				select {
				case <-written:
				case err = <-woken[i]:
				}
				return err
			})
			times := make([]time.Duration, count)
			inLanes(b, 1, count, func(i int) (err error) {
				times[i] = timed(func() { err = cmp.Or(allowOnce(b, g, ids[i]), <-woken[i]) })
				return err
			})
			reportMillis(b, "answer-to-waiter", times...)
			reportPeakMemory(b, g)
		})
	}
}

// BenchmarkManyApprovers sends one request to every approver. Telegram's pace of 30 messages a second bounds the last card.
func BenchmarkManyApprovers(b *testing.B) {
	for _, count := range []int{10, 100} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			tg := telegramtest.New(b)
			approvers := make([]approval.UserID, count)
			for i := range approvers {
				approvers[i] = tg.User(i)
			}
			g := bottest.Start(b, "channels: {telegram: "+tg.Config(approvers...)+"}")
			tg.AwaitListener(b)
			began := time.Now()
			id, err := raise(b, g, "git push")
			if err != nil {
				b.Fatal(err)
			}
			reportMillis(b, "acknowledged", time.Since(began))
			seen := 0
			last := tg.Await(b, func(adaptertest.Message) bool { seen++; return seen == count })
			reportMillis(b, "first-card", tg.Messages()[0].SentAt.Sub(began))
			reportMillis(b, "last-card", last.SentAt.Sub(began))
			reportMillis(b, "tap-to-decision", timed(func() {
				tg.Press(last.To.User, last, "Allow once")
				if record, err := g.Admin.Get(b.Context(), id, time.Minute); err != nil || record.Status != approval.Allowed {
					b.Fatal(record, err)
				}
			}))
		})
	}
}
