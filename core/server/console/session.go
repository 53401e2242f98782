package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/server/api"
	"approvalbot/core/store"
)

const (
	linkLife    = 10 * time.Minute
	sessionLife = 30 * 24 * time.Hour
	// recheckEvery is how long a stream outlasts its session's expiry, or a sign-out on another replica.
	recheckEvery = 15 * time.Second
)

// pass lends a token's powers for a while. It is stored under the hash of its own secret.
type pass struct {
	TokenHash string    `json:"tokenHash"`
	ExpiresAt time.Time `json:"expiresAt"`
}

const (
	links    store.Bucket[pass] = "console-links"
	sessions store.Bucket[pass] = "console-sessions"
)

// A session's secret has two halves: a cookie, which no script can read, and a key,
// which the page keeps and sends in keyHeader. The key stops forged calls. It also
// makes the cookie worthless to other servers on the same host, to which browsers
// send it whatever their port, and which an agent may well be running.
const keyHeader = "X-Console-Key"

// cookieName differs by port, so that the sessions of two gateways on one host do not replace each other.
func cookieName(r *http.Request) string {
	return strings.TrimSuffix("approvalbot-"+(&url.URL{Host: r.Host}).Port(), "-")
}

func sessionName(cookie, key string) string { return auth.Hash(cookie + " " + key) }

func sessionOf(r *http.Request) string {
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return ""
	}
	return sessionName(cookie.Value, r.Header.Get(keyHeader))
}

// setCookie names no path, so that the browser takes the folder of this call, under whatever prefix a proxy adds.
func setCookie(w http.ResponseWriter, r *http.Request, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // a browser drops a Secure cookie that comes over http
		Name: cookieName(r), Value: value, MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	})
}

// keep stores a pass, and forgets those that have expired.
func keep(ctx context.Context, tx *store.Tx, bucket store.Bucket[pass], name string, p pass) error {
	if err := bucket.DeleteFunc(ctx, tx, func(old pass) bool { return !old.ExpiresAt.After(tx.Now) }); err != nil {
		return err
	}
	return bucket.Put(ctx, tx, name, p)
}

// holder returns whose powers a pass lends. It returns refusal if the pass or its token is gone.
func (c *Console) holder(ctx context.Context, bucket store.Bucket[pass], name string, refusal error) (auth.Caller, error) {
	p, err := bucket.Get(ctx, c.passes.Reader, name)
	if p == nil || !p.ExpiresAt.After(time.Now()) {
		return auth.Caller{}, cmp.Or(err, refusal)
	}
	caller, err := c.router.Holder(ctx, p.TokenHash, via)
	if fault.CodeOf(err) == fault.Unauthorized {
		err = refusal
	}
	return caller, err
}

// issueLink takes only a token, so that a session cannot prolong itself.
func (c *Console) issueLink(w http.ResponseWriter, r *http.Request) (any, error) {
	caller, err := c.guard.Bearer(via)(w, r, nil)
	err = cmp.Or(err, caller.Need(auth.Approve))
	if err != nil {
		return nil, err
	}
	secret, _ := api.BearerToken(r)
	return storeLink(r.Context(), c.passes, c.base(r), auth.Hash(secret))
}

// base is the best guess at where the caller's browser can reach the gateway.
func (c *Console) base(r *http.Request) string {
	if public := c.router.Config().Gateway.PublicURL; public != "" {
		return strings.TrimRight(public, "/")
	}
	if _, overTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); overTCP {
		if r.Header.Get("X-Forwarded-Proto") == "https" {
			return "https://" + r.Host
		}
		return "http://" + r.Host
	}
	return strings.NewReplacer("//[::]:", "//127.0.0.1:", "//0.0.0.0:", "//127.0.0.1:").Replace(c.address())
}

var (
	errBadLink   = fault.New(fault.Unauthorized, "this link has been used, has expired or is incomplete; run `bot console` for a new one")
	errSignedOut = fault.New(fault.Unauthorized, "this browser is not signed in; run `bot console` for a link")
)

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) (any, error) {
	in, err := api.Read[struct {
		Code string `json:"code"`
	}](w, r)
	if err != nil {
		return nil, err
	}
	ctx, link := r.Context(), auth.Hash(in.Code)
	// Reading first keeps guesses away from the writer.
	caller, err := c.holder(ctx, links, link, errBadLink)
	if fault.CodeOf(err) == fault.Unauthorized {
		err = cmp.Or(c.guard.Miss(r.RemoteAddr), err)
	}
	if err != nil {
		return nil, err
	}
	cookie, key := rand.Text(), rand.Text()
	err = c.passes.Write(ctx, func(tx *store.Tx) error {
		p, err := links.Get(ctx, tx.Reader, link)
		if p == nil {
			return cmp.Or(err, errBadLink)
		}
		// The browser is about to lose the cookie of any session that it has.
		if err := cmp.Or(links.Delete(ctx, tx, link), sessions.Delete(ctx, tx, sessionOf(r))); err != nil {
			return err
		}
		return keep(ctx, tx, sessions, sessionName(cookie, key), pass{TokenHash: p.TokenHash, ExpiresAt: tx.Now.Add(sessionLife)})
	})
	if err != nil {
		return nil, err
	}
	c.router.Log.Info("a browser signed in to the console", "token", caller.ID, "from", r.RemoteAddr)
	setCookie(w, r, cookie, sessionLife)
	return struct {
		Key string `json:"key"`
	}{key}, nil
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) (any, error) {
	if err := c.passes.Write(r.Context(), func(tx *store.Tx) error { return sessions.Delete(r.Context(), tx, sessionOf(r)) }); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.signedOut)
	c.signedOut = make(chan struct{})
	setCookie(w, r, "", -time.Second)
	return struct{}{}, nil
}

func (c *Console) nextSignOut() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.signedOut
}

type callerKey struct{}

// callerOf returns who makes a call that has passed withSession.
func callerOf(r *http.Request) auth.Caller { return r.Context().Value(callerKey{}).(auth.Caller) }

// withSession lets a call through for as long as its session lasts, which matters for a stream.
func (c *Console) withSession(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, signedOut := sessionOf(r), c.nextSignOut()
		caller, err := c.holder(r.Context(), sessions, name, errSignedOut)
		if err != nil {
			api.Fail(w, c.router.Log, err)
			return
		}
		ctx, cancel := context.WithCancel(context.WithValue(r.Context(), callerKey{}, caller))
		defer cancel()
		go func() {
			defer cancel()
			for {
				select {
				case <-ctx.Done():
					return
				case <-signedOut:
					signedOut = c.nextSignOut()
				case <-time.After(recheckEvery):
				}
				if _, err := c.holder(ctx, sessions, name, errSignedOut); fault.CodeOf(err) == fault.Unauthorized {
					return
				}
			}
		}()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}
