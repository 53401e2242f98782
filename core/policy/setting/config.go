// Package setting defines the config keys under tools.exec and tools.plugin: their types, how an agent's
// settings lie over the global ones, and which values are valid. It decides nothing.
package setting

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/policy/arguments"
	"approvalbot/core/policy/exchange"
)

// ExecConfig is tools.exec. A zero or nil field is unset; an empty list is set.
type ExecConfig struct {
	Security        exchange.Security `json:"security,omitempty"`
	Ask             exchange.AskMode  `json:"ask,omitempty"`
	AskFallback     exchange.Security `json:"askFallback,omitempty"`
	AutoAllowSkills *bool             `json:"autoAllowSkills,omitempty"`

	Allowlist []Entry `json:"allowlist,omitzero"`
	Denylist  []Entry `json:"denylist,omitzero"`

	SafeBins           []string           `json:"safeBins,omitzero"`
	SafeBinProfiles    map[string]Profile `json:"safeBinProfiles,omitzero"`
	SafeBinTrustedDirs []TrustedDir       `json:"safeBinTrustedDirs,omitzero"`

	StrictInlineEval *bool          `json:"strictInlineEval,omitempty"`
	RawShell         RawShell       `json:"rawShell,omitempty"`
	UnboundRuntime   UnboundRuntime `json:"unboundRuntime,omitempty"`
	AllowAlwaysScope AlwaysScope    `json:"allowAlwaysScope,omitempty"`

	Preset      Preset    `json:"preset,omitempty"`
	HarmlessEnv []EnvName `json:"harmlessEnv,omitzero"`
	// WritableDirs may take redirected output. A relative one is inside the project.
	WritableDirs []string `json:"writableDirs,omitzero"`
	// OfferGrant is the lifetime of the prefix grant that a card suggests. "0s" suggests none.
	OfferGrant *approval.Duration `json:"offerGrant,omitempty"`
}

// Entry is a line of the allowlist or the denylist.
type Entry struct {
	Pattern    Glob   `json:"pattern"`
	ArgPattern Regexp `json:"argPattern,omitzero"`
}

// Profile says which arguments a safe bin may have. The zero value allows none.
type Profile struct {
	MinPositional     int      `json:"minPositional,omitempty"`
	MaxPositional     int      `json:"maxPositional,omitempty"`
	AllowedValueFlags []string `json:"allowedValueFlags,omitempty"`
	DeniedFlags       []string `json:"deniedFlags,omitempty"`
}

// Merge lays an agent's settings over c. A key that the agent sets replaces the global one, except that
// profiles are replaced one by one and the denylist only grows.
func (c ExecConfig) Merge(agent ExecConfig) ExecConfig {
	profiles := map[string]Profile{}
	maps.Copy(profiles, c.SafeBinProfiles)
	maps.Copy(profiles, agent.SafeBinProfiles)
	return ExecConfig{
		Security:           cmp.Or(agent.Security, c.Security),
		Ask:                cmp.Or(agent.Ask, c.Ask),
		AskFallback:        cmp.Or(agent.AskFallback, c.AskFallback),
		AutoAllowSkills:    cmp.Or(agent.AutoAllowSkills, c.AutoAllowSkills),
		Allowlist:          listOr(agent.Allowlist, c.Allowlist),
		Denylist:           slices.Concat(c.Denylist, agent.Denylist),
		SafeBins:           listOr(agent.SafeBins, c.SafeBins),
		SafeBinProfiles:    profiles,
		SafeBinTrustedDirs: listOr(agent.SafeBinTrustedDirs, c.SafeBinTrustedDirs),
		StrictInlineEval:   cmp.Or(agent.StrictInlineEval, c.StrictInlineEval),
		RawShell:           cmp.Or(agent.RawShell, c.RawShell),
		UnboundRuntime:     cmp.Or(agent.UnboundRuntime, c.UnboundRuntime),
		AllowAlwaysScope:   cmp.Or(agent.AllowAlwaysScope, c.AllowAlwaysScope),
		Preset:             cmp.Or(agent.Preset, c.Preset),
		HarmlessEnv:        listOr(agent.HarmlessEnv, c.HarmlessEnv),
		WritableDirs:       listOr(agent.WritableDirs, c.WritableDirs),
		OfferGrant:         cmp.Or(agent.OfferGrant, c.OfferGrant),
	}
}

func listOr[T any](list, unset []T) []T {
	if list == nil {
		return unset
	}
	return list
}

// Describe is the entry as a message names it.
func (e Entry) Describe() string {
	return strings.TrimSpace(string(e.Pattern) + " " + e.ArgPattern.String())
}

// Modes returns the keys that the approvals document can set too.
func (c ExecConfig) Modes() exchange.Modes {
	return exchange.Modes{Security: c.Security, Ask: c.Ask, AskFallback: c.AskFallback, AutoAllowSkills: c.AutoAllowSkills}
}

// PluginConfig is tools.plugin.
type PluginConfig struct {
	// Rules apply whatever their order: of those that match, the strictest wins.
	Rules []ToolRule `json:"rules,omitzero"`
}

// ToolRule decides an agent's tool calls by the tool's name, and the paths and arguments that it is given.
type ToolRule struct {
	// Tool matches the tool's name. Unset, it matches every tool.
	Tool Glob `json:"tool,omitzero"`
	// Path is absolute, starts with ~/, or is relative to the project. Unset, it matches every call.
	Path Glob `json:"path,omitzero"`
	// Arguments must all pass. A call that they cannot be tested on asks.
	Arguments arguments.Tests `json:"arguments,omitempty"`
	// Action is deny when it is unset.
	Action exchange.Outcome `json:"action"`
}

// Merge lays an agent's rules over c. They replace the global ones, except those that deny.
func (c PluginConfig) Merge(agent PluginConfig) PluginConfig {
	if agent.Rules == nil {
		return c
	}
	denials := slices.DeleteFunc(slices.Clone(c.Rules), func(r ToolRule) bool { return r.Action != exchange.Deny })
	return PluginConfig{Rules: append(denials, agent.Rules...)}
}

// WithPreset fills the keys that the preset gives other defaults.
func (c ExecConfig) WithPreset() ExecConfig {
	if c.Preset != PresetCoding {
		return c
	}
	return ExecConfig{
		StrictInlineEval: new(true), UnboundRuntime: UnboundAsk, OfferGrant: new(approval.Duration(time.Hour)),
	}.Merge(c)
}
