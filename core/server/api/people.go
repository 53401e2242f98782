package api

import (
	"context"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/wire"
)

// asAdmin makes an endpoint of a call that manages tokens or people.
func asAdmin(serve func(context.Context, request, core.Admin) (any, error)) func(context.Context, request) (any, error) {
	return func(ctx context.Context, c request) (any, error) {
		admin, err := c.router.Admin(c.caller)
		if err != nil {
			return nil, err
		}
		return serve(ctx, c, admin)
	}
}

func listTokens(ctx context.Context, _ request, admin core.Admin) (any, error) {
	tokens, err := admin.Tokens(ctx)
	return wire.Page[auth.Token]{Items: tokens}, err
}

func createToken(ctx context.Context, c request, admin core.Admin) (any, error) {
	return withBody(c, func(in auth.Token) (wire.NewToken, error) { return admin.CreateToken(ctx, in) })
}

func revokeToken(ctx context.Context, c request, admin core.Admin) (any, error) {
	return admin.RevokeToken(ctx, c.PathValue("id"))
}

func listPeople(ctx context.Context, _ request, admin core.Admin) (any, error) {
	people, err := admin.People(ctx)
	return wire.Page[wire.Person]{Items: people}, err
}

func removePerson(ctx context.Context, c request, admin core.Admin) (any, error) {
	return admin.RemovePerson(ctx, approval.Person(c.PathValue("name")))
}

func invite(ctx context.Context, c request, admin core.Admin) (any, error) {
	return withBody(c, func(in wire.Invite) (wire.Invitation, error) { return admin.Invite(ctx, in) })
}

func join(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Join) (wire.NewToken, error) { return c.router.Join(ctx, in) })
}
