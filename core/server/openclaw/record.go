package openclaw

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
	"approvalbot/core/policy/shell"
)

// orNull is text that the protocol writes as null when it is empty.
type orNull string

func (s orNull) MarshalJSON() ([]byte, error) {
	if s == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(s))
}

// shown escapes what a client could not show as it is.
func shown[T ~string](text T) orNull { return orNull(mask.Visible(string(text))) }

type lifetime struct {
	ID          approval.ID `json:"id"`
	CreatedAtMs int64       `json:"createdAtMs"`
	ExpiresAtMs int64       `json:"expiresAtMs"`
}

func lifetimeOf(r *approval.Record) lifetime {
	return lifetime{r.ID, r.CreatedAt.UnixMilli(), r.ExpiresAt.UnixMilli()}
}

// entry is a pending request, in a list or an event.
type entry struct {
	Kind approval.Kind `json:"approvalKind"`
	lifetime
	Request any `json:"request"`
}

func entryOf(r *approval.Record) entry { return entry{r.Kind, lifetimeOf(r), requestOf(r)} }

type resolution struct {
	ID         approval.ID       `json:"id"`
	Decision   approval.Decision `json:"decision"`
	ResolvedBy orNull            `json:"resolvedBy"`
	TS         int64             `json:"ts"`
	Request    any               `json:"request"`
}

func resolutionOf(r *approval.Record) resolution {
	e := resolution{ID: r.ID, Decision: cmp.Or(r.Decision, approval.Deny), TS: r.ResolvedAt.UnixMilli(), Request: requestOf(r)}
	if by := r.ResolvedBy; by != nil {
		e.ResolvedBy = shown(string(by.Channel) + ":" + string(by.User))
	}
	return e
}

// offer is what every description of a request has.
type offer struct {
	AgentID          orNull              `json:"agentId"`
	AllowedDecisions []approval.Decision `json:"allowedDecisions"`
}

type execFields struct {
	CommandPreview orNull `json:"commandPreview"`
	WarningText    orNull `json:"warningText"`
	Host           orNull `json:"host"`
	NodeID         orNull `json:"nodeId"`
	offer
}

func execFieldsOf(r *approval.Record) execFields {
	f := execFields{WarningText: shown(strings.Join(r.Warnings, "\n")), Host: shown(r.Host), offer: offer{shown(r.Agent), r.AllowedDecisions}}
	if node, ok := strings.CutPrefix(r.Host, nodePrefix); ok {
		f.Host, f.NodeID = "node", shown(node)
	}
	return f
}

type pluginFields struct {
	Title       orNull            `json:"title"`
	Description string            `json:"description"`
	Detail      orNull            `json:"detail,omitempty"`
	Severity    approval.Severity `json:"severity"`
	PluginID    orNull            `json:"pluginId"`
	ToolName    orNull            `json:"toolName"`
	offer
}

func pluginFieldsOf(r *approval.Record) pluginFields {
	return pluginFields{
		Title: shown(r.Title), Description: mask.Visible(cmp.Or(r.Description, r.Title)), Detail: shown(r.Detail), Severity: r.Severity,
		PluginID: shown(r.PluginID), ToolName: shown(r.Tool), offer: offer{shown(r.Agent), r.AllowedDecisions},
	}
}

type turnSource struct {
	SessionKey orNull `json:"sessionKey"`
	Channel    orNull `json:"turnSourceChannel"`
	Account    orNull `json:"turnSourceAccountId"`
	To         orNull `json:"turnSourceTo"`
	Thread     orNull `json:"turnSourceThreadId"`
}

// requestOf echoes what was asked.
func requestOf(r *approval.Record) any {
	origin := cmp.Or(r.Origin, &approval.Origin{})
	source := turnSource{shown(r.Session), shown(origin.Channel), shown(origin.Account), shown(origin.To), shown(origin.Thread)}
	if r.Kind == approval.Plugin {
		return struct {
			pluginFields
			turnSource
		}{pluginFieldsOf(r), source}
	}
	var envKeys []orNull
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		envKeys = append(envKeys, shown(name))
	}
	return struct {
		Command  orNull    `json:"command"`
		Cwd      orNull    `json:"cwd"`
		EnvKeys  []orNull  `json:"envKeys,omitempty"`
		Analysis *analysis `json:"commandAnalysis"`
		execFields
		turnSource
	}{shown(r.Command), shown(r.Cwd), envKeys, analyse(r), execFieldsOf(r), source}
}

