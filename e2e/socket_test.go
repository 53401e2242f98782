package e2e

import (
	"errors"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

func TestTheSocketAloneAsksAndWaitsButDecidesAndAdministersNothing(t *testing.T) {
	t.Parallel()
	g := bottest.New(t, "")
	dir := g.Home + "/state"
	g.Env = append(g.Env, "APPROVALBOT_STATE_DIR="+dir)
	g.Serve()
	g.Attach()
	ctx, local := t.Context(), client.Local(dir, "")
	defer local.Close()
	ticket, err := local.Question(ctx, wire.Caller{}, approval.Subject{Title: "Deploy?"}, wire.Options{})
	if err != nil {
		t.Fatal(err)
	}
	forbidden := func(_ any, err error) {
		t.Helper()
		if fault.CodeOf(err) != fault.Forbidden {
			t.Errorf("got %v", err)
		}
	}
	forbidden(local.Decide(ctx, ticket.Approval.ID, wire.Answer{Decision: approval.AllowOnce}))
	forbidden(local.AddGrant(ctx, approval.Grant{Pattern: "**"}))
	forbidden(local.SetPolicy(ctx, wire.Policy{}))
	forbidden(local.Unfreeze(ctx))

	g.Operator("deny", string(ticket.Approval.ID)).Expect(0)
	if _, refused := errors.AsType[*client.Refusal](ticket.Await(ctx)); !refused {
		t.Error("the socket did not hear of the denial")
	}
}
