package core

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// unannounced holds new tokens that can decide until a gateway has told the owners.
const unannounced store.Bucket[auth.Token] = "unannounced"

// Authenticate returns the holder of a secret, calling by way of via.
func (r *Router) Authenticate(ctx context.Context, secret string, via approval.Channel) (auth.Caller, error) {
	return r.Holder(ctx, auth.Hash(secret), via)
}

// Holder is Authenticate for a secret's auth.Hash.
func (r *Router) Holder(ctx context.Context, hash string, via approval.Channel) (auth.Caller, error) {
	if admin := r.settings.Load().adminHash; admin != "" && subtle.ConstantTimeCompare([]byte(hash), []byte(admin)) == 1 {
		return auth.Caller{Token: auth.Token{ID: auth.ConfigID, Name: "admin", Scope: auth.Admin}, Via: via}, nil
	}
	token, err := store.Tokens.Get(ctx, r.store.Reader, hash)
	if err != nil {
		return auth.Caller{}, err
	}
	if token == nil {
		return auth.Caller{}, fault.New(fault.Unauthorized, "the token is wrong or revoked; get one with `bot token create` where the gateway runs")
	}
	return auth.Caller{Token: *token, Via: via}, nil
}

// CreateToken stores a token and returns its secret. It needs no running gateway:
// whoever can open the store may do it, which is why the owners are told.
func CreateToken(ctx context.Context, s *store.Store, token *auth.Token, by approval.Actor) (secret string, err error) {
	err = s.Write(ctx, func(tx *store.Tx) error {
		if secret, err = token.Issue(tx.Now); err != nil {
			return err
		}
		if err := store.Tokens.Put(ctx, tx, auth.Hash(secret), *token); err != nil {
			return err
		}
		if token.Scope != auth.Request {
			if err := unannounced.Put(ctx, tx, string(token.ID), *token); err != nil {
				return err
			}
		}
		return tx.Log(ctx, audit.Event{Type: audit.TokenCreated, By: &by, After: audit.Snapshot(token)}, nil)
	})
	return secret, err
}

// RevokeToken removes the token with the given id, or the only one with that name.
func RevokeToken(ctx context.Context, s *store.Store, name string, by approval.Actor) (token auth.Token, err error) {
	err = s.Write(ctx, func(tx *store.Tx) error {
		tokens, err := store.Tokens.All(ctx, tx.Reader)
		if err != nil {
			return err
		}
		var hash string
		for _, entry := range tokens {
			if string(entry.Value.ID) != name && entry.Value.Name != name {
				continue
			}
			if hash != "" {
				return fault.New(fault.Ambiguous, "several tokens are named %q; give an id from `bot token list`", name)
			}
			hash, token = entry.Name, entry.Value
		}
		if hash == "" {
			return fault.New(fault.NotFound, "no token has the id or name %q; see `bot token list`", name)
		}
		if err := store.Tokens.Delete(ctx, tx, hash); err != nil {
			return err
		}
		return tx.Log(ctx, audit.Event{Type: audit.TokenRevoked, By: &by, Before: audit.Snapshot(token)}, nil)
	})
	return token, err
}

func revokedID(event *audit.Event) auth.TokenID {
	var token auth.Token
	_ = json.Unmarshal(event.Before, &token) // RevokeToken wrote it
	return token.ID
}

func (r *Router) announceLoop(ctx context.Context) {
	for {
		if err := r.store.Write(ctx, func(tx *store.Tx) error { return r.announceTokens(ctx, tx) }); err != nil && ctx.Err() == nil {
			r.Log.Warn("cannot announce new tokens", "err", err)
			if chat.Pause(ctx, expiryCheck) == nil {
				continue
			}
		}
		select {
		case <-r.announce:
		case <-ctx.Done():
			return
		}
	}
}

func (r *Router) announceTokens(ctx context.Context, tx *store.Tx) error {
	tokens, err := unannounced.All(ctx, tx.Reader)
	if err != nil {
		return err
	}
	for _, entry := range tokens {
		token := entry.Value
		r.Log.Info("token created", "id", token.ID, "name", token.Name, "scope", token.Scope)
		text := mask.Line(fmt.Sprintf("A new %s token, %s, was created on the gateway. If that was not you, run: bot token revoke %s", token.Scope, token.Name, token.ID))
		for _, place := range route.OwnerPlaces(r.Config(), chat.Account{}) {
			if err := outbox.Notify(ctx, tx, []chat.Block{{Text: text}}, place); err != nil {
				return err
			}
		}
		if err := unannounced.Delete(ctx, tx, entry.Name); err != nil {
			return err
		}
	}
	return nil
}
