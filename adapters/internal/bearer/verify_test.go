package bearer_test

import (
	"crypto/rsa"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"approvalbot/adapters/adaptertest"
	"approvalbot/adapters/internal/bearer"
)

// publisher serves a key set without a network, so that time can be faked.
type publisher struct {
	keys    []adaptertest.Object
	fetches int
}

func (p *publisher) RoundTrip(*http.Request) (*http.Response, error) {
	p.fetches++
	w := httptest.NewRecorder()
	adaptertest.WriteJSON(w, http.StatusOK, adaptertest.Object{"keys": p.keys})
	return w.Result(), nil
}

func setUp(t *testing.T) (p *publisher, accepts func(token string) bool) {
	p = &publisher{keys: []adaptertest.Object{adaptertest.PublicJWK(adaptertest.PlatformKey(), "old")}}
	v := &bearer.Verifier{Client: &http.Client{Transport: p}, URL: "https://keys.invalid", Issuers: []string{"platform"}, Audience: "us"}
	return p, func(token string) bool {
		_, err := v.Verify(t.Context(), token, &struct{}{})
		return err == nil
	}
}

func claims() adaptertest.Object {
	return adaptertest.Object{"iss": "platform", "aud": "us", "exp": time.Now().Add(24 * time.Hour).Unix()}
}

func sign(key *rsa.PrivateKey, id string) string { return adaptertest.SignJWT(key, id, claims()) }

func TestKeysAreCachedFollowedAndDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, accepts := setUp(t)
		old, next := sign(adaptertest.PlatformKey(), "old"), sign(adaptertest.OtherKey(), "new")
		for range 50 {
			if !accepts(old) || accepts(next) || p.fetches != 1 {
				t.Fatalf("a wrong verdict, or %d fetches", p.fetches)
			}
		}
		p.keys = append(p.keys, adaptertest.PublicJWK(adaptertest.OtherKey(), "new"))
		time.Sleep(time.Minute)
		if !accepts(next) {
			t.Error("a new key was not picked up")
		}
		p.keys = p.keys[1:]
		time.Sleep(time.Hour)
		if accepts(old) || !accepts(next) {
			t.Error("a withdrawn key is still trusted, or the current one is not")
		}
		p.keys, p.fetches = nil, 0
		time.Sleep(time.Hour)
		for range 50 {
			if accepts(next) || p.fetches != 1 {
				t.Fatalf("with no key set to be had: accepted, or %d fetches", p.fetches)
			}
		}
	})
}

func TestOnlyDatedRS256TokensPass(t *testing.T) {
	_, accepts := setUp(t)
	good := sign(adaptertest.PlatformKey(), "old")
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: jose.JSONWebKey{Key: adaptertest.PlatformKey().N.Bytes(), KeyID: "old"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	symmetric, err := jwt.Signed(signer).Claims(claims()).Serialize()
	if err != nil || !accepts(good) {
		t.Fatalf("the good token was refused, or %v", err)
	}
	undated, early := claims(), claims()
	delete(undated, "exp")
	early["nbf"] = time.Now().Add(time.Hour).Unix()
	for name, token := range map[string]string{
		"alg none":                     base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","kid":"old"}`)) + "." + strings.Split(good, ".")[1] + ".",
		"the public key as its secret": symmetric,
		"no expiry":                    adaptertest.SignJWT(adaptertest.PlatformKey(), "old", undated),
		"not yet valid":                adaptertest.SignJWT(adaptertest.PlatformKey(), "old", early),
	} {
		if accepts(token) {
			t.Errorf("%s: accepted", name)
		}
	}
}
