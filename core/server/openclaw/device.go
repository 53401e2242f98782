package openclaw

import (
	"crypto/ed25519"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
)

// maxSkew is how far a signature's time may be from the gateway's clock.
const maxSkew = 2 * time.Minute

// device is a client's proof that it holds an Ed25519 key. The id is the key's SHA-256.
type device struct {
	ID        approval.DeviceID `json:"id"`
	PublicKey string            `json:"publicKey"`
	Signature string            `json:"signature"`
	SignedAt  int64             `json:"signedAt"`
	Nonce     string            `json:"nonce"`
}

func (d *device) verify(p *connectParams, nonce string, now time.Time) error {
	key, badKey := base64.RawURLEncoding.DecodeString(d.PublicKey)
	signature, badSignature := base64.RawURLEncoding.DecodeString(d.Signature)
	switch {
	case badKey != nil || len(key) != ed25519.PublicKeySize:
		return handshakeFailure("DEVICE_AUTH_PUBLIC_KEY_INVALID", "device public key invalid: send a raw Ed25519 key as unpadded base64url")
	case string(d.ID) != auth.Hash(string(key)):
		return handshakeFailure("DEVICE_AUTH_DEVICE_ID_MISMATCH", "device identity mismatch: the id must be the hex SHA-256 of the key")
	case d.Nonce != nonce:
		return handshakeFailure("DEVICE_AUTH_NONCE_MISMATCH", "device nonce mismatch: sign this connection's challenge")
	case now.Sub(time.UnixMilli(d.SignedAt)).Abs() > maxSkew:
		return handshakeFailure("DEVICE_AUTH_SIGNATURE_EXPIRED", "device signature expired: signedAt must be the challenge's ts")
	}
	asked := make([]string, len(p.Scopes))
	for i, name := range p.Scopes {
		asked[i] = string(name)
	}
	common := strings.Join([]string{
		string(d.ID), p.Client.ID, p.Client.Mode, p.Role, strings.Join(asked, ","),
		strconv.FormatInt(d.SignedAt, 10), p.Auth.Token, nonce,
	}, "|")
	platform := strings.ToLower(strings.TrimSpace(p.Client.Platform) + "|" + strings.TrimSpace(p.Client.DeviceFamily))
	for _, text := range []string{"v3|" + common + "|" + platform, "v2|" + common} {
		if badSignature == nil && ed25519.Verify(key, []byte(text), signature) {
			return nil
		}
	}
	return handshakeFailure("DEVICE_AUTH_SIGNATURE_INVALID", "device signature invalid")
}
