package api

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/socket"
)

const (
	// An address may try wrongGuesses wrong tokens at once, and then one a second.
	wrongGuesses = 10
	// unguessable is the length from which a token from the config needs no throttle.
	unguessable      = 24
	trackedAddresses = 4096
)

// Guard checks tokens, and throttles an address that keeps sending wrong ones.
type Guard struct {
	router    *core.Router
	addresses *lru.Cache[string, *address]
}

type address struct {
	guesses *rate.Limiter
	// knowsAdmin means that it has already sent the config's token.
	knowsAdmin atomic.Bool
}

// NewGuard returns a Guard.
func NewGuard(router *core.Router) (*Guard, error) {
	addresses, err := lru.New[string, *address](trackedAddresses)
	return &Guard{router, addresses}, err
}

// Check returns the holder of a secret that came from remoteAddr. A throttled address
// can still use a token that nobody could guess, so that one bad client does not
// lock out its neighbours behind a proxy.
func (g *Guard) Check(ctx context.Context, remoteAddr, secret string, via approval.Channel) (auth.Caller, error) {
	caller, err := g.router.Authenticate(ctx, secret, via)
	wrong := fault.CodeOf(err) == fault.Unauthorized
	if !wrong && (!strings.HasPrefix(string(caller.ID), string(auth.ConfigID)) || len(secret) >= unguessable) {
		return caller, err
	}
	from := g.address(remoteAddr)
	if (wrong && !from.guesses.Allow()) || (!wrong && !from.knowsAdmin.Load() && from.guesses.Tokens() < 1) {
		return auth.Caller{}, errThrottled
	}
	if !wrong {
		from.knowsAdmin.Store(true)
	}
	return caller, err
}

var errThrottled = fault.New(fault.RateLimited, "too many wrong tokens from this address; wait a second and check the token")

// Miss counts a wrong guess at any other secret, and refuses an address that has made too many.
func (g *Guard) Miss(remoteAddr string) error {
	if !g.address(remoteAddr).guesses.Allow() {
		return errThrottled
	}
	return nil
}

func (g *Guard) address(remoteAddr string) *address {
	host, _, _ := net.SplitHostPort(remoteAddr) // the socket has no address
	from, ok := g.addresses.Get(host)
	if !ok {
		from = &address{guesses: rate.NewLimiter(rate.Every(time.Second), wrongGuesses)}
		g.addresses.Add(host, from)
	}
	return from
}

// BearerToken returns the secret in a request's Authorization header.
func BearerToken(r *http.Request) (secret string, sent bool) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(secret), strings.EqualFold(scheme, "Bearer")
}

// Bearer is the Authenticator for an Authorization header.
func (g *Guard) Bearer(via approval.Channel) Authenticator {
	return func(_ http.ResponseWriter, r *http.Request, _ []byte) (auth.Caller, error) {
		secret, sent := BearerToken(r)
		if !sent {
			return auth.Caller{}, fault.New(fault.Unauthorized, "no token was sent; get one with `bot token create` where the gateway runs, "+
				"and send it as Authorization: Bearer, or set APPROVALBOT_TOKEN")
		}
		return g.Check(r.Context(), r.RemoteAddr, secret, via)
	}
}

// SocketHandler serves the API on the local socket, where a proof can stand in for a request token.
func SocketHandler(guard *Guard, listener *socket.Listener) http.Handler {
	bearer := guard.Bearer("cli")
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+socket.ChallengePath, func(w http.ResponseWriter, _ *http.Request) {
		listener.Challenge(w)
		w.WriteHeader(http.StatusNoContent)
	})
	mux.Handle("/", Handler(guard.router, func(w http.ResponseWriter, r *http.Request, body []byte) (auth.Caller, error) {
		if r.Header.Get("Authorization") != "" {
			return bearer(w, r, body)
		}
		listener.Challenge(w)
		return auth.Local, listener.Verify(r, body)
	}))
	return mux
}
