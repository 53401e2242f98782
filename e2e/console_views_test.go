//go:build realservice

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

func (tab *consoleTab) choose(name, value string) {
	tab.t.Helper()
	tab.until(fmt.Sprintf(`(e => (e.value = %q, e.dispatchEvent(new Event('input', {bubbles: true}))))(document.querySelector('[name=%s]'))`, value, name))
}

// onScreen waits until an element is wholly within the screen, clear of the header and the tabs.
func (tab *consoleTab) onScreen(selector, text string) {
	tab.t.Helper()
	tab.until(`(e => e && (box => e.contains(document.elementFromPoint(box.x + box.width / 2, box.bottom - 2)))(e.getBoundingClientRect()))(` + consoleFind(selector, text) + `)`)
}

func TestConsoleHistoryIsLiveAndKeepsItsFilters(t *testing.T) {
	g := bottest.Start(t, `tools: {exec: {allowlist: [{pattern: "echo"}], denylist: [{pattern: "shred"}]}}`)
	tab := openConsole(t, consolePhone, consoleLink(g, bottest.AdminToken))
	desk := g.Attach()
	tab.press("nav a", "History")
	tab.see(".empty", "No past request")

	run := g.Bot("run", "--shell", "exit 3")
	g.Operator("approve", string(desk.Next().ID)).Expect(0)
	run.Expect(3)
	tab.see("summary", "Allowed once by cli:admin · exit 3")
	g.Operator("deny", string(consoleAsk(t, g, "make deploy")), "--reason", "wait until the release on Monday is out").Expect(0)
	tab.see("summary", "Denied by cli:admin: wait until")
	tab.see("time", fmt.Sprint(time.Now().Year()))
	tab.until("[...document.querySelectorAll('summary .hint')].every((e) => e.scrollWidth <= e.clientWidth)")
	tab.see("figcaption strong", "2")
	tab.look("history-live")

	tab.typeInto("[name=q]", "deploy ")
	tab.choose("days", "7")
	filtered := "document.querySelectorAll('summary').length === 1 && document.querySelector('[name=days]').value === '7'"
	tab.until(filtered)
	tab.do(chromedp.Reload())
	tab.until(filtered)
	tab.press("nav a", "Status")
	tab.see("dt", "Version")
	tab.until("!history.back()")
	tab.until(filtered)

	g.Process.Kill()
	tab.choose("q", "")
	tab.see(".problem", "did not answer")
	g.Serve()
	tab.until("document.querySelectorAll('summary').length === 2 && !document.querySelector('.problem').textContent")

	g.Bot("run", "--", "echo", "quietly").Expect(0)
	g.Bot("run", "--", "shred", "quietly").Expect(77)
	tab.choose("q", "quietly")
	tab.press("a", "settled unasked")
	tab.see(".row", "echo quietlyAllowed")
	tab.see(".row", "shred quietlyRefused")
	tab.look("unasked")
}

func TestConsoleCardsTellWhatIsTrueNow(t *testing.T) {
	g := bottest.Start(t, "")
	tab := openConsole(t, consolePhone, consoleLink(g, bottest.AdminToken))
	g.Write("job.sh", "#!/bin/sh\ntouch ran\n")
	run := g.Bot("run", "--", "./job.sh")
	tab.see("pre", "job.sh")
	g.Operator("freeze").Expect(0)
	tab.press("button", "Allow once")
	tab.onScreen(".note", "frozen")
	g.Operator("unfreeze").Expect(0)
	tab.until("!document.querySelector('.note').textContent")

	g.Write("job.sh", "#!/bin/sh\ntouch other\n")
	tab.press("button", "Allow once")
	run.Wait()
	tab.see("[data-status=warning] .note", "did not run")
	tab.look("did-not-run")
}

func TestConsoleShowsFirstWhatExpiresFirst(t *testing.T) {
	g := bottest.Start(t, "")
	tab := openConsole(t, consoleDesktop, consoleLink(g, bottest.AdminToken))
	var want []string
	for i := range 60 {
		minutes := 100 + i*37%60
		want = append(want, fmt.Sprint("sleep ", minutes))
		consolePost[approval.Record](t, g, "/v1/approvals", wire.Ask{
			Subject: approval.Subject{Kind: approval.Exec, Command: want[i]}, Options: wire.Options{TimeoutMs: int64(minutes) * 60_000},
		})
	}
	slices.Sort(want)
	first := fmt.Sprintf("[...document.querySelectorAll('article pre')].slice(0, 25).map((e) => e.textContent).join() === %q", strings.Join(want[:25], ","))
	tab.until(first)
	tab.do(chromedp.Reload())
	tab.until(first)
}

