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
	Groups    map[approval.Person][]approval.Person  `json:"groups,omitempty"`
	Accounts  map[string]chat.Access                 `json:"accounts"`
}

// viewOf returns a config's policyView as JSON.
func viewOf(cfg *config.Config) json.RawMessage {
	view := policyView{
		Tools: cfg.Tools, Agents: cfg.Agents, Skills: cfg.Skills, Approvals: cfg.Approvals, Audit: cfg.Audit, Groups: cfg.Groups,
		AllowFrom: cfg.Commands.AllowFrom, People: map[string]approval.Person{}, Accounts: map[string]chat.Access{},
	}
	for _, owner := range cfg.Commands.Owners {
		view.Owners = append(view.Owners, owner.String())
	}
	for identity, person := range cfg.People {
		view.People[identity.String()] = person
	}
	for _, account := range cfg.Accounts {
		view.Accounts[account.String()] = account.Adapter.Access()
	}
	return audit.Snapshot(view)
}

func logConfig(ctx context.Context, tx *store.Tx, view json.RawMessage) error {
	const name = "policy"
	event := audit.Event{Type: audit.ConfigChanged, After: view}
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
}
