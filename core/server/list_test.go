package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

func unrouted(d *core.Direct) { d.Unrouted, d.NoChats = true, true }

// pages returns the commands on each page that q selects.
func (w *world) pages(q wire.Query) (pages [][]string) {
	w.t.Helper()
	for {
		page, err := w.Router.List(w.t.Context(), admin, q)
		w.must(err)
		var commands []string
		for _, r := range page.Items {
			commands = append(commands, r.Command)
		}
		pages, q.Cursor = append(pages, commands), page.NextCursor
		if q.Cursor == "" {
			return pages
		}
	}
}

func TestASearchFindsTextAsItWasTyped(t *testing.T) {
	inWorld(t, "", func(t *testing.T, w *world) {
		commands := []string{`make && make install`, `echo "hi" > out`, `rm Überblick`, `printf '100%\n'`}
		for _, command := range commands {
			w.ask(command, unrouted)
		}
		for i := range store.Handful + 1 {
			w.ask(fmt.Sprint("make ", i), unrouted)
		}
		for search, want := range map[string][]string{
			"MAKE && ": commands[:1], `"hi" >`: commands[1:2], "überblick": commands[2:3], `%\n`: commands[3:],
			"status": nil, "allow-once": nil, "m_ke": nil,
		} {
			if got := slices.Concat(w.pages(wire.Query{Search: search})...); !slices.Equal(got, want) {
				t.Errorf("%q finds %q, want %q", search, got, want)
			}
		}
	})
}

func TestAPageOfLargeRequestsEndsEarlyAndLosesNone(t *testing.T) {
	inWorld(t, "", func(t *testing.T, w *world) {
		const count = 10
		for i := range count {
			w.ask(fmt.Sprint("job ", i), unrouted, func(d *core.Direct) { d.Detail = strings.Repeat("x", 1<<20) })
		}
		if pages := w.pages(wire.Query{}); len(pages) != 2 || len(slices.Compact(slices.Concat(pages...))) != count {
			t.Errorf("the pages are %q", pages)
		}
	})
}

func TestPendingInAChatLooksPastOtherPeoplesRequests(t *testing.T) {
	inWorld(t, oneApprover+`limits: {maxPendingPerAgent: 2000}`, func(_ *testing.T, w *world) {
		w.ask("deploy")
		for range 1000 {
			w.ask("aimed", unrouted, func(d *core.Direct) { d.Devices = []approval.DeviceID{"phone"} })
		}
		w.say("strict", "ana", "", "/pending")
		w.last("ana", "1 waiting for you", "deploy")
	})
}
