package console

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/server/api"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

const home = "http://127.0.0.1:18790"

// site is a console on a real store, called without a network.
type site struct {
	t      *testing.T
	router *core.Router
	store  *store.Store
	mux    *http.ServeMux
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openSite(t *testing.T, dir, configText string) *site {
	log, path := slog.New(slog.DiscardHandler), filepath.Join(dir, "config.json5")
	must(t, os.WriteFile(path, []byte("{"+configText+"}"), 0o600))
	cfg, err := config.Load(path, config.Env{Log: log})
	must(t, err)
	db, err := store.OpenSQLite(t.Context(), dir, log)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	router := core.New(core.Options{Store: db, Log: log, StateDir: dir, Accounts: func() []wire.AccountHealth { return nil }})
	db.Subscribe(router.Committed)
	must(t, router.Configure(t.Context(), cfg))
	guard, err := api.NewGuard(router)
	must(t, err)
	s := &site{t, router, db, http.NewServeMux()}
	New(router, db, guard, func() string { return "http://[::]:18790" }).Mount(s.mux)
	return s
}

func newSite(t *testing.T) *site { return openSite(t, t.TempDir(), "") }

type headers map[string]string

func (h headers) with(name, value string) headers {
	changed := headers{name: value}
	for name, value := range h {
		if _, set := changed[name]; !set {
			changed[name] = value
		}
	}
	return changed
}

func (s *site) do(call, body string, h headers) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(call, " ")
	r := httptest.NewRequestWithContext(s.t.Context(), method, home+path, strings.NewReader(body))
	for name, value := range h {
		r.Header.Set(name, value)
	}
	w := httptest.NewRecorder()
	s.mux.ServeHTTP(w, r)
	return w
}

func (s *site) expect(status int, call, body string, h headers) *httptest.ResponseRecorder {
	s.t.Helper()
	w := s.do(call, body, h)
	if w.Code != status {
		s.t.Fatalf("%s with %v: %d, want %d: %s", call, h, w.Code, status, w.Body)
	}
	return w
}

func (s *site) token(scope auth.Scope) headers {
	issued, err := core.Admin{Store: s.store}.CreateToken(s.t.Context(), auth.Token{Scope: scope, Name: string(scope)})
	must(s.t, err)
	return headers{"Authorization": "Bearer " + issued.Secret}
}

// link returns a link's address, and the body that redeems it.
func (s *site) link(token headers) (address, body string) {
	var link wire.ConsoleLink
	must(s.t, json.Unmarshal(s.expect(200, "POST /console/links", "", token).Body.Bytes(), &link))
	address, code, _ := strings.Cut(link.URL, "#code=")
	return address, `{"code":"` + code + `"}`
}

// enter returns what the page then sends with each call, and the cookie as it was set.
func (s *site) enter(body, origin string) (headers, *http.Cookie) {
	w := s.expect(200, "POST /console/session", body, headers{"Origin": origin})
	var answer struct{ Key string }
	must(s.t, json.Unmarshal(w.Body.Bytes(), &answer))
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	must(s.t, err)
	return headers{"Origin": origin, "Cookie": cookie.Name + "=" + cookie.Value, keyHeader: answer.Key}, cookie
}

func (s *site) session(scope auth.Scope) headers {
	_, body := s.link(s.token(scope))
	page, _ := s.enter(body, home)
	return page
}

func TestALinkWorksOnceHoweverManyRaceForIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	address, body := s.link(s.token(auth.Admin))
	if address != home+"/" {
		t.Errorf("the link leads to %s", address)
	}
	var entered atomic.Int32
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() {
			if s.do("POST /console/session", body, headers{"Origin": home}).Code == http.StatusOK {
				entered.Add(1)
			}
		})
	}
	racers.Wait()
	if entered.Load() != 1 {
		t.Errorf("%d browsers got in", entered.Load())
	}
}

func TestOnlyAnOperatorTokenGetsALink(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.expect(401, "POST /console/links", "", nil)
	s.expect(401, "POST /console/links", "", s.session(auth.Admin))
	s.expect(403, "POST /console/links", "", s.token(auth.Request))
}

