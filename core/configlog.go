package core

import (
	"bytes"
	"context"
	"encoding/json"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// lastPolicy is the policyView that was last in force, so that an edit between two starts is logged too.
const lastPolicy store.Bucket[json.RawMessage] = "config"

// policyView is all of a config that says what passes and who may answer. It holds no credentials.
type policyView struct {
	Tools     config.Tools                           `json:"tools"`
	Agents    config.Agents                          `json:"agents"`
	Skills    config.Skills                          `json:"skills"`
	Approvals config.Approvals                       `json:"approvals"`
	Audit     config.Audit                           `json:"audit"`
	Owners    []string                               `json:"owners"`
	AllowFrom map[approval.Channel][]approval.UserID `json:"allowFrom"`
	People    map[string]approval.Person             `json:"people"`
	Accounts  map[string]chat.Access                 `json:"accounts"`
}

func (r *Router) logConfig(ctx context.Context, set *settings) error {
	view := policyView{
		Tools: set.Tools, Agents: set.Agents, Skills: set.Skills, Approvals: set.Approvals, Audit: set.Audit,
		AllowFrom: set.Commands.AllowFrom, People: map[string]approval.Person{}, Accounts: map[string]chat.Access{},
	}
	for _, owner := range set.Commands.Owners {
		view.Owners = append(view.Owners, owner.String())
	}
	for identity, person := range set.People {
		view.People[identity.String()] = person
	}
	for _, account := range set.Accounts {
		view.Accounts[account.String()] = account.Adapter.Access()
	}
	event := audit.Event{Type: audit.ConfigChanged, After: audit.Snapshot(view)}
	return r.store.Write(ctx, func(tx *store.Tx) error {
		const name = "policy"
		before, err := lastPolicy.Get(ctx, tx.Reader, name)
		if before != nil {
			event.Before = *before
		}
		if err != nil || bytes.Equal(event.Before, event.After) {
			return err
		}
		if err := lastPolicy.Put(ctx, tx, name, event.After); err != nil {
			return err
		}
		return tx.Log(ctx, event, nil)
	})
}
