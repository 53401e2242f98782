//go:build linux

// Package soak runs real gateways through faults while requests and opposing
// answers flow, and then checks everything that anybody was told.
//
// It runs one bot serve on SQLite, or two on PostgreSQL, with seven accounts on fake Telegram,
// Discord, Slack and Teams servers, and keeps up to 200 requests open. Each gets three answers at
// once, by button and by API, or a withdrawal, and then two late ones. One in 16 comes from a real
// bot run, and one in 8 is a question. The rest come through the API, where a tenth race their own
// expiry and two processes race to redeem each allow. One more agent floods a chat until its cards
// fold, and is then denied all at once.
//
// Meanwhile gateways are killed, leaseholders are paused until their lease has moved, the database
// is stopped or crashed, the disk fills, and the config is reloaded, first broken and then changed.
// The platforms answer 429 and 500, drop calls and sockets, and repeat events. Kills come faster than
// a lease runs out, so on PostgreSQL most find a replica with no account connected.
//
// Afterwards it checks that:
//
//   - what everybody was told about each request is linearizable;
//   - no acknowledged request is lost, each is stored and decided once, and the log's chain is whole;
//   - what was allowed ran exactly once, and nothing else ran;
//   - the flood never had more than ten cards open, and none of its requests was left waiting;
//   - every card that the store knows shows the outcome, and any other was sent just before a kill
//     and is closed by one press.
//
// TestSoakNoticesEachBrokenPromise shows that these checks can fail.
package soak

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"approvalbot/internal/bottest"
)

var (
	requestsFlag = flag.Int("requests", 160, "how many requests to make")
	killsFlag    = flag.Int("kills", 3, "how many times to kill -9 a gateway; a reload comes a fifth as often, and each other fault a tenth")
	floodFlag    = flag.Int("flood", 100, "how many more requests one agent makes in one chat; 0, or over ten")
	seedFlag     = flag.Uint64("seed", 1, "fixes what each request does and the order of the faults, though not their timing")
	storeFlag    = flag.String("store", "", "sqlite or postgres; by default both, the latter with -tags realservice")
)

func TestMain(m *testing.M) { bottest.Main(m) }

// stores starts the database of each kind of store. SQLite needs none.
var stores = map[string]func(*testing.T) database{"sqlite": func(*testing.T) database { return nil }}

func TestSoak(t *testing.T) {
	t.Parallel()
	if *storeFlag != "" && stores[*storeFlag] == nil {
		t.Fatalf("-store must be one of %v; postgres needs -tags realservice", slices.Sorted(maps.Keys(stores)))
	}
	for name, start := range stores {
		if *storeFlag != "" && *storeFlag != name {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, start(t), *seedFlag)
			violations := w.soak(*requestsFlag, *floodFlag, w.schedule(*killsFlag))
			t.Logf("seed %d, %s:\n%s", w.seed, time.Since(w.began).Round(time.Second), &w.tally)
			for _, v := range violations[:min(len(violations), 20)] {
				t.Errorf("%s: %s: %s", v.tag, v.rule, v.detail)
			}
			if len(violations) > 0 {
				t.Errorf("%d violations in all", len(violations))
			}
		})
	}
}

// inFlight is how many requests are open at a time.
const inFlight = 200

// soak spreads the faults evenly over the requests, and returns what went wrong.
func (w *world) soak(requests, floodSize int, faults []mishap) []violation {
	slots := make(chan struct{}, inFlight)
	var open sync.WaitGroup
	w.t.Cleanup(open.Wait)
	flood := w.newFlood(requests, floodSize)
	if floodSize > 0 {
		open.Go(flood.live)
	}
	var all []*request
	for wave := range len(faults) + 1 {
		for len(all) < requests*(wave+1)/(len(faults)+1) {
			r := w.newRequest(len(all))
			all = append(all, r)
			slots <- struct{}{}
			open.Go(func() {
				defer func() { <-slots }()
				r.live()
			})
		}
		if wave < len(faults) {
			w.inflict(faults[wave])
		}
	}
	open.Wait()
	return w.check(append(all, flood.requests...), flood)
}

// tally counts what happened, to show what a run covered.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[what] += n
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var out strings.Builder
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&out, "%8d  %s\n", t.counts[what], what)
	}
	return out.String()
}
