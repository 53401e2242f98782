package core

import (
	"fmt"
	"log/slog"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"approvalbot/core/approval"
	"approvalbot/core/config"
	"approvalbot/core/policy"
	"approvalbot/core/policy/host"
)

// compiledAgents bounds the cache, since a local requester may call itself anything.
const compiledAgents = 1024

// Rulebook compiles one config into each agent's rules, when that agent first asks.
type Rulebook struct {
	cfg       *config.Config
	skillBins []string
	protected []string
	agents    *lru.Cache[approval.AgentID, *policy.Rules]
}

// NewRulebook compiles the configured agents' rules, so that a fault in them shows now.
func NewRulebook(cfg *config.Config, stateDir string, log *slog.Logger) (*Rulebook, error) {
	agents, err := lru.New[approval.AgentID, *policy.Rules](compiledAgents)
	if err != nil {
		return nil, err
	}
	b := &Rulebook{cfg: cfg, agents: agents, protected: append(slices.Clone(cfg.SecretFiles), stateDir)}
	if cfg.Path != "" {
		b.protected = append(b.protected, cfg.Path)
	}
	b.skillBins, err = host.SkillBins(cfg.Skills.Dirs)
	if err != nil {
		log.Warn("some skills cannot be read, and allow nothing", "err", err)
	}
	for _, agent := range append([]config.Agent{{ID: approval.DefaultAgent}}, cfg.Agents.List...) {
		if _, err := b.For(agent.ID); err != nil {
			return nil, &config.Error{File: cfg.Path, Err: err}
		}
	}
	return b, nil
}

// For returns an agent's rules.
func (b *Rulebook) For(agent approval.AgentID) (*policy.Rules, error) {
	if rules, ok := b.agents.Get(agent); ok {
		return rules, nil
	}
	tools := b.cfg.ToolsFor(agent)
	var patterns []string
	for _, entry := range tools.Exec.Allowlist {
		patterns = append(patterns, string(entry.Pattern))
	}
	rules, err := policy.Compile(policy.Setup{
		Agent: agent, Exec: tools.Exec, Plugin: tools.Plugin, SkillBins: b.skillBins, Protected: host.Spellings(b.protected),
		Team: teamRules(b.cfg), Links: host.Links(patterns, b.cfg.Path),
	})
	if err != nil {
		return nil, fmt.Errorf("the policy of agent %q: %w", agent, err)
	}
	b.agents.Add(agent, rules)
	return rules, nil
}

func teamRules(cfg *config.Config) []policy.TeamRule {
	var rules []policy.TeamRule
	for _, rule := range cfg.Approvals.Rules {
		rules = append(rules, policy.TeamRule{
			Name: rule.Name, Agents: rule.Match.Agents, Kind: rule.Match.Kind, Command: rule.Match.Command,
			Dirs: rule.Match.Dirs, Strict: rule.Strict(),
		})
	}
	return rules
}
