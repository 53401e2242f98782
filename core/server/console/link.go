package console

import (
	"context"
	"crypto/rand"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// LocalLink returns a link to the console at base, for somebody who can open the gateway's store.
// It lends the powers of the token that bears their name, and makes an admin token if there is none.
func LocalLink(ctx context.Context, s *store.Store, base string, by approval.Actor) (wire.ConsoleLink, error) {
	name := string(by.User)
	tokens, err := store.Tokens.All(ctx, s.Reader)
	if err != nil {
		return wire.ConsoleLink{}, err
	}
	taken := false
	for _, entry := range tokens {
		if entry.Value.Name == name && entry.Value.Scope != auth.Request {
			return storeLink(ctx, s, base, entry.Name)
		}
		taken = taken || entry.Value.Name == name
	}
	if taken {
		return wire.ConsoleLink{}, fault.New(fault.Conflict, "the token named %q can only ask; revoke it, or set APPROVALBOT_OPERATOR_TOKEN to one that can answer", name)
	}
	issued, err := core.Admin{Store: s, By: by}.CreateToken(ctx, auth.Token{Name: name, Scope: auth.Admin})
	if err != nil {
		return wire.ConsoleLink{}, err
	}
	return storeLink(ctx, s, base, auth.Hash(issued.Secret))
}

func storeLink(ctx context.Context, s *store.Store, base, tokenHash string) (wire.ConsoleLink, error) {
	code := rand.Text()
	p := pass{TokenHash: tokenHash, ExpiresAt: time.Now().UTC().Add(linkLife).Truncate(time.Second)}
	err := s.Write(ctx, func(tx *store.Tx) error { return keep(ctx, tx, links, auth.Hash(code), p) })
	// Browsers do not send a fragment, so the code is in no proxy's log and no link preview uses it up.
	return wire.ConsoleLink{URL: base + "/#code=" + code, ExpiresAt: p.ExpiresAt}, err
}
