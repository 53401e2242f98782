// Package console is the web console: a static page, the sessions of the browsers
// that show it, and the HTTP API mounted for those sessions.
//
// A session's secret is half an HttpOnly cookie and half a key that the page sends in
// a header, and every call needs both. That stops forged calls, and makes the cookie
// useless to another server on the same host, such as one that an agent started. Calls
// from another origin are refused, wrong codes are throttled, and codes and sessions are
// stored as hashes. The content security policy allows no inline script or style, no
// framing, and no string to become markup.
// A session borrows a token's rights and ends when that token is revoked.
package console

import (
	"bytes"
	"embed"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/server/api"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// via is the channel that records name for a decision made here.
const via approval.Channel = "console"

// prefix holds every call that the page makes, and so is the path of its cookie.
const prefix = "/console"

//go:embed web
var web embed.FS

// Console is safe for concurrent use.
type Console struct {
	router *core.Router
	// passes keeps the console's own links and sessions, and nothing else.
	passes *store.Store
	guard  *api.Guard
	// address returns the URL at which the gateway listens.
	address func() string

	mu sync.Mutex
	// signedOut is closed, and replaced, when a session is ended on this replica.
	signedOut chan struct{}
}

// New returns a console whose links lead to gateway.publicUrl, or else to the gateway's address.
func New(router *core.Router, passes *store.Store, guard *api.Guard, address func() string) *Console {
	return &Console{router: router, passes: passes, guard: guard, address: address, signedOut: make(chan struct{})}
}

// Mount adds the page and its calls to mux.
func (c *Console) Mount(mux *http.ServeMux) {
	mux.Handle("GET /{$}", hardened(asset("index.html")))
	files, _ := fs.ReadDir(web, "web") // it is embedded
	for _, file := range files {
		if file.Name() != "index.html" {
			mux.Handle("GET /assets/"+file.Name(), hardened(asset(file.Name())))
		}
	}
	mux.Handle("POST "+wire.ConsoleLinkPath, c.serve(c.issueLink))

	signedIn := http.NewServeMux()
	signedIn.Handle("GET "+prefix+"/session", c.serve(describe))
	signedIn.Handle("DELETE "+prefix+"/session", c.serve(c.signOut))
	signedIn.Handle("GET "+prefix+"/activity", c.serve(c.activity))
	signedIn.Handle("GET "+prefix+"/rules", c.serve(c.rules))
	signedIn.Handle("POST "+prefix+"/check", c.serve(c.check))
	signedIn.Handle("/", http.StripPrefix(prefix, api.Handler(c.router,
		func(_ http.ResponseWriter, r *http.Request, _ []byte) (auth.Caller, error) { return callerOf(r), nil })))
	mux.Handle("POST "+prefix+"/session", hardened(c.sameOrigin(c.serve(c.signIn))))
	mux.Handle(prefix+"/", hardened(c.sameOrigin(c.withSession(signedIn))))
}

// WithLinks adds the calls that bot console needs to the local socket's handler.
func (c *Console) WithLinks(next http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+wire.ConsoleLinkPath, c.serve(c.issueLink))
	mux.Handle("GET "+wire.ConsoleLinkPath, c.serve(func(_ http.ResponseWriter, r *http.Request) (any, error) {
		return wire.ConsoleLink{URL: c.base(r)}, nil
	}))
	mux.Handle("/", next)
	return mux
}

func (c *Console) serve(call func(http.ResponseWriter, *http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer, err := call(w, r); err != nil {
			api.Fail(w, c.router.Log, err)
		} else {
			api.Respond(w, http.StatusOK, answer)
		}
	})
}

// contentPolicy allows the page's own files and calls. With no trusted type, no string can become markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; manifest-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func hardened(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}

// contentTypes does not leave it to the host's tables, since a browser refuses a module of another type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8",
	".json": "application/manifest+json", ".svg": "image/svg+xml", ".png": "image/png",
}

func asset(name string) http.Handler {
	data, _ := web.ReadFile("web/" + name) // it is embedded
	tag := `"` + auth.Hash(string(data))[:16] + `"`
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", tag)
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	})
}

// sameOrigin refuses a call from any other page. A browser names the page in every call that can change something.
func (c *Console) sameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
		own := origin == "" && r.Method == http.MethodGet
		for _, address := range []string{"http://" + r.Host, "https://" + r.Host, c.router.Config().Gateway.PublicURL} {
			own = own || (origin != "" && strings.EqualFold(origin, originOf(address)))
		}
		if !own || (site != "" && site != "same-origin") {
			api.Fail(w, c.router.Log, fault.New(fault.Forbidden,
				"this call did not come from the console's own page; behind a proxy, set gateway.publicUrl to the address in the browser"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// originOf writes an address as a browser's Origin header does.
func originOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	usualPort := ":80"
	if u.Scheme == "https" {
		usualPort = ":443"
	}
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, usualPort)
}
