//go:build realservice

package e2e

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/store"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
	"approvalbot/internal/bulk"
)

// These tests run one at a time, since each has a browser.

func onEachConsoleScreen(t *testing.T, test func(*testing.T, consoleScreen)) {
	for _, screen := range []consoleScreen{consolePhone, consoleDesktop} {
		t.Run(screen.name, func(t *testing.T) { test(t, screen) })
	}
}

func fillForConsole(t testing.TB, g *bottest.Gateway, ended, pending int) {
	t.Helper()
	s, err := store.OpenSQLite(t.Context(), g.StateDir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if err := bulk.Fill(t.Context(), s, ended, pending); err != nil {
		t.Fatal(err)
	}
}

func TestConsoleSignsInApprovesAndSignsOut(t *testing.T) {
	onEachConsoleScreen(t, func(t *testing.T, screen consoleScreen) {
		g := bottest.Start(t, `tools: {exec: {allowlist: [{pattern: "echo"}]}}`)
		link := consoleLink(g, bottest.AdminToken)
		tab := openConsole(t, screen, link)
		tab.see(".empty", "Nothing is waiting")
		if left := consoleEval[string](tab, "location.hash + document.cookie"); left != "" {
			t.Errorf("a script can read %q", left)
		}
		if result, err := chromedp.Call(tab.ctx, page.GetInstallabilityErrors, cdp.Empty{}); err != nil || len(result.InstallabilityErrors) > 0 {
			t.Errorf("the page cannot be installed: %v %+v", err, result.InstallabilityErrors)
		}

		run := g.Bot("run", "--shell", "echo 'é日本🙂' && touch x")
		tab.see("#count", "1")
		if marked := consoleEval[string](tab, "document.querySelector('mark').textContent"); !strings.HasPrefix(marked, "touch") {
			t.Errorf("%q is highlighted", marked)
		}
		tab.press("button", "Allow once")
		run.Expect(0)
		if !g.Exists("x") {
			t.Error("the command did not run")
		}
		tab.see(".note", "Allowed once by console:admin")

		raced := consoleAsk(t, g, "make deploy")
		tab.see(consoleCard(raced)+"button", "Allow once")
		g.Operator("deny", string(raced), "--reason", "not today").Expect(0)
		tab.see(consoleCard(raced)+".note", "Denied by cli:admin: not today")
		if n := tab.count(consoleCard(raced) + "button:enabled"); n > 0 {
			t.Errorf("%d buttons still work", n)
		}
		tab.look("ended")

		tab.press("nav a", "Status")
		tab.see("dt", "Version")
		tab.press("button", "Sign out")
		tab.see("h1", "Sign in")
		tab.typeInto("[name=link]", link+"\r")
		tab.see(".problem", "has been used")
		tab.look("signin")
		tab.do(chromedp.Navigate(g.URL+"/healthz"), chromedp.Navigate(g.URL))
		tab.typeInto("[name=link]", consoleLink(g, g.Token("--scope", "approve", "--name", "phone"))+"\r")
		tab.see("#link", "Live")
		if n := tab.count(`nav a[href="#check"]`); n > 0 {
			t.Error("an approver is offered the box for trying commands")
		}
		g.Bot("token", "revoke", "phone").Expect(0)
		tab.see("h1", "Sign in")
	})
}

func TestConsoleShowsMarkupAndHiddenCharactersAsText(t *testing.T) {
	g := bottest.Start(t, "")
	tab := openConsole(t, consolePhone, consoleLink(g, bottest.AdminToken))
	const markup = `<img src=x onerror="document.title='x'"><script>document.title='x'</script>&amp;`
	id := consoleAsk(t, g, "echo "+markup+" \u202egnp\u200b\x1b[2J\u00a0\r\t\U000e0041 ❤️ "+strings.Repeat("w", 200), approval.AllowOnce, approval.Deny)
	tab.see(consoleCard(id)+"pre", markup+` \u{202E}gnp\u{200B}\x1B[2J\u{00A0}\r\t\u{E0041} ❤️ www`)
	if labels := consoleEval[string](tab, "document.querySelector('.actions').textContent"); strings.Contains(labels, "always") {
		t.Errorf("the buttons are %q", labels)
	}
	tab.look("markup")
	id = consolePost[approval.Record](t, g, "/v1/approvals", approval.Subject{Kind: approval.Plugin, Title: "a\nb " + markup, Description: markup, Detail: "--- a\n+++ b\n+" + markup}).ID
	tab.see(consoleCard(id)+"ins", markup)
	tab.see(consoleCard(id)+"h3", `a\nb <img`)
	tab.press(consoleCard(id)+"button", "Deny with reason")
	tab.typeInto("[name=reason]", markup+"\r")
	tab.see(consoleCard(id)+".note", markup)
	tab.press("nav a", "History")
	tab.press("summary", markup)
	tab.see("details h3", markup)
	if n := tab.count("main img, main script"); n > 0 || strings.Contains(consoleEval[string](tab, "document.title"), "x") {
		t.Errorf("%d elements came from a request", n)
	}
}

func TestConsoleShowsALongRequestWhole(t *testing.T) {
	g := bottest.Start(t, "")
	tab := openConsole(t, consolePhone, consoleLink(g, bottest.AdminToken))
	diff := "@@ -1 +1 @@\n" + strings.Repeat("-\told\n+\tnew\n same\n", 3000) + "+" + strings.Repeat("word ", 2000) + strings.Repeat("😀", 5000) + "\n+the \u202eend"
	consolePost[approval.Record](t, g, "/v1/approvals", approval.Subject{Kind: approval.Plugin, Title: "Edit", Detail: diff})
	tab.see("del .escape", `\t`)
	if n := tab.count(".escape"); n > 3000 {
		t.Errorf("%d escapes were drawn, most of them out of sight", n)
	}
	tab.look("long")
	tab.until("document.querySelector('pre').scrollTop = 1e9, " + consoleFind("ins .escape", `\u{202E}`))
	tab.look("long-end")
	if got, want := consoleEval[string](tab, "document.querySelector('pre').textContent"), mask.Visible(diff); got != want {
		t.Errorf("%d bytes are shown, want %d", len(got), len(want))
	}
}

func TestConsoleNeverAssumesThatItsAnswerWon(t *testing.T) {
	g := bottest.Start(t, "")
	target, err := url.Parse(g.URL)
	if err != nil {
		t.Fatal(err)
	}
	// The proxy serves the console under a path, and runs each answer through the test's current step.
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	var step atomic.Pointer[http.HandlerFunc]
	var cut atomic.Bool
	proxy := httptest.NewServer(http.StripPrefix("/bot", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/decision"):
			(*step.Load())(w, r)
		case cut.Load() || (step.Load() != nil && strings.HasSuffix(r.URL.Path, "/events")):
			w.WriteHeader(http.StatusBadGateway)
		default:
			forward.ServeHTTP(w, r)
		}
	})))
	t.Cleanup(proxy.Close)
	tab := openConsole(t, consolePhone, strings.Replace(consoleLink(g, bottest.AdminToken), g.URL, proxy.URL+"/bot", 1))
	stored, dropped, beaten, unseen := consoleAsk(t, g, "make a"), consoleAsk(t, g, "make b"), consoleAsk(t, g, "make c"), consoleAsk(t, g, "make d")
	tab.see(consoleCard(unseen), "make d")

	// With the stream down, only the page's own calls can tell it anything.
	answerWith := func(f http.HandlerFunc) { step.Store(&f) }
	answerWith(func(w http.ResponseWriter, r *http.Request) {
		forward.ServeHTTP(httptest.NewRecorder(), r)
		cut.Store(true)
		w.WriteHeader(http.StatusBadGateway)
	})
	proxy.CloseClientConnections()
	tab.see("#link", "Reconnecting")
	tab.press(consoleCard(stored)+"button", "Allow once")
	tab.see(consoleCard(stored)+".note", "Checking what happened")
	if n := tab.count(consoleCard(stored) + "button:enabled"); n > 0 {
		t.Errorf("%d buttons work while the outcome is unknown", n)
	}
	tab.look("lost")
	cut.Store(false)
	tab.see(consoleCard(stored)+".note", "Allowed once by console:admin")

	answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	tab.press(consoleCard(dropped)+"button", "Allow once")
	tab.see(consoleCard(dropped)+".note", "still pending")
	g.Operator("deny", string(dropped)).Expect(0)
	tab.press(consoleCard(dropped)+"button", "Allow once")
	tab.see(consoleCard(dropped)+".note", "Denied by cli:admin")

	answerWith(forward.ServeHTTP)
	g.Operator("deny", string(beaten)).Expect(0)
	tab.press(consoleCard(beaten)+"button", "Allow once")
	tab.see(consoleCard(beaten)+".note", "Already decided. Denied by cli:admin")

	g.Operator("deny", string(unseen)).Expect(0)
	step.Store(nil)
	tab.see(consoleCard(unseen)+".note", "Denied by cli:admin")
}

