package api

import (
	"context"
	"net/http"

	"approvalbot/core/approval"
	"approvalbot/core/wire"
)

func status(ctx context.Context, c request) (any, error) { return c.router.Status(ctx) }

func listGrants(_ context.Context, c request) (any, error) {
	return wire.Page[approval.Grant]{Items: c.router.Grants(c.caller)}, nil
}

func addGrant(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in approval.Grant) (approval.Grant, error) { return c.router.AddGrant(ctx, c.caller, in) })
}

func revokeGrant(ctx context.Context, c request) (any, error) {
	return c.router.RevokeGrant(ctx, c.caller, approval.GrantID(c.PathValue("id")))
}

func getPolicy(ctx context.Context, c request) (any, error) {
	return c.router.Document(ctx, c.caller)
}

func setPolicy(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Policy) (wire.Policy, error) { return c.router.SetDocument(ctx, c.caller, in) })
}

func freeze(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Freeze) (wire.Status, error) {
		if err := c.router.SetFrozen(ctx, c.caller, c.Method == http.MethodPut, in.Reason); err != nil {
			return wire.Status{}, err
		}
		return c.router.Status(ctx)
	})
}
