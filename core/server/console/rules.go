package console

import (
	"maps"
	"net/http"
	"slices"

	"approvalbot/core/approval"
	"approvalbot/core/config"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// agentRules is what holds for one agent besides its grants and stored entries.
type agentRules struct {
	Agent approval.AgentID `json:"agentId"`
	// Modes are those in force: the stricter of the config's and the approvals document's.
	Modes exchange.Modes `json:"modes"`
	config.Tools
}

// rules lists the rules of all other agents under "*", and then of each that has its own, and the team rules.
// Like the document, it is for admins.
func (c *Console) rules(_ http.ResponseWriter, r *http.Request) (any, error) {
	cfg := c.router.Config()
	document, err := c.router.Document(r.Context(), callerOf(r))
	if err != nil {
		return nil, err
	}
	own := map[approval.AgentID]bool{}
	for _, agent := range cfg.Agents.List {
		own[agent.ID] = true
	}
	for id, agent := range document.File.Agents {
		if id != approval.EveryAgent && agent.Modes != (exchange.Modes{}) {
			own[id] = true
		}
	}
	page := struct {
		wire.Page[agentRules]
		Team []config.Rule `json:"teamRules"`
	}{Team: cfg.Approvals.Rules}
	for _, id := range append([]approval.AgentID{approval.EveryAgent}, slices.Sorted(maps.Keys(own))...) {
		tools := cfg.ToolsFor(id)
		page.Items = append(page.Items, agentRules{id, tools.Exec.Modes().Stricter(c.router.Modes(id)).Effective(), tools})
	}
	return page, nil
}