func TestConsoleLeftOpenAndIdleStillLetsThePhoneRing(t *testing.T) {
	g, tg := bottest.StartTelegram(t, "")
	tab := openConsole(t, consoleDesktop, consoleLink(g, bottest.AdminToken))
	run := g.Bot("run", "--", "touch", "x")
	card := promptFor(t, tg, "touch x")
	tab.see("pre", "touch x")
	tg.Press(tg.User(0), card, "Allow once")
	run.Expect(0)
	tab.see(".note", "telegram:"+string(tg.User(0)))
	tab.press("nav a", "Status")
	tab.see(".row", "telegramconnected")
	tab.look("status")
}

func TestConsoleKeysAndTapsStayWithTheirRequest(t *testing.T) {
	g := bottest.Start(t, "")
	tab := openConsole(t, consoleDesktop, consoleLink(g, bottest.AdminToken))
	first, second := consoleAsk(t, g, "make first"), consoleAsk(t, g, "make second")
	tab.see(consoleCard(second), "make second")
	tab.do(chromedp.KeyEvent("j"))
	top := "document.querySelector(`" + consoleCard(second) + "`).offsetTop"
	before := consoleEval[int](tab, top)
	third := consoleAsk(t, g, "make third")
	g.Operator("deny", string(first)).Expect(0)
	tab.see(consoleCard(first)+".note", "Denied")
	if after := consoleEval[int](tab, top); after != before {
		t.Errorf("a card moved from %d to %d", before, after)
	}
	tab.until("!document.querySelector('.settling')")
	tab.do(chromedp.KeyEvent("a")) // meant for the first

	// This click comes just as the second card takes the place of the first.
	tab.until(`!new MutationObserver((_, observer) => {
		observer.disconnect();
		document.querySelector('button.allow').click();
		window.clicked = !document.querySelector('fieldset').disabled ? 'ignored' : 'taken';
	}).observe(document.querySelector('.cards'), {childList: true})`)
	tab.until("window.clicked && !document.querySelector('.settling')")
	tab.do(chromedp.KeyEvent("a")) // the focus went with the first
	if clicked, status := consoleEval[string](tab, "window.clicked"), consoleRecord(t, g, second).Status; clicked != "ignored" || status != approval.Pending {
		t.Fatalf("the click was %s, and the second request is %s", clicked, status)
	}

	tab.do(chromedp.KeyEvent("\x1bjjd"))
	tab.see(consoleCard(third)+".note", "Denied by console")
	tab.do(chromedp.KeyEvent("ka"))
	tab.see(consoleCard(second)+".note", "Allowed once by console")
}

