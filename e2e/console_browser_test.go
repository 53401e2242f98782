//go:build realservice

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
	"approvalbot/internal/realtest"
)

// consoleScreen is a device to emulate.
type consoleScreen struct {
	name          string
	width, height int64
	touch         bool
}

var (
	consolePhone   = consoleScreen{"phone", 390, 844, true}
	consoleDesktop = consoleScreen{"desktop", 1000, 720, false}
)

// consoleTab is the console in a headless Chromium of its own. An uncaught
// exception or a breach of the content policy fails the test.
type consoleTab struct {
	t      testing.TB
	ctx    context.Context
	screen consoleScreen
}

func newConsoleTab(t testing.TB, screen consoleScreen) *consoleTab {
	t.Helper()
	home := t.TempDir()
	// The browser's own socket needs a short path.
	short, err := os.MkdirTemp("", "chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(realtest.Program(t, "chromium")), chromedp.UserDataDir(filepath.Join(home, "profile")),
		chromedp.NoInheritEnv, chromedp.Env(append(realtest.Env(t, home), "TMPDIR="+short)...),
		chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, flag := range []string{"hide-scrollbars", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, _ = chromedp.NewContext(ctx)
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" {
				t.Errorf("the page reported: %s (%s:%d)", message.Text, message.URL, message.Line+1)
			}
		}
	}()
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // a clean exit leaves nothing writing to the profile
		stopBrowser()
		<-read
		_ = os.RemoveAll(short)
	})
	tab := &consoleTab{t, ctx, screen}
	if screen.touch {
		tab.do(chromedp.EmulateViewport(screen.width, screen.height, chromedp.EmulateMobile, chromedp.EmulateTouch))
	} else {
		tab.do(chromedp.EmulateViewport(screen.width, screen.height))
	}
	return tab
}

// consoleLink runs bot console with a token.
func consoleLink(g *bottest.Gateway, token string) string {
	return strings.TrimSpace(g.BotWith([]string{"APPROVALBOT_OPERATOR_TOKEN=" + token}, "console").Expect(0).Stdout)
}

func openConsole(t *testing.T, screen consoleScreen, link string) *consoleTab {
	t.Helper()
	tab := newConsoleTab(t, screen)
	tab.do(chromedp.Navigate(link))
	tab.see("#link", "Live")
	return tab
}

func (tab *consoleTab) do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, bottest.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		tab.t.Fatal(err)
	}
}

func consoleEval[T any](tab *consoleTab, expression string) T {
	tab.t.Helper()
	value, err := chromedp.Run(tab.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		tab.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// until waits for an expression to be true, across reloads.
func (tab *consoleTab) until(expression string) {
	tab.t.Helper()
	for deadline, tick := time.Now().Add(bottest.Patience), time.Tick(25*time.Millisecond); ; <-tick {
		holds, err := chromedp.Run(tab.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			tab.t.Fatalf("never true: %s (%v)\n%.3000s", expression, err, consoleEval[string](tab, "document.body.innerText"))
		}
	}
}

// consoleFind is an expression for the first visible element that matches a selector and holds text.
func consoleFind(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].find((e) => e.checkVisibility({visibilityProperty: true}) && e.textContent.includes(%q))`, selector, text)
}

func consoleCard(id approval.ID) string { return fmt.Sprintf("[data-id=%q] ", id) }

func (tab *consoleTab) see(selector, text string) {
	tab.t.Helper()
	tab.until(consoleFind(selector, text))
}

func (tab *consoleTab) count(selector string) int {
	tab.t.Helper()
	return consoleEval[int](tab, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

// press waits until an element is on show and has held still, and then taps or clicks its middle.
func (tab *consoleTab) press(selector, text string) {
	tab.t.Helper()
	element := consoleFind(selector, text)
	tab.until("(" + element + ")?.matches(':not(:disabled, .settling, .settling *)')")
	at := consoleEval[[2]float64](tab, `{ const e = `+element+`; e.scrollIntoView({block: 'nearest'});
		const box = e.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }`)
	if tab.screen.touch {
		tab.do(chromedp.TapXY(at[0], at[1]))
	} else {
		tab.do(chromedp.MouseClickXY(at[0], at[1]))
	}
}

func (tab *consoleTab) typeInto(selector, text string) {
	tab.t.Helper()
	tab.press(selector, "")
	tab.until(fmt.Sprintf("document.activeElement.matches(%q)", selector))
	tab.do(chromedp.KeyEvent(text))
}

// look checks that the page fits the screen. It saves light and dark screenshots if APPROVALBOT_SCREENSHOTS names a folder.
func (tab *consoleTab) look(name string) {
	tab.t.Helper()
	if width := consoleEval[int64](tab, "document.documentElement.scrollWidth"); width > tab.screen.width {
		tab.t.Errorf("%s is %d pixels wide on a %s", name, width, tab.screen.name)
	}
	dir := os.Getenv("APPROVALBOT_SCREENSHOTS")
	if dir == "" {
		return
	}
	tab.until("!document.querySelector('.settling')")
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		var png []byte
		if err == nil {
			png, err = chromedp.Run(tab.ctx, chromedp.CaptureScreenshot())
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%s-%s.png", name, tab.screen.name, scheme)), png, 0o600)
		}
		if err != nil {
			tab.t.Fatal(err)
		}
	}
}

// consolePost calls the API as an admin.
func consolePost[T any](t *testing.T, g *bottest.Gateway, path string, body any) (answer T) {
	t.Helper()
	data, err := json.Marshal(body)
	if err != nil {
		t.Fatal(err)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+path, bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+bottest.AdminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("POST %s: %s %v", path, response.Status, err)
	}
	return answer
}

func consoleAsk(t *testing.T, g *bottest.Gateway, command string, offered ...approval.Decision) approval.ID {
	t.Helper()
	ask := wire.Ask{Subject: approval.Subject{Kind: approval.Exec, Command: command, Cwd: "/srv/shop"}, Options: wire.Options{AllowedDecisions: offered}}
	return consolePost[approval.Record](t, g, "/v1/approvals", ask).ID
}

func consoleRecord(t *testing.T, g *bottest.Gateway, id approval.ID) *approval.Record {
	t.Helper()
	record, err := g.Admin.Get(t.Context(), id, 0)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

// openRules returns once the view has loaded, and so holds still.
func (tab *consoleTab) openRules() {
	tab.t.Helper()
	tab.press("nav a", "Rules")
	tab.see("summary", "security")
	tab.see(".empty", "No stored entries")
}
