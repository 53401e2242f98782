//go:build realservice

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// consoleTime runs a statement in the page, and reports how long it is until a condition holds and has been drawn.
func consoleTime(b *testing.B, tab *consoleTab, name, statement, condition string) {
	b.Helper()
	ms, err := chromedp.Run(tab.ctx, chromedp.Evaluate[float64](`(async () => {
		let began = performance.now();
		`+statement+`;
		do await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))); while (!(`+condition+`));
		await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
		return performance.now() - began;
	})()`, chromedp.EvalAwaitPromise))
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(ms, name+"-ms")
}

// BenchmarkConsole times the views in Chromium, and the lists behind them over HTTP. Run it with -benchtime 1x.
func BenchmarkConsole(b *testing.B) {
	for _, size := range []struct {
		name            string
		pending, grants int
		command         string
	}{
		{"100", 100, 100, ""},
		{"1000", 1000, 1000, ""},
		// Each new grant is tried on every waiting request, so filling both at this size would take minutes.
		{"10000-pending", 10_000, 1, ""},
		{"10000-grants", 100, 10_000, ""},
		{"25KiB", 0, 1, strings.Repeat("echo some words && ", 25<<10/19)},
		{"250KiB", 0, 1, strings.Repeat("echo some words && ", 250<<10/19)},
		{"tabs", 0, 1, strings.Repeat("\techo some\twords\n", 250<<10/17)},
	} {
		b.Run(size.name, func(b *testing.B) {
			g := bottest.New(b, noPendingLimit)
			fillForConsole(b, g, max(size.pending, 100), size.pending)
			g.Serve()
			g.Attach()
			if size.command != "" {
				inLanes(b, 2, 50, func(i int) error {
					_, err := raise(b, g, fmt.Sprint(size.command, "ls ", i))
					return err
				})
			}
			inLanes(b, 32, size.grants, func(i int) error {
				_, err := g.Admin.AddGrant(b.Context(), approval.Grant{Pattern: fmt.Sprint("/opt/tools/bin/program-", i), ArgPattern: "^(status|diff)( |$)"})
				return err
			})
			for name, path := range map[string]string{
				"page": "approvals?status=pending", "full-page": fmt.Sprint("approvals?status=pending&limit=", wire.MaxPage),
				"grants": "grants", "policy": "policy", "status": "status",
			} {
				var times []time.Duration
				for range 3 {
					times = append(times, timed(func() { curl(b, g, bottest.AdminToken, "GET /v1/"+path, "", 200) }))
				}
				reportMillis(b, "http-"+name, times...)
			}

			tab := newConsoleTab(b, consoleDesktop)
			tab.do(chromedp.Navigate(consoleLink(g, bottest.AdminToken)))
			consoleTime(b, tab, "open", "began = 0", "document.querySelectorAll('article').length === 25")
			tab.until("!document.querySelector('.settling')")
			consoleTime(b, tab, "answer", "document.querySelector('button.allow').click()", "document.querySelector('[data-status]')")
			consoleTime(b, tab, "history", "location.hash = 'history'", "document.querySelector('summary') && document.querySelector('rect')")
			consoleTime(b, tab, "rules", "location.hash = 'rules'", "document.querySelector('.row button') && document.querySelector('.agent')")
			consoleTime(b, tab, "search-rules", "const q = document.querySelector('[type=search]'); q.value = 'absent'; q.dispatchEvent(new Event('input', {bubbles: true}))",
				"!document.querySelector('.row button')")
			consoleTime(b, tab, "back", "location.hash = 'pending'", "document.querySelector('article')")
		})
	}
}