func TestConsoleCountsVotesAndSurvivesARestart(t *testing.T) {
	g := bottest.Start(t, `people: {first: ["telegram:1"], second: ["telegram:2"]}, approvals: {rules: [{name: "deploys", match: {command: "deploy"}, quorum: 2}]}`)
	tab := openConsole(t, consolePhone, consoleLink(g, g.Token("--scope", "approve", "--person", "first")))
	id := consoleAsk(t, g, "make deploy")
	tab.see(".votes", "0 of 2 approvals")
	tab.press("button", "Allow once")
	tab.see(".votes", "1 of 2 approvals: first")
	tab.see(".note", "Your approval is counted")
	tab.look("quorum")
	g.Process.Kill()
	tab.see("#link", "Reconnecting")
	g.Serve()
	g.BotWith([]string{"APPROVALBOT_OPERATOR_TOKEN=" + g.Token("--scope", "approve", "--person", "second")}, "approve", string(id)).Expect(0)
	tab.see(".note", "), second (cli:")
}

func TestConsoleShowsWhomARequestAwaitsAsItsTermsChange(t *testing.T) {
	g := bottest.Start(t, `people: {ann: [], bea: [], cy: []}, approvals: {rules: [
		{name: "deploys", match: {command: "deploy"}, approvers: ["ann", "bea"]}, {name: "builds", match: {command: "make"}, approvers: ["cy"]}]}`)
	tab := openConsole(t, consolePhone, consoleLink(g, g.Token("--scope", "approve", "--person", "cy")))
	ask := wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Command: "make deploy", Context: approval.Context{MayLeaveSandbox: true}}}
	id := consolePost[approval.Record](t, g, "/v1/approvals", ask).ID
	tab.see(".caution", "also lets it out of the agent’s own sandbox")
	tab.see(".votes", "waiting for 1 of ann, bea and 1 of cy")
	g.BotWith([]string{"APPROVALBOT_OPERATOR_TOKEN=" + g.Token("--scope", "approve", "--person", "ann")}, "approve", string(id)).Wait()
	tab.see(".votes", "1 of 2 approvals: ann")
	g.Bot("people", "remove", "ann").Expect(0)
	tab.see(".votes", "waiting for 1 of bea and 1 of cy")
}