func TestLinksAndSessionsAreStoredAsHashesAndOutlastARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := openSite(t, dir, "")
	token := s.token(auth.Admin)
	_, first := s.link(token)
	_, second := s.link(token)
	page, cookie := s.enter(first, home)
	must(t, s.store.Close())
	stored, err := os.ReadFile(filepath.Join(dir, store.SQLiteFile))
	must(t, err)
	for _, secret := range []string{cookie.Value, page[keyHeader], strings.Split(second, `"`)[3], strings.Fields(token["Authorization"])[1]} {
		if strings.Contains(string(stored), secret) {
			t.Errorf("the store holds %s", secret)
		}
	}
	s = openSite(t, dir, "")
	s.expect(200, "GET /console/session", "", page)
	s.enter(second, home)
}

func TestLinksAndSessionsExpire(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		token, page := s.token(auth.Admin), s.session(auth.Approve)
		_, body := s.link(token)
		time.Sleep(linkLife)
		s.expect(401, "POST /console/session", body, headers{"Origin": home})
		s.link(token)
		if left, err := links.All(t.Context(), s.store.Reader); err != nil || len(left) != 1 {
			t.Errorf("%d links are stored: %v", len(left), err)
		}

		stored, err := sessions.All(t.Context(), s.store.Reader)
		must(t, err)
		stored[0].Value.ExpiresAt = time.Now().Add(time.Minute)
		must(t, s.store.Write(t.Context(), func(tx *store.Tx) error { return sessions.Put(t.Context(), tx, stored[0].Name, stored[0].Value) }))
		s.expect(200, "GET /console/v1/events", "", page) // returns when the stream ends
		s.expect(401, "GET /console/session", "", page)
	})
}

func TestGuessesAreThrottledButARightLinkStillWorks(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		_, body := s.link(s.token(auth.Admin))
		for range 10 {
			s.expect(401, "POST /console/session", `{"code":"WRONG"}`, headers{"Origin": home})
		}
		s.expect(429, "POST /console/session", `{"code":"WRONG"}`, headers{"Origin": home})
		s.enter(body, home)
	})
}

func TestTheCookieIsLockedDownAndSecureBehindHTTPS(t *testing.T) {
	t.Parallel()
	s := openSite(t, t.TempDir(), `gateway: {publicUrl: "https://approvals.example.com:443/bot/"}`)
	token := s.token(auth.Admin)
	for origin, secure := range map[string]bool{"https://approvals.example.com": true, home: false} {
		address, body := s.link(token)
		page, cookie := s.enter(body, origin)
		if address != "https://approvals.example.com:443/bot/" || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || cookie.Secure != secure {
			t.Errorf("from %s: link %s, cookie %s", origin, address, cookie)
		}
		s.expect(200, "PUT /console/v1/freeze", "", page)
	}
}

func TestACallNeedsTheCookieTheKeyAndTheConsolesOwnOrigin(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	page, other := s.session(auth.Admin), s.session(auth.Approve)
	for _, h := range []headers{page.with("Cookie", ""), page.with(keyHeader, ""), page.with(keyHeader, other[keyHeader])} {
		s.expect(401, "PUT /console/v1/freeze", "", h)
		s.expect(401, "GET /console/v1/approvals", "", h)
	}
	for _, origin := range []string{"", "null", "http://127.0.0.1:3000", "https://elsewhere.example", home + ".example"} {
		s.expect(403, "PUT /console/v1/freeze", "", page.with("Origin", origin))
	}
	s.expect(403, "GET /console/v1/approvals", "", page.with("Origin", "").with("Sec-Fetch-Site", "same-site"))
	if s.router.Freeze() != nil {
		t.Fatal("a refused call took effect")
	}
	s.expect(200, "PUT /console/v1/freeze", "", page.with("Sec-Fetch-Site", "same-origin"))
	if by := s.router.Freeze().By; by.Channel != "console" || by.User != "admin" {
		t.Errorf("frozen by %+v", by)
	}

	_, body := s.link(s.token(auth.Admin))
	s.expect(403, "POST /console/session", body, headers{"Origin": "https://elsewhere.example"})
	s.enter(body, home)
}

