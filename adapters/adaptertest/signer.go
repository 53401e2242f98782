package adaptertest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"net/http"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// KeyID names the key that a fake publishes.
const KeyID = "key-1"

// The RSA keys of the fake platforms, and of somebody else. Making one is slow.
var (
	PlatformKey = sync.OnceValue(newKey)
	OtherKey    = sync.OnceValue(newKey)
)

func newKey() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
}

// PublicJWK returns a key as a member of a JWK set.
func PublicJWK(key *rsa.PrivateKey, id string) Object {
	return Object{"kty": "RSA", "use": "sig", "kid": id, "e": "AQAB", "n": base64.RawURLEncoding.EncodeToString(key.N.Bytes())}
}

// SignJWT returns an RS256 token.
func SignJWT(key *rsa.PrivateKey, id string, claims Object) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: key, KeyID: id}}, nil)
	if err != nil {
		panic(err)
	}
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	if err != nil {
		panic(err)
	}
	return token
}

// Token dates the claims, which it changes, and signs them with PlatformKey, all as the flaw has it.
func (f Flaw) Token(claims Object) string {
	key, issued := PlatformKey(), time.Now()
	switch f {
	case Unsigned:
		return ""
	case WrongKey:
		key = OtherKey()
	case Expired:
		issued = issued.Add(-2 * time.Hour)
	case Replayed:
		issued = issued.Add(-10 * time.Minute)
	case WrongAudience:
		claims["aud"] = "999999999999"
	}
	claims["iat"], claims["exp"] = issued.Unix(), issued.Add(time.Hour).Unix()
	return SignJWT(key, KeyID, claims)
}

// Bearer returns the header that carries a token, if there is one.
func Bearer(token string) http.Header {
	if token == "" {
		return nil
	}
	return http.Header{"Authorization": {"Bearer " + token}}
}