func TestConsoleFitsANarrowScreenWithLargeText(t *testing.T) {
	g := bottest.Start(t, `people: {"somebody-with-a-long-name": ["telegram:1"]}, tools: {exec: {allowlist: [{pattern: "echo"}]}},
		approvals: {rules: [{name: "production", match: {command: "^deploy"}, barRequester: true}]}`)
	tab := openConsole(t, consolePhone, consoleLink(g, g.Token("--person", "somebody-with-a-long-name")))
	g.Operator("deny", string(consoleAsk(t, g, "make clean"))).Expect(0)
	g.Bot("run", "--session", "s", "--shell", strings.Repeat("echo harmless words\n", 600)+"mkdir made\n"+strings.Repeat("echo more\n", 600))
	tab.onScreen("mark", "mkdir")
	tab.until("!document.body.innerText.includes('`')")
	tab.press("button", "Allow always…")
	tab.onScreen(".panel button", "Allow always")

	tab.screen = consoleScreen{"narrow", 320, 640, true}
	tab.do(chromedp.EmulateViewport(320, 640, chromedp.EmulateMobile, chromedp.EmulateTouch))
	for _, size := range []string{"100%", "200%"} {
		tab.until(fmt.Sprintf("document.documentElement.style.fontSize = %q", size))
		for _, view := range [][2]string{{"History", "make clean"}, {"Sessions", "main"}, {"Rules", "^deploy"}, {"Try", "Folder"}, {"Status", "Version"}, {"Pending", "mkdir"}} {
			tab.press("nav a", view[0])
			tab.see("main", view[1])
			tab.look(view[0] + strings.TrimSuffix(size, "%"))
		}
	}
}

func TestConsoleRefusesRulesAndFoldersThatCannotWork(t *testing.T) {
	g := bottest.Start(t, `tools: {plugin: {rules: [{tool: "refund", arguments: {amount: {maximum: 50}}, action: "allow"}]}}`)
	tab := openConsole(t, consolePhone, consoleLink(g, bottest.AdminToken))
	desk := g.Attach()
	for _, content := range []string{"true", ":"} {
		g.Write("job.sh", "#!/bin/sh\n"+content+"\n")
		run := g.Bot("run", "--", "./job.sh")
		g.Operator("approve", string(desk.Next().ID), "allow-always").Expect(0)
		run.Expect(0)
	}
	tab.openRules()
	tab.until("new Set([...document.querySelectorAll('.row .hint')].map((e) => /content \\w+/.exec(e.textContent)[0])).size === 2")
	tab.see("details", `refund  if {"amount":{"maximum":50}}`)
	tab.typeInto("[name=pattern]", "/usr/bin/git log\r")
	tab.onScreen(".problem", "argPattern")
	tab.choose("pattern", "git")
	tab.typeInto("[name=agentId]", "coder, ci\r")
	tab.onScreen(".problem", "coder, ci")

	tab.press("nav a", "Try")
	tab.choose("cwd", "/no/such/folder")
	tab.typeInto("textarea", "true\r")
	tab.onScreen(".problem", "is not a folder")
}

func TestConsoleListsSessionsAndAnswersQuestions(t *testing.T) {
	g := bottest.Start(t, `tools: {exec: {allowlist: [{pattern: "echo"}]}}`)
	tab := openConsole(t, consolePhone, consoleLink(g, bottest.AdminToken))
	requester := client.Local(g.StateDir, "")
	defer requester.Close()
	caller := wire.Caller{Agent: "claude", Session: "s1", Context: approval.Context{Title: "Add billing"}}
	options := []approval.Option{{Label: "SQLite", Description: "One file"}, {Label: "PostgreSQL"}, {Label: "<b>MySQL</b>"}}
	ask := func(inquiry approval.Inquiry, want string, answer func(card string)) {
		t.Helper()
		q, err := requester.Inquire(t.Context(), wire.Question{Caller: caller, Inquiry: inquiry})
		if err != nil {
			t.Fatal(err)
		}
		card := fmt.Sprintf("[data-question=%q] ", q.ID)
		answer(card)
		q, err = requester.AwaitReply(t.Context(), q)
		if err != nil || q.Answer() != want {
			t.Fatalf("got %+v, %v", q, err)
		}
		tab.see(card+".note", want)
	}
	ask(approval.Inquiry{Text: "Which database?", Options: options}, "PostgreSQL", func(card string) {
		tab.see("#count", "1")
		tab.look("question")
		tab.press(card+"button", "PostgreSQL")
	})
	ask(approval.Inquiry{Text: "Only these?", Options: options, ChoicesOnly: true}, "SQLite", func(card string) {
		tab.see(card+"button", "SQLite")
		if tab.count(card+"[name=text]") > 0 {
			t.Error("a question that takes no words has a field for them")
		}
		tab.press(card+"button", "SQLite")
	})
	ask(approval.Inquiry{Text: "Which to test?", Options: options, Multiple: true}, "SQLite, <b>MySQL</b>", func(card string) {
		tab.press(card+"[name='0']", "")
		tab.press(card+"[name='2']", "")
		tab.press(card+"button", "Send these")
	})

	g.Bot("run", "--agent", "claude", "--session", "s1", "--", "echo", "unasked").Expect(0)
	tab.press("nav a", "Sessions")
	tab.press("summary", "Add billing")
	tab.see(".row", "echo unasked")
	ask(approval.Inquiry{Kind: approval.KindTurn, Text: "Shall I open the PR?"}, "yes please", func(card string) {
		tab.typeInto(card+"[name=text]", "yes please\r")
	})
	tab.look("sessions")
	tab.press("button", "Refuse its next calls")
	tab.see(".pill", "stopped")
	g.Bot("run", "--agent", "claude", "--session", "s1", "--", "echo", "unasked").Expect(77)
}
