package matrix

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
)

// Bounds, in bytes of JSON, that keep the metadata under 18,000 in all.
const (
	maxCommand     = 8000
	maxDescription = 2000
	maxField       = 500

	shortened = "… [shortened]"
)

// metadata is com.openclaw.approval, which clients made for OpenClaw draw as a card.
type metadata struct {
	Version          int                 `json:"version"`
	Type             string              `json:"type"`
	ID               approval.ID         `json:"id"`
	State            approval.Status     `json:"state"`
	Kind             approval.Kind       `json:"kind"`
	Phase            approval.Status     `json:"phase"`
	Title            string              `json:"title"`
	Description      string              `json:"description,omitempty"`
	ExpiresAtMs      int64               `json:"expiresAtMs"`
	Details          []detail            `json:"metadata"`
	AllowedDecisions []approval.Decision `json:"allowedDecisions"`
	Actions          []action            `json:"actions"`
	AgentID          string              `json:"agentId,omitempty"`

	CommandText string   `json:"commandText,omitempty"`
	Cwd         string   `json:"cwd,omitempty"`
	EnvKeys     []string `json:"envKeys,omitempty"`
	Host        string   `json:"host,omitempty"`
	SessionKey  string   `json:"sessionKey,omitempty"`

	Severity approval.Severity `json:"severity,omitempty"`
	PluginID string            `json:"pluginId,omitempty"`
	ToolName string            `json:"toolName,omitempty"`
}

type detail struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

type action struct {
	Decision approval.Decision `json:"decision"`
	Label    string            `json:"label"`
	Style    string            `json:"style"`
	Command  string            `json:"command"`
}

func describe(r *approval.Record) *metadata {
	m := &metadata{
		Version: 1, Type: "approval.request", ID: r.ID, Kind: r.Kind, State: approval.Pending, Phase: approval.Pending,
		ExpiresAtMs: r.ExpiresAt.UnixMilli(), AgentID: display(string(r.Agent), maxField),
		AllowedDecisions: []approval.Decision{}, Actions: []action{},
	}
	for _, a := range []action{
		{Decision: approval.AllowOnce, Label: "Allow Once", Style: "success"},
		{Decision: approval.AllowAlways, Label: "Allow Always", Style: "primary"},
		{Decision: approval.Deny, Label: "Deny", Style: "danger"},
	} {
		if r.Allows(a.Decision) {
			a.Command = fmt.Sprintf("/approve %s %s", r.ID, a.Decision)
			m.AllowedDecisions, m.Actions = append(m.AllowedDecisions, a.Decision), append(m.Actions, a)
		}
	}

	var details []detail
	if r.Kind == approval.Exec {
		m.Title, m.Description = "Exec Approval Required", "A command needs your approval."
		m.CommandText = display(r.Command, maxCommand)
		m.Cwd, m.Host = display(r.Cwd, maxField), display(r.Host, maxField)
		m.SessionKey = display(string(r.Session), maxField)
		keys := display(strings.Join(slices.Sorted(maps.Keys(r.Env)), ", "), maxField)
		if keys != "" {
			m.EnvKeys = strings.Split(keys, ", ")
		}
		details = []detail{{"Agent", m.AgentID}, {"CWD", m.Cwd}, {"Host", m.Host}, {"Env Overrides", keys}}
	} else {
		m.Title, m.Description = display(r.Title, maxField), display(r.Description, maxDescription)
		m.Severity = cmp.Or(r.Severity, approval.Warning)
		m.PluginID, m.ToolName = display(r.PluginID, maxField), display(r.Tool, maxField)
		severity := strings.ToUpper(string(m.Severity[:1])) + string(m.Severity[1:])
		details = []detail{{"Severity", severity}, {"Tool", m.ToolName}, {"Plugin", m.PluginID}, {"Agent", m.AgentID}}
	}
	m.Details = slices.DeleteFunc(details, func(d detail) bool { return d.Value == "" })
	return m
}

// display makes invisible characters visible, since a client shows these fields
// in place of the text, and marks a cut.
func display(text string, limit int) string {
	text = mask.Visible(text)
	for i, r := range text {
		limit -= runeSize(r)
		if limit < 0 {
			return text[:i] + shortened
		}
	}
	return text
}
