package core

import (
	"cmp"
	"context"
	"slices"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

// Admin manages tokens and people. It needs no running gateway: whoever can open
// the store may make one, and every gateway on that store follows its changes.
type Admin struct {
	Store *store.Store
	// Config needs only its people, groups and approvals.
	Config *config.Config
	// By is who the log says made each change.
	By approval.Actor
}

// Admin returns the Admin for a caller with an admin token.
func (r *Router) Admin(caller auth.Caller) (Admin, error) {
	if caller.Via == "console" {
		// A browser only borrows a token, and could otherwise make one that outlives the loan.
		return Admin{}, fault.New(fault.Forbidden, "tokens and people are managed with `bot token` and `bot people`, not from a console session")
	}
	return Admin{Store: r.store, Config: r.Config(), By: caller.Actor()}, caller.Need(auth.Admin)
}

// CreateToken issues a token.
func (a Admin) CreateToken(ctx context.Context, token auth.Token) (wire.NewToken, error) {
	secret, err := CreateToken(ctx, a.Store, &token, a.By)
	return wire.NewToken{Token: token, Secret: secret}, err
}

// Tokens lists the tokens, oldest first.
func (a Admin) Tokens(ctx context.Context) ([]auth.Token, error) {
	tokens, err := store.Tokens.Values(ctx, a.Store.Reader)
	slices.SortFunc(tokens, func(x, y auth.Token) int { return cmp.Or(x.CreatedAt.Compare(y.CreatedAt), cmp.Compare(x.ID, y.ID)) })
	return tokens, err
}

// RevokeToken revokes the token with an id, or the only one with that name.
func (a Admin) RevokeToken(ctx context.Context, name string) (auth.Token, error) {
	return RevokeToken(ctx, a.Store, name, a.By)
}
