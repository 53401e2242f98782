// Package bearer obtains the tokens that we send to a platform, and verifies those that it sends us.
// Only RS256 tokens pass, and a Client's errors hold neither its tokens nor its secrets.
package bearer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"approvalbot/adapters/internal/callback"
	"approvalbot/adapters/internal/httpapi"
)

const (
	maxToken = 16 << 10
	// keysTrusted is how long a withdrawn key can go on being accepted.
	keysTrusted = time.Hour
	// fetchGap keeps made-up key ids from turning into a flood of fetches.
	fetchGap     = 30 * time.Second
	fetchTimeout = 10 * time.Second
)

// Verifier checks RS256 tokens against a platform's published keys. Set its
// fields before the first use.
type Verifier struct {
	Client *http.Client
	// URL is that of the key set or, with Discover, of the OpenID metadata that names it.
	URL      string
	Discover bool
	Issuers  []string
	Audience string

	keys atomic.Pointer[keySet]

	fetching sync.Mutex
	triedAt  time.Time
	failure  error
}

type keySet struct {
	byID      map[string]json.RawMessage
	fetchedAt time.Time
}

// FromHeader returns the request's bearer token, if any.
func FromHeader(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// Verify checks a token's signature, issuer, audience and dates. It then decodes
// the token into claims, and returns the JWK that signed it. A bad token is a
// callback refusal with status 401; keys that cannot be had are a plain error.
func (v *Verifier) Verify(ctx context.Context, token string, claims any) (json.RawMessage, error) {
	if token == "" || len(token) > maxToken {
		return nil, refuse(errors.New("missing or too long"))
	}
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return nil, refuse(errors.New("not an RS256 JWT"))
	}
	published, err := v.key(ctx, signed.Signatures[0].Header.KeyID)
	if err != nil {
		return nil, err
	}
	var key jose.JSONWebKey
	if err := key.UnmarshalJSON(published); err != nil {
		return nil, refuse(err)
	}
	payload, err := signed.Verify(key)
	if err != nil {
		return nil, refuse(errors.New("the signature does not match"))
	}
	var standard jwt.Claims
	if err := errors.Join(json.Unmarshal(payload, &standard), json.Unmarshal(payload, claims)); err != nil {
		return nil, refuse(err)
	}
	switch {
	case !slices.Contains(v.Issuers, standard.Issuer):
		err = fmt.Errorf("issued by %q, not %q", standard.Issuer, v.Issuers[0])
	case !standard.Audience.Contains(v.Audience):
		err = fmt.Errorf("meant for the audience %q, but the config says %q", []string(standard.Audience), v.Audience)
	case standard.Expiry == nil:
		err = errors.New("it never expires")
	default:
		err = standard.ValidateWithLeeway(jwt.Expected{}, callback.Window)
	}
	if err != nil {
		return nil, refuse(err)
	}
	return published, nil
}

func refuse(err error) error {
	return callback.Refuse(http.StatusUnauthorized, fmt.Errorf("bearer token: %w", err))
}

// key makes no caller with a known key wait for a fetch that a stranger caused.
func (v *Verifier) key(ctx context.Context, id string) (json.RawMessage, error) {
	if key := v.cached(id); key != nil {
		return key, nil
	}
	v.fetching.Lock()
	defer v.fetching.Unlock()
	if v.cached(id) == nil && time.Since(v.triedAt) >= fetchGap {
		// A caller who hangs up must not spend the fetch that others depend on.
		v.failure = v.Refresh(context.WithoutCancel(ctx))
		v.triedAt = time.Now()
	}
	if key := v.cached(id); key != nil {
		return key, nil
	}
	if v.failure != nil {
		return nil, v.failure
	}
	return nil, refuse(errors.New("signed by a key that the platform does not publish"))
}

func (v *Verifier) cached(id string) json.RawMessage {
	if set := v.keys.Load(); set != nil && time.Since(set.fetchedAt) < keysTrusted {
		return set.byID[id]
	}
	return nil
}

// Refresh fetches the key set.
func (v *Verifier) Refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	where := struct {
		URL string `json:"jwks_uri"`
	}{v.URL}
	if v.Discover {
		if err := httpapi.Call(ctx, v.Client, http.MethodGet, v.URL, nil, nil, &where); err != nil {
			return fmt.Errorf("fetching the OpenID metadata: %w", err)
		}
	}
	var published struct{ Keys []json.RawMessage }
	if err := httpapi.Call(ctx, v.Client, http.MethodGet, where.URL, nil, nil, &published); err != nil {
		return fmt.Errorf("fetching the signing keys: %w", err)
	}
	set := &keySet{byID: map[string]json.RawMessage{}, fetchedAt: time.Now()}
	for _, key := range published.Keys {
		var named struct{ Kid string }
		if json.Unmarshal(key, &named) == nil {
			set.byID[named.Kid] = key
		}
	}
	if len(set.byID) == 0 {
		return errors.New("fetching the signing keys: the answer is not a JWK set")
	}
	v.keys.Store(set)
	return nil
}
