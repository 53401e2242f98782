//go:build realservice

package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"approvalbot/core/approval"
	"approvalbot/internal/bottest"
)

// pressTwice clicks a button, and at once whichever button then has the second label.
func (tab *consoleTab) pressTwice(first, second string) {
	tab.t.Helper()
	tab.until(`!new MutationObserver((_, observer) => {
		const next = ` + consoleFind("button", second) + `;
		if (!next) return;
		observer.disconnect();
		next.dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true, detail: 1}));
	}).observe(document.querySelector('main'), {childList: true, subtree: true, attributes: true})`)
	tab.press("button", first)
	tab.see("#toast", "Not taken")
}

func TestConsoleTextMeantForAFieldDecidesNothing(t *testing.T) {
	g := bottest.Start(t, "")
	tab := openConsole(t, consoleDesktop, consoleLink(g, bottest.AdminToken))
	// As shortcuts, these letters would go to the card above and allow it, once and then for good.
	const text = "ka kw\r 2 1jaw\r"
	victim := consoleAsk(t, g, "rm -r victim", approval.Decisions...)
	ask := func() (approval.ID, string) {
		id := consoleAsk(t, g, "make deploy", approval.Decisions...)
		tab.see(consoleCard(id), "make deploy")
		tab.until("!document.querySelector('.settling')")
		return id, consoleCard(id)
	}
	typeOn := func(when string) {
		t.Helper()
		tab.until("!document.querySelector('.settling')")
		tab.do(chromedp.KeyEvent(text))
		if tab.count(consoleCard(victim)+":is(button:disabled, .panel)") > 0 || consoleRecord(t, g, victim).Status != approval.Pending {
			t.Fatalf("typing %s reached another request", when)
		}
	}

	id, card := ask()
	tab.press(card+"button", "Deny with reason")
	tab.do(chromedp.KeyEvent("as"))
	g.Operator("deny", string(id)).Expect(0)
	tab.see(card+".note", "Denied by cli")
	typeOn("after a colleague's answer")
	if got := consoleEval[string](tab, "document.activeElement.value"); !strings.HasPrefix(got, "aska kw") {
		t.Errorf("the field holds %q", got)
	}
	tab.look("typing")

	id, card = ask()
	tab.do(chromedp.KeyEvent("\x1b"))
	tab.press(card+"h2", "")
	g.Operator("deny", string(id)).Expect(0)
	tab.see(card+".note", "Denied by cli")
	tab.do(chromedp.KeyEvent("r"))
	typeOn("into a field that never opened")
	tab.see("#toast", "Press Esc")

	id, card = ask()
	tab.press(card+"button", "Deny with reason")
	tab.until("document.activeElement.value = 'x'.repeat(1001)")
	tab.do(chromedp.KeyEvent("\r"))
	tab.see(card+".note", "shorten it")
	typeOn("after a refused reason")

	reason := strings.Repeat("é", 1000)
	tab.until("document.activeElement.value = '" + reason + "'")
	tab.press(card+".actions .deny", "Deny")
	tab.see(card+".note", "Denied by console")
	if got := consoleRecord(t, g, id).Reason; got != reason {
		t.Errorf("the plain Deny gave the reason %q", got)
	}

	tab.press(consoleCard(victim)+"button", "Allow always…")
	tab.see(consoleCard(victim)+".panel", "")
	tab.do(chromedp.KeyEvent("\x1b"))
	tab.until("!" + consoleFind(consoleCard(victim)+".panel", ""))
}

func TestConsoleTakesNoPressOnANewControlAndSubmitsOnce(t *testing.T) {
	g := bottest.Start(t, "")
	tab := openConsole(t, consoleDesktop, consoleLink(g, bottest.AdminToken))
	tab.press("nav a", "Status")
	tab.pressTwice("Freeze", "Lift the freeze")
	g.Bot("run", "--", "touch", "x").Expect(77)
	tab.press("button", "Lift the freeze")
	tab.until("document.querySelector('#frozen').hidden")

	tab.openRules()
	tab.typeInto("[name=pattern]", "touch")
	tab.until(`document.querySelector('[name=life]').value = '1h'`)
	tab.until(`(form => (form.requestSubmit(), form.requestSubmit(), true))(document.querySelector('[name=pattern]').form)`)
	tab.see(".row", "touch")
	tab.until("window.confirm = () => true")
	tab.press("button", "Remove")
	tab.see(".empty", "No stored entries")
	if grants, err := g.Admin.Grants(t.Context()); err != nil || len(grants) > 0 {
		t.Errorf("left: %+v, %v", grants, err)
	}
}

func TestConsoleSaysWhoIsSignedInAndWhenALinkFailed(t *testing.T) {
	g := bottest.Start(t, `people: {first: ["telegram:1"], second: ["telegram:2"]}`)
	link := func(person string) string { return consoleLink(g, g.Token("--scope", "approve", "--person", person)) }
	used := link("second")
	tab := openConsole(t, consolePhone, used)
	tab.see("#me", "second")
	tab.do(chromedp.Navigate(link("first") + "%20Open%20that%20link"))
	tab.see("#me", "first")
	tab.do(chromedp.Navigate(used))
	tab.see("#notice", "did not sign you in. You are still first")
	tab.look("used-link")
	tab.press("button", "Sign out")
	tab.typeInto("[name=link]", link("second")+" Open that link in a browser.\r")
	tab.see("#me", "second")
}
