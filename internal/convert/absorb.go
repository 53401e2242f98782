package convert

import (
	"maps"
	"slices"
	"strconv"

	"approvalbot/core/approval"
	"approvalbot/core/config"
	"approvalbot/core/config/json5"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// absorb writes the approvals document into the config, so that it holds with an empty store too.
func (c *converter) absorb(cfg *config.Config, document wire.Document) {
	agents := document.Agents
	// OpenClaw reads the agent "default" as "main".
	if legacy, ok := agents["default"]; ok {
		main := agents[approval.DefaultAgent]
		agents[approval.DefaultAgent] = wire.DocumentAgent{Modes: legacy.Merge(main.Modes), Allowlist: slices.Concat(main.Allowlist, legacy.Allowlist)}
		delete(agents, "default")
	}
	everyone := agents[approval.EveryAgent]
	stored := document.Defaults.Merge(everyone.Modes)
	c.report.Entries = len(everyone.Allowlist)
	c.write(func() *json5.Value { return c.root }, cfg.Tools.Exec.Modes().Stricter(stored), everyone.Allowlist)

	written, ids := map[approval.AgentID]*json5.Value{}, slices.Collect(maps.Keys(agents))
	for i, agent := range cfg.Agents.List {
		written[agent.ID], ids = c.root.Get("agents", "list").Items[i], append(ids, agent.ID)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if id == approval.EveryAgent {
			continue
		}
		own := agents[id]
		var entries []wire.DocumentEntry
		c.report.Entries += len(own.Allowlist)
		if len(own.Allowlist) > 0 {
			// An agent's list replaces the global one, where OpenClaw adds to it.
			entries = slices.Concat(everyone.Allowlist, own.Allowlist)
		}
		modes := cfg.ToolsFor(id).Exec.Modes().Stricter(stored.Merge(own.Modes))
		if own.Modes == (exchange.Modes{}) && written[id].Get("tools", "exec") == nil {
			modes = exchange.Modes{} // it inherits the same
		}
		c.write(func() *json5.Value {
			if written[id] == nil {
				written[id] = object()
				set(written[id], "id", text(string(id)))
				set(ensure(c.root, "agents"), "list", merge(c.root.Get("agents", "list"), list(written[id])))
			}
			return written[id]
		}, modes, entries)
	}
}

// write sets the policy of the whole config or of one agent, whose object is made only if it is needed.
func (c *converter) write(owner func() *json5.Value, modes exchange.Modes, entries []wire.DocumentEntry) {
	if modes == (exchange.Modes{}) && len(entries) == 0 {
		return
	}
	exec, added := ensure(owner(), "tools", "exec"), list()
	setModes(exec, modes)
	for _, entry := range entries {
		item := object()
		set(item, "pattern", text(entry.Pattern))
		if entry.ArgPattern != "" {
			set(item, "argPattern", text(entry.ArgPattern))
		}
		added.Items = append(added.Items, item)
	}
	if len(entries) > 0 {
		set(exec, "allowlist", merge(exec.Get("allowlist"), added))
	}
	if skills := modes.AutoAllowSkills; skills != nil && *skills {
		c.differs("autoAllowSkills covers only the skills under skills.dirs; list their folders there.")
	}
}

func setModes(exec *json5.Value, m exchange.Modes) {
	for _, mode := range [][2]string{{"security", string(m.Security)}, {"ask", string(m.Ask)}, {"askFallback", string(m.AskFallback)}} {
		if mode[1] != "" {
			set(exec, mode[0], text(mode[1]))
		}
	}
	if m.AutoAllowSkills != nil {
		set(exec, "autoAllowSkills", &json5.Value{Kind: json5.Bool, Text: strconv.FormatBool(*m.AutoAllowSkills)})
	}
}
