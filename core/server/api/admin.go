package api

import (
	"context"
	"net/http"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
)

func status(ctx context.Context, c call) (any, error) { return c.router.Status(ctx) }

func listGrants(_ context.Context, c call) (any, error) {
	return wire.Page[approval.Grant]{Items: c.router.Policy().Grants(c.caller)}, nil
}

func addGrant(ctx context.Context, c call) (any, error) {
	return withBody(c, func(in approval.Grant) (approval.Grant, error) { return c.router.Policy().AddGrant(ctx, c.caller, in) })
}

func revokeGrant(ctx context.Context, c call) (any, error) {
	return c.router.Policy().RevokeGrant(ctx, c.caller, approval.GrantID(c.PathValue("id")))
}

func getPolicy(ctx context.Context, c call) (any, error) {
	return c.router.Policy().Document(ctx, c.caller)
}

func setPolicy(ctx context.Context, c call) (any, error) {
	return withBody(c, func(in wire.Policy) (wire.Policy, error) { return c.router.Policy().SetDocument(ctx, c.caller, in) })
}

func freeze(ctx context.Context, c call) (any, error) {
	return withBody(c, func(in wire.Freeze) (wire.Status, error) {
		if err := c.router.Policy().SetFrozen(ctx, c.caller, c.Method == http.MethodPut, in.Reason); err != nil {
			return wire.Status{}, err
		}
		return c.router.Status(ctx)
	})
}