func TestConsoleGrantsRulesHistoryAndFreeze(t *testing.T) {
	onEachConsoleScreen(t, func(t *testing.T, screen consoleScreen) {
		g := bottest.New(t, `tools: {exec: {allowlist: [{pattern: "git", argPattern: "^diff"}]}}`)
		fillForConsole(t, g, 1200, 0)
		g.Serve()
		tab := openConsole(t, screen, consoleLink(g, bottest.AdminToken))
		command := exchange.Command{Text: "git diff --quiet && git push origin main", Cwd: "/srv", Launcher: exchange.ByAgent}
		id := consolePost[wire.Ruling](t, g, "/v1/exec", wire.Exec{
			Caller:  wire.Caller{Agent: "claude", Host: "laptop", Session: "release"},
			Command: command, Facts: host.Survey(command, host.New(func(name string) string { return map[string]string{"PATH": "/usr/bin:/bin"}[name] })),
		}).Approval.ID
		consolePost[approval.Record](t, g, "/v1/approvals", approval.Subject{
			Kind: approval.Plugin, Agent: "codex", Host: "build-1", Project: "/srv/shop", Title: "Edit deploy/production.yaml", Severity: approval.Critical,
			Detail: "@@ -8,2 +8,2 @@\n-  replicas: 3\n+  replicas: 12",
		})
		tab.see("del", "replicas: 3")
		tab.look("pending")
		tab.press(consoleCard(id)+"button", "Allow always…")
		tab.press("[value=program]", "")
		tab.press("[name=session]", "")
		tab.until("document.querySelector('[name=life]').value = '8h'")
		tab.look("always")
		tab.press(".panel button", "Allow always")
		tab.see(".note", "Allowed for 8h in this session")
		if got, want := *consoleRecord(t, g, id).Granted, (approval.GrantTerms{Scope: approval.Program, For: approval.Duration(8 * time.Hour), Session: true}); got != want {
			t.Errorf("granted %+v", got)
		}

		tab.openRules()
		tab.see(".row", "session release")
		tab.see("summary", "security allowlist")
		tab.see("details pre", "git  with arguments ^diff")
		tab.typeInto("[name=pattern]", "touch\r")
		tab.see(".row", "touch")
		tab.look("rules")
		g.Bot("run", "--", "touch", "x").Expect(0)
		tab.until("window.confirm = () => true")
		tab.press("button", "Revoke")
		tab.see(".empty", "Nothing has been allowed always")

		tab.press("nav a", "Try")
		tab.typeInto("textarea", "touch x; rm x\r")
		tab.see(".pill", "Would ask")
		tab.see("mark", "rm")
		tab.look("try")

		tab.press("nav a", "History")
		tab.see("summary", "git push origin main")
		tab.see("rect.denied", "")
		tab.look("history")
		tab.press("button", "Show earlier")
		tab.until("document.querySelectorAll('summary').length === 100")
		tab.typeInto("[name=q]", bulk.RareWord)
		tab.until("document.querySelectorAll('summary').length === 1")
		tab.press("summary", bulk.RareWord)
		tab.see("dt", "Ended")
		tab.look("found")

		tab.press("nav a", "Status")
		tab.see("dt", "Version")
		tab.typeInto("[name=reason]", "incident\r")
		tab.see("#frozen", "incident")
		tab.look("frozen")
		g.Bot("run", "--", "touch", "y").Expect(77)
		tab.press("button", "Lift the freeze")
		tab.until("document.querySelector('#frozen').hidden")
	})
}

func TestConsoleStaysUsableWithTenThousandPending(t *testing.T) {
	g := bottest.New(t, "")
	fillForConsole(t, g, 0, 10_000)
	g.Serve()
	tab := openConsole(t, consolePhone, consoleLink(g, bottest.AdminToken))
	tab.see("#count", "10,000")
	tab.look("many")
	if n := tab.count("article"); n != 25 {
		t.Errorf("%d cards are drawn", n)
	}
	tab.press("button", "Show more")
	tab.until("document.querySelectorAll('article').length === 50")
	tab.typeInto("[type=search]", bulk.RareWord)
	tab.until("document.querySelectorAll('article').length === 1")
	tab.press("button", "Allow once")
	tab.see("#count", "9,999")
}