func TestASessionHasItsTokensScope(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	approver, admin := s.session(auth.Approve), s.session(auth.Admin)
	const entry, command = `{"pattern":"ls"}`, `{"command":"ls /; touch x"}`
	s.expect(403, "POST /console/v1/grants", entry, approver)
	s.expect(403, "POST /console/check", command, approver)
	s.expect(200, "GET /console/activity?since=2027-01-01T00:00:00Z", "", approver)
	s.expect(400, "GET /console/activity?since=yesterday", "", approver)
	s.expect(201, "POST /console/v1/grants", entry, admin)
	s.expect(400, "POST /console/check", `{"command":"ls","cwd":"relative"}`, admin)
	verdict := s.expect(200, "POST /console/check", command, admin).Body.String()
	if !strings.Contains(verdict, `"verdict":"ask"`) || !strings.Contains(verdict, `"start":6`) || strings.Contains(verdict, "binding") {
		t.Errorf("the verdict is %s", verdict)
	}
}

func TestTheRulesShowEachAgentsModesInForceAndTheConfigsEntries(t *testing.T) {
	t.Parallel()
	s := openSite(t, t.TempDir(), `tools: {exec: {security: "full", allowlist: [{pattern: "git", argPattern: "^diff"}]}},
		agents: {list: [{id: "ci", tools: {exec: {ask: "always", allowlist: []}}}]}`)
	admin := s.session(auth.Admin)
	var stored wire.Policy
	must(t, json.Unmarshal(s.expect(200, "GET /console/v1/policy", "", admin).Body.Bytes(), &stored))
	s.expect(200, "PUT /console/v1/policy", `{"hash":"`+stored.Hash+`","file":{"version":1,"agents":{"ci":{"ask":"off"},"shut":{"security":"deny"}}}}`, admin)

	var page wire.Page[agentRules]
	must(t, json.Unmarshal(s.expect(200, "GET /console/rules", "", admin).Body.Bytes(), &page))
	var got string
	for _, r := range page.Items {
		got += fmt.Sprintln(r.Agent, r.Modes.Security, r.Modes.Ask, r.Modes.AskFallback, r.Exec.Allowlist)
	}
	if want := "* full on-miss deny [{git ^diff}]\nci full always deny []\nshut deny on-miss deny [{git ^diff}]\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	s.expect(403, "GET /console/rules", "", s.session(auth.Approve))
}

func TestSigningOutOrRevokingTheTokenEndsTheSessionAndItsStream(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*site, headers){
		"sign out": func(s *site, page headers) { s.expect(200, "DELETE /console/session", "", page) },
		"revoke": func(s *site, _ headers) {
			_, err := core.Admin{Store: s.store}.RevokeToken(s.t.Context(), "approve")
			must(s.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSite(t)
				page, other := s.session(auth.Approve), s.session(auth.Admin)
				var streams atomic.Int32
				for _, h := range []headers{page, other} {
					go func() {
						streams.Add(1)
						s.do("GET /console/v1/events", "", h)
						streams.Add(-1)
					}()
				}
				synctest.Wait()
				before := streams.Load()
				end(s, page)
				synctest.Wait()
				if before != 2 || streams.Load() != 1 {
					t.Errorf("%d streams became %d", before, streams.Load())
				}
				s.expect(401, "GET /console/v1/approvals", "", page)
				s.expect(200, "GET /console/v1/approvals", "", other)
			})
		})
	}
}

func TestThePageIsServedWholeUnderAStrictPolicy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	forbidden := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|<style|<script>| style=| on\w+="|https?://[^w]`)
	files, err := fs.ReadDir(web, "web")
	must(t, err)
	for _, file := range files {
		path := strings.Replace("/assets/"+file.Name(), "assets/index.html", "", 1)
		w := s.expect(200, "GET "+path, "", nil)
		policy := w.Header().Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
		text, _ := io.ReadAll(w.Body)
		if found := forbidden.Find(text); found != nil || w.Header().Get("Content-Type") == "" {
			t.Errorf("%s, of type %q, holds %q", path, w.Header().Get("Content-Type"), found)
		}
		s.expect(304, "GET "+path, "", headers{"If-None-Match": w.Header().Get("ETag")})
	}
	s.expect(404, "GET /assets/", "", nil)
}
