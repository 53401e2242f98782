package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// unannounced holds new tokens that can decide until a gateway has told the owners.
const unannounced store.Bucket[auth.Token] = "unannounced"

// revokedTokens holds, by id, when each token was revoked, so that what it did earlier can stop counting.
const revokedTokens store.Bucket[time.Time] = "revoked-tokens"

// configTokens holds, under its secret's hash, the one token that stands for gateway.auth.token.
// It is apart from store.Tokens, because only a change to the config can end it.
const configTokens store.Bucket[auth.Token] = "config-token"

var errRevoked = fault.New(fault.Unauthorized, "the token is wrong or revoked; get one with `bot token create` where the gateway runs")

// Authenticate returns the holder of a secret, calling by way of via.
func (r *Router) Authenticate(ctx context.Context, secret string, via approval.Channel) (auth.Caller, error) {
	return r.Holder(ctx, auth.Hash(secret), via)
}

// Holder is Authenticate for a secret's auth.Hash.
func (r *Router) Holder(ctx context.Context, hash string, via approval.Channel) (auth.Caller, error) {
	if admin := r.settings.Load().admin[hash]; admin.ID != "" && !r.stored.isRevoked(admin.ID) {
		return auth.Caller{Token: admin, Via: via}, nil
	}
	token, err := store.Tokens.Get(ctx, r.store.Reader, hash)
	if token == nil && err == nil {
		// Another replica may have loaded a newer config.
		token, err = configTokens.Get(ctx, r.store.Reader, hash)
	}
	if err != nil {
		return auth.Caller{}, err
	}
	if token == nil {
		return auth.Caller{}, errRevoked
	}
	return auth.Caller{Token: *token, Via: via}, nil
}

// CreateToken issues a token. Whoever can open the store may do that, which is why the owners are told.
func (a Admin) CreateToken(ctx context.Context, token auth.Token) (issued wire.NewToken, err error) {
	if token.Person != "" {
		if err := a.checkName(ctx, token.Person); err != nil {
			return issued, err
		}
	}
	err = a.Store.Write(ctx, func(tx *store.Tx) error {
		issued.Token = token
		issued.Secret, err = issued.Issue(tx.Now)
		if err != nil {
			return err
		}
		return putToken(ctx, tx, issued, a.By)
	})
	return issued, err
}

// Tokens lists the tokens, oldest first.
func (a Admin) Tokens(ctx context.Context) ([]auth.Token, error) {
	tokens, err := store.Tokens.Values(ctx, a.Store.Reader)
	slices.SortFunc(tokens, func(x, y auth.Token) int { return cmp.Or(x.CreatedAt.Compare(y.CreatedAt), cmp.Compare(x.ID, y.ID)) })
	return tokens, err
}

func putToken(ctx context.Context, tx *store.Tx, issued wire.NewToken, by approval.Actor) error {
	token := issued.Token
	if err := checkNotRemoved(ctx, tx, token.Person); err != nil {
		return err
	}
	if err := store.Tokens.Put(ctx, tx, auth.Hash(issued.Secret), token); err != nil {
		return err
	}
	if token.Scope != auth.Request {
		if err := unannounced.Put(ctx, tx, string(token.ID), token); err != nil {
			return err
		}
	}
	return tx.Log(ctx, audit.Event{Type: audit.TokenCreated, By: &by, Owner: token.Person, After: audit.Snapshot(token)}, nil)
}

// RevokeToken removes the token with the given id, or the only one with that name, and cancels its waiting requests.
func (a Admin) RevokeToken(ctx context.Context, name string) (token auth.Token, err error) {
	err = a.Store.Write(ctx, func(tx *store.Tx) error {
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
		return dropToken(ctx, tx, store.Tokens, hash, token, a.By)
	})
	return token, err
}

// dropToken takes a token out of its bucket, voids what it has done, and cancels what it has asked.
func dropToken(ctx context.Context, tx *store.Tx, from store.Bucket[auth.Token], hash string, token auth.Token, by approval.Actor) error {
	if err := from.Delete(ctx, tx, hash); err != nil {
		return err
	}
	if err := revokedTokens.Put(ctx, tx, string(token.ID), tx.Now); err != nil {
		return err
	}
	tx.Seal()
	if err := tx.Log(ctx, audit.Event{Type: audit.TokenRevoked, By: &by, Before: audit.Snapshot(token)}, nil); err != nil {
		return err
	}
	_, err := cancelAsked(ctx, tx, by, "the requester's token was revoked", func(_ approval.Person, id auth.TokenID) bool { return id == token.ID })
	return err
}

// setConfigToken makes a secret the config's admin token, and revokes any that it replaces. An empty one only revokes.
// It returns what configTokens then holds.
func setConfigToken(ctx context.Context, tx *store.Tx, secret string) (map[string]auth.Token, error) {
	hash := auth.Hash(secret)
	earlier, err := configTokens.All(ctx, tx.Reader)
	if err != nil {
		return nil, err
	}
	for _, entry := range earlier {
		if entry.Name == hash {
			return map[string]auth.Token{hash: entry.Value}, nil
		}
		if err := dropToken(ctx, tx, configTokens, entry.Name, entry.Value, approval.Actor{Channel: "config", User: "gateway.auth.token"}); err != nil {
			return nil, err
		}
	}
	if secret == "" {
		return nil, nil
	}
	token := auth.Token{ID: auth.ConfigID, Name: "admin", Scope: auth.Admin}
	used, err := revokedTokens.Get(ctx, tx.Reader, string(token.ID))
	if err != nil {
		return nil, err
	}
	if used != nil {
		token.ID += auth.TokenID("-" + approval.NewID(approval.Exec))
	}
	return map[string]auth.Token{hash: token}, configTokens.Put(ctx, tx, hash, token)
}

// cancelAsked cancels the waiting requests, and closes the questions, of the owners or tokens that are gone. It counts the requests.
func cancelAsked(ctx context.Context, tx *store.Tx, by approval.Actor, why string, gone func(approval.Person, auth.TokenID) bool) (int, error) {
	if err := closeUnresolved(ctx, tx, 0, approval.Withdrawn, func(q *store.Question) bool { return gone(q.Owner, q.Requester) }); err != nil {
		return 0, err
	}
	asked := func(a *store.Approval) bool { return gone(a.Owner, a.Requester) }
	return cancelPending(ctx, tx, asked, ending{cause: approval.Revoked, by: &by, comment: why})
}

func revokedID(event *audit.Event) auth.TokenID { return fromSnapshot[auth.Token](event.Before).ID }

func (r *Router) announceTokens(ctx context.Context, tx *store.Tx) error {
	tokens, err := unannounced.All(ctx, tx.Reader)
	if err != nil {
		return err
	}
	for _, entry := range tokens {
		token := entry.Value
		r.Log.Info("token created", "id", token.ID, "name", token.Name, "scope", token.Scope)
		text := fmt.Sprintf("A new %s token, %s, was created on the gateway. If that was not you, run: bot token revoke %s", token.Scope, token.Name, token.ID)
		if err := r.tellOwners(ctx, tx, text); err != nil {
			return err
		}
		if err := unannounced.Delete(ctx, tx, entry.Name); err != nil {
			return err
		}
	}
	return nil
}

func (r *Router) tellOwners(ctx context.Context, tx *store.Tx, text string) error {
	for _, place := range route.OwnerPlaces(r.Config(), chat.Account{}) {
		if err := outbox.Notify(ctx, tx, []chat.Block{{Text: mask.Line(text)}}, place); err != nil {
			return err
		}
	}
	return nil
}