// analysis is a hint for a client's display. Nothing is decided by it.
type analysis struct {
	Commands int      `json:"commandCount"`
	Nested   int      `json:"nestedCommandCount"`
	Risks    []string `json:"riskKinds"`
	Warnings []orNull `json:"warningLines"`
}

// analyse returns nil for a command that is not shell, or is long enough to nest without end.
func analyse(r *approval.Record) *analysis {
	const longest = 4096
	if len(r.Command) > longest {
		return nil
	}
	plan := shell.ReadText(r.Command)
	if plan.Unparsable() || plan.Gap(shell.TooDeep) != nil {
		return nil
	}
	// Simple commands and assignments count. What a wrapper such as env or sh -c starts does not.
	written := slices.DeleteFunc(plan.Calls, func(c *shell.Call) bool { return c.Parent != nil || c.Role == shell.Names && len(c.Env) == 0 })
	a := &analysis{Risks: []string{}, Warnings: []orNull{}}
	for _, c := range written {
		if slices.ContainsFunc(written, func(outer *shell.Call) bool { return outer.Span.Start < c.Span.Start && c.Span.End <= outer.Span.End }) {
			a.Nested, a.Risks = a.Nested+1, []string{"command-substitution"}
		} else {
			a.Commands++
		}
	}
	if r.Why != "" {
		a.Warnings = append(a.Warnings, shown(r.Why))
	}
	return a
}

type execPresentation struct {
	Kind        approval.Kind `json:"kind"`
	CommandText orNull        `json:"commandText"`
	execFields
}

func presentExec(r *approval.Record) execPresentation {
	return execPresentation{r.Kind, shown(r.Command), execFieldsOf(r)}
}

// snapshot is a request of either kind, in any state.
type snapshot struct {
	lifetime
	Status       approval.Status `json:"status"`
	Presentation any             `json:"presentation"`
	URLPath      string          `json:"urlPath"`

	ResolvedAtMs int64             `json:"resolvedAtMs,omitempty"`
	Reason       string            `json:"reason,omitempty"`
	Decision     approval.Decision `json:"decision,omitempty"`
	Source       struct {
		AgentID    orNull `json:"agentId"`
		SessionKey orNull `json:"sessionKey,omitempty"`
	} `json:"source,omitzero"`
	Resolver struct {
		Kind string `json:"kind"`
		ID   orNull `json:"id,omitempty"`
	} `json:"resolver,omitzero"`
}

func snapshotOf(r *approval.Record) snapshot {
	s := snapshot{lifetime: lifetimeOf(r), Status: r.Status, URLPath: "/approve/" + url.QueryEscape(string(r.ID))}
	if r.Kind == approval.Exec {
		s.Presentation = presentExec(r)
	} else {
		s.Presentation = struct {
			Kind approval.Kind `json:"kind"`
			pluginFields
		}{r.Kind, pluginFieldsOf(r)}
	}
	if r.Status == approval.Pending {
		return s
	}
	s.ResolvedAtMs, s.Reason, s.Decision = r.ResolvedAt.UnixMilli(), reasonOf(r), r.Decision
	s.Source.AgentID, s.Source.SessionKey = shown(r.Agent), shown(r.Session)
	switch by := r.ResolvedBy; {
	case by == nil:
		s.Resolver.Kind = "system"
	case by.Account != "":
		s.Resolver.Kind, s.Resolver.ID = "channel", shown(string(by.Channel)+":"+string(by.Account))
	default:
		s.Resolver.Kind, s.Resolver.ID = "runtime", shown(by.User)
	}
	return s
}

// reasonOf picks from the reasons that the protocol allows for each status.
func reasonOf(r *approval.Record) string {
	switch {
	case r.Status == approval.Expired:
		return "timeout"
	case r.Status == approval.Cancelled:
		return "run-aborted"
	case r.Status == approval.Denied && r.Cause == approval.NoRoute:
		return "no-route"
	}
	return "user"
}
