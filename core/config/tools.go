package config

import (
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/setting"
)

// Tools is the policy for commands and for an agent's other tools.
type Tools struct {
	Exec   setting.ExecConfig   `json:"exec"`
	Plugin setting.PluginConfig `json:"plugin"`
}

// Skills says where the skills are that autoAllowSkills reads. Dirs are absolute once loaded.
type Skills struct {
	Dirs []string `json:"dirs"`
}

// Agents holds the settings that differ by agent.
type Agents struct {
	List []Agent `json:"list"`
}

// Agent is one agent's own settings, as written.
type Agent struct {
	ID    approval.AgentID `json:"id"`
	Tools Tools            `json:"tools"`
}

// ToolsFor returns the global policy with an agent's own settings laid over it.
func (c *Config) ToolsFor(id approval.AgentID) Tools {
	for i := range c.Agents.List {
		if agent := &c.Agents.List[i]; agent.ID == id {
			return Tools{Exec: c.Tools.Exec.Merge(agent.Tools.Exec), Plugin: c.Tools.Plugin.Merge(agent.Tools.Plugin)}
		}
	}
	return c.Tools
}

func (l *loader) checkTools(root node) error {
	for i, dir := range l.cfg.Skills.Dirs {
		l.cfg.Skills.Dirs[i] = l.file(dir)
	}
	listed := map[approval.AgentID]bool{}
	for i, agent := range l.cfg.Agents.List {
		n := root.at("agents.list").item(i)
		switch {
		case agent.ID == "":
			return n.errorf(`an agent needs an "id"`)
		case agent.ID == approval.EveryAgent:
			return n.Errorf("id", `settings for every agent go under the top-level "tools"`)
		case listed[agent.ID]:
			return n.Errorf("id", "the agent %q is listed twice; merge the two entries", agent.ID)
		}
		listed[agent.ID] = true
		if err := checkExec(agent.Tools.Exec, n.at("tools.exec")); err != nil {
			return err
		}
	}
	return checkExec(l.cfg.Tools.Exec, root.at("tools.exec"))
}

// checkExec gives the first of policy's complaints, which read "key: problem", its line.
func checkExec(exec setting.ExecConfig, n node) error {
	err := exec.Validate()
	if err == nil {
		return nil
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	key, problem, _ := strings.Cut(first, ": ")
	return n.Errorf(key, "%s", problem)
}
