package core

import (
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/config"
	"approvalbot/core/fault"
	"approvalbot/core/store"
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
