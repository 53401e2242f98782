//go:build linux

package soak

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// mishap breaks something, and returns once it is mended. G is the gateway that the seed picked.
type mishap func(w *world, g *bottest.Gateway)

func (w *world) schedule(kills int) []mishap {
	rarer := []mishap{freeze, fillDisk, reload, reload}
	if w.db != nil {
		rarer = append(rarer, restartDatabase)
	}
	faults := slices.Concat(slices.Repeat([]mishap{kill}, kills), slices.Repeat(rarer, (kills+9)/10))
	w.rand.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// episode is a fault that has been and gone.
type episode struct {
	began, ended time.Time
	kill         bool
}

func (w *world) inflict(f mishap) {
	w.pause(w.between(0, 700*time.Millisecond))
	g := w.gateways[w.rand.IntN(len(w.gateways))]
	began, process := time.Now(), g.Process
	f(w, g)
	w.inflicted = append(w.inflicted, episode{began, time.Now(), g.Process != process})
}

func (w *world) between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.rand.Int64N(int64(high-low)))
}

// held counts the accounts that a gateway is serving.
func (w *world) held(g *bottest.Gateway) (n int) {
	var health wire.Health
	_ = call(w.t.Context(), g, "GET /healthz", "", nil, &health) // one that does not answer serves none
	for _, a := range health.Accounts {
		if a.State == wire.Connected {
			n++
		}
	}
	return n
}

func kill(w *world, g *bottest.Gateway) {
	if w.held(g) > 0 {
		w.tally.add("fault: kill -9, of which the gateway had accounts connected", 1)
	}
	w.tally.add("fault: kill -9", 1)
	g.Process.Kill()
	g.Serve()
}

// reload has each gateway refuse a broken config, and then take a changed one.
func reload(w *world, _ *bottest.Gateway) {
	w.tally.add("fault: config reloaded", 1)
	hangUp := func(g *bottest.Gateway, logged string) {
		count := func() int { return strings.Count(g.Process.Stderr.String(), logged) }
		before := count()
		g.Process.Signal(syscall.SIGHUP)
		w.await("the log to say: "+logged, func() bool { return count() > before })
	}
	w.reloads++
	for _, g := range w.gateways {
		g.Configure(w.config() + "misspelt: true")
		hangUp(g, "the config was not reloaded")
		g.Configure(w.config())
		hangUp(g, "config reloaded")
	}
}

// freeze pauses a gateway. A leaseholder stays paused until its accounts have moved.
func freeze(w *world, g *bottest.Gateway) {
	length := w.between(500*time.Millisecond, 1500*time.Millisecond)
	if w.db != nil {
		w.await("a leaseholder", func() bool {
			return slices.ContainsFunc(w.gateways, func(other *bottest.Gateway) bool {
				g = other
				return w.held(g) > 0
			})
		})
		length += 6500 * time.Millisecond
	}
	w.tally.add("fault: gateway paused", 1)
	g.Process.Signal(syscall.SIGSTOP)
	w.pause(length)
	g.Process.Signal(syscall.SIGCONT)
}

// fillDisk makes the store's writes fail, through a limit on the size of files.
func fillDisk(w *world, g *bottest.Gateway) {
	w.tally.add("fault: full disk", 1)
	length := w.between(500*time.Millisecond, 1500*time.Millisecond)
	if w.db != nil {
		w.db.FillDisk()
		w.pause(length)
		w.db.Crash()
		w.db.Start()
		return
	}
	limit := func(bytes uint64) {
		if err := unix.Prlimit(g.Process.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil); err != nil {
			w.t.Fatal(err)
		}
	}
	// A limit inside the log tears the write that reaches it.
	limit(w.rand.Uint64N(1 << 20))
	w.pause(length)
	limit(unix.RLIM_INFINITY)
}

func restartDatabase(w *world, _ *bottest.Gateway) {
	if w.rand.IntN(2) == 0 {
		w.tally.add("fault: database crashed", 1)
		w.db.Crash()
	} else {
		w.tally.add("fault: database shut down", 1)
		w.db.Stop()
	}
	// Some outages outlast the leases.
	w.pause(w.between(0, 7*time.Second))
	w.db.Start()
}

// upset makes a request's platform misbehave now and then.
func (r *request) upset() {
	name, f := "", adaptertest.Fault{Times: 1 + r.rand.IntN(3), Wait: time.Second}
	switch r.rand.IntN(100) {
	case 0:
		name, f.Kind = "429s", adaptertest.RateLimited
	case 1:
		name, f.Kind = "500s", adaptertest.ServerError
	case 2:
		name, f.Kind = "calls dropped", adaptertest.Dropped
	case 3:
		r.tally.add("platform: sockets dropped", 1)
		r.account.Disconnect()
		return
	default:
		return
	}
	r.tally.add("platform: "+name, f.Times)
	r.account.Fail(f)
}

// await polls until holds is true, and reports whether that was in time.
func (w *world) await(what string, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	for !holds() {
		w.pause(100 * time.Millisecond)
		if ctx.Err() != nil {
			w.t.Errorf("gave up waiting for %s", what)
			return false
		}
	}
	return true
}
