//go:build realservice

package e2e

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"approvalbot/core/approval"
	"approvalbot/internal/bottest"
)

// consoleProxy ends TLS and passes each call to the gateway that pick returns. It gives the console's address.
func consoleProxy(t *testing.T, pick func(*http.Request) *bottest.Gateway) string {
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			target, _ := url.Parse(pick(r.In).URL) // the gateway printed it
			r.SetURL(target)
			r.SetXForwarded()
			r.Out.Host = r.In.Host
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0) // the browser first refuses the certificate on each connection
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func openConsoleOverTLS(t *testing.T, g *bottest.Gateway, address string) *consoleTab {
	t.Helper()
	tab := newConsoleTab(t, consolePhone)
	if _, err := chromedp.Call(tab.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}); err != nil {
		t.Fatal(err)
	}
	tab.do(chromedp.Navigate(strings.Replace(consoleLink(g, bottest.AdminToken), g.URL, address, 1)))
	tab.see("#link", "Live")
	return tab
}

func TestConsoleBehindHTTPSRacesAChat(t *testing.T) {
	g, tg := bottest.StartTelegram(t, "")
	// The console's answer is held on its way until the chat's has been stored.
	sent, release := make(chan struct{}), make(chan struct{})
	address := consoleProxy(t, func(r *http.Request) *bottest.Gateway {
		if strings.HasSuffix(r.URL.Path, "/decision") {
			close(sent)
			<-release
		}
		return g
	})
	tab := openConsoleOverTLS(t, g, address)
	jar, err := chromedp.Call(tab.ctx, network.GetCookies, network.GetCookiesParams{URLs: []string{address + "/console/session"}})
	if err != nil || len(jar.Cookies) != 1 || !jar.Cookies[0].Secure || !jar.Cookies[0].HTTPOnly {
		t.Errorf("the cookies are %+v, %v", jar.Cookies, err)
	}

	run := g.Bot("run", "--", "touch", "x")
	card := promptFor(t, tg, "touch x")
	tab.press("button", "Allow once")
	<-sent
	tg.Press(tg.User(0), card, "Deny")
	run.Wait()
	close(release)
	tab.see(".note", "Already decided. Denied by")
	run.Expect(77)
	if g.Exists("x") {
		t.Error("the later answer won")
	}
}

func TestConsoleWorksAcrossTwoReplicas(t *testing.T) {
	first, second, _ := startReplicas(t, "")
	replicas := []*bottest.Gateway{first, second}
	var calls atomic.Int64
	var onlySecond atomic.Bool
	tab := openConsoleOverTLS(t, first, consoleProxy(t, func(r *http.Request) *bottest.Gateway {
		switch {
		case onlySecond.Load():
			return second
		case strings.HasSuffix(r.URL.Path, "/events"):
			return first
		}
		return replicas[calls.Add(1)%2]
	}))
	answer := func(id approval.ID) {
		t.Helper()
		tab.press(consoleCard(id)+"button", "Allow once")
		tab.see(consoleCard(id)+".note", "Allowed once by console:admin")
		if status := consoleRecord(t, second, id).Status; status != approval.Allowed {
			t.Errorf("the request is %s", status)
		}
	}
	// The stream is on the first replica, which tells the second that somebody is there to ask.
	answer(consoleAsk(t, second, "make a"))
	waiting := consoleAsk(t, first, "make b")
	onlySecond.Store(true)
	first.Process.Kill()
	answer(waiting)
	tab.see("#link", "Live")
}
