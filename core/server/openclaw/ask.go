package openclaw

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

const (
	pluginPrefix = "plugin:"
	// nodePrefix keeps a node's id in the record's host.
	nodePrefix = "node:"

	maxTitle          = 80
	maxDescription    = 512
	maxDetail         = 16_384
	maxWarning        = 4096
	pluginLifetime    = 120_000
	maxPluginLifetime = 600_000
)

// askParams are what both kinds of request take.
type askParams struct {
	AgentID    approval.AgentID    `json:"agentId"`
	SessionKey approval.SessionKey `json:"sessionKey"`
	Channel    approval.Channel    `json:"turnSourceChannel"`
	Account    approval.AccountID  `json:"turnSourceAccountId"`
	To         approval.Word       `json:"turnSourceTo"`
	Thread     approval.Word       `json:"turnSourceThreadId"`
	Devices    []approval.DeviceID `json:"approvalReviewerDeviceIds"`
	// Scope describes the action's reach, such as a payment's amount.
	Scope     *json.RawMessage `json:"scope"`
	TimeoutMs *int64           `json:"timeoutMs"`
	TwoPhase  bool             `json:"twoPhase"`

	ToolCallID ignored
}

type execParams struct {
	askParams
	ID      approval.ID       `json:"id"`
	Command string            `json:"command"`
	Cwd     string            `json:"cwd"`
	Env     map[string]string `json:"env"`
	Host    string            `json:"host"`
	NodeID  string            `json:"nodeId"`
	Plan    *struct {
		CommandText string              `json:"commandText"`
		Cwd         string              `json:"cwd"`
		AgentID     approval.AgentID    `json:"agentId"`
		SessionKey  approval.SessionKey `json:"sessionKey"`

		Argv, CommandPreview, PolicySnapshot, MutableFileOperand ignored
	} `json:"systemRunPlan"`
	Ask         exchange.AskMode    `json:"ask"`
	Unavailable []approval.Decision `json:"unavailableDecisions"`
	Warning     string              `json:"warningText"`

	RequireRoute *bool `json:"requireDeliveryRoute"`
	Suppress     bool  `json:"suppressDelivery"`
	ClientsOnly  bool  `json:"deliverToApprovalClientsOnly"`

	CommandArgv, CommandSpans, Security, ResolvedPath, SessionID, RunID ignored
}

func (c *methodCall) requestExec(ctx context.Context, kind approval.Kind, p *execParams) (any, error) {
	if p.Host == "node" {
		switch {
		case p.NodeID == "":
			return nil, invalid("", "nodeId is required for host=node")
		case p.Plan == nil:
			return nil, invalid("", "systemRunPlan is required for host=node")
		}
		// The plan is what the node will run.
		p.Host, p.Command, p.Cwd = nodePrefix+p.NodeID, p.Plan.CommandText, cmp.Or(p.Plan.Cwd, p.Cwd)
		p.AgentID, p.SessionKey = cmp.Or(p.Plan.AgentID, p.AgentID), cmp.Or(p.Plan.SessionKey, p.SessionKey)
	}
	switch {
	case p.ID != "" && (!p.ID.Valid() || strings.HasPrefix(string(p.ID), pluginPrefix)):
		return nil, invalid("INVALID_APPROVAL_ID", "approval id must be 1-128 of A-Z a-z 0-9 . _ : -, must not be . or .., and must not start with plugin:")
	case strings.TrimSpace(p.Command) == "":
		return nil, c.badParams("command is required")
	case len(p.Command) > exchange.MaxCommandBytes:
		return nil, invalid("EXEC_APPROVAL_COMMAND_DISPLAY_LIMIT", "command exceeds the limit of 256 KiB; put it in a script")
	case slices.ContainsFunc(p.Unavailable, func(d approval.Decision) bool { return d != approval.AllowAlways }):
		return nil, c.badParams("unavailableDecisions can hold only allow-always")
	}
	request := core.Direct{ID: p.ID, Silent: p.Suppress, NoChats: p.ClientsOnly, Unrouted: p.RequireRoute != nil && !*p.RequireRoute}
	if request.ID == "" {
		request.ID = approval.ID(uuid.NewString())
	}
	request.Subject = approval.Subject{Kind: kind, Command: p.Command, Cwd: p.Cwd, Env: p.Env, Host: p.Host}
	request.AllowedDecisions = approval.Decisions
	if p.Ask == exchange.AskAlways || len(p.Unavailable) > 0 {
		request.AllowedDecisions = []approval.Decision{approval.AllowOnce, approval.Deny}
	}
	if p.Warning != "" {
		request.Warnings = []string{p.Warning}
	}
	return c.ask(ctx, request, &p.askParams)
}

type pluginParams struct {
	askParams
	Title       string              `json:"title"`
	Description string              `json:"description"`
	Detail      string              `json:"detail"`
	Severity    approval.Severity   `json:"severity"`
	PluginID    string              `json:"pluginId"`
	ToolName    string              `json:"toolName"`
	Allowed     []approval.Decision `json:"allowedDecisions"`
	MCPTool     *struct {
		Server string `json:"server"`
		Tool   string `json:"tool"`
	} `json:"mcpTool"`
}

func (c *methodCall) requestPlugin(ctx context.Context, kind approval.Kind, p *pluginParams) (any, error) {
	switch {
	case p.Title == "" || utf8.RuneCountInString(p.Title) > maxTitle:
		return nil, c.badParams("title must have 1 to %d characters", maxTitle)
	case p.Description == "" || utf8.RuneCountInString(p.Description) > maxDescription:
		return nil, c.badParams("description must have 1 to %d characters", maxDescription)
	case utf8.RuneCountInString(p.Detail) > maxDetail:
		return nil, c.badParams("detail must have at most %d characters", maxDetail)
	case p.TimeoutMs != nil && *p.TimeoutMs > maxPluginLifetime:
		return nil, c.badParams("timeoutMs must be at most %d", maxPluginLifetime)
	}
	if p.ToolName == "" && p.MCPTool != nil {
		p.ToolName = p.MCPTool.Server + "/" + p.MCPTool.Tool
	}
	return c.ask(ctx, core.Direct{ID: approval.ID(pluginPrefix + uuid.NewString()), Ask: wire.Ask{
		Subject: approval.Subject{
			Kind: kind, Title: p.Title, Description: p.Description, Detail: p.Detail,
			Severity: p.Severity, PluginID: p.PluginID, Tool: p.ToolName,
		},
		Options: wire.Options{TimeoutMs: pluginLifetime, AllowedDecisions: p.Allowed},
	}}, &p.askParams)
}

// ask makes a request and answers with its end, and first with its acceptance if the client wants that.
func (c *methodCall) ask(ctx context.Context, request core.Direct, p *askParams) (any, error) {
	if err := c.mayAsk(); err != nil {
		return nil, err
	}
	request.Remembers = true // OpenClaw keeps allow-always on its own side
	request.Agent, request.Session, request.Devices = p.AgentID, p.SessionKey, p.Devices
	if p.TimeoutMs != nil {
		request.TimeoutMs = *p.TimeoutMs
		if request.TimeoutMs < 1 {
			return nil, c.badParams("timeoutMs must be positive")
		}
	}
	// A turn can come from where no chat is, such as OpenClaw's "webchat".
	if p.Channel != "" && c.router.Config().Account(p.Channel, "") != nil {
		request.Origin = &approval.Origin{Channel: p.Channel, Account: p.Account, To: p.To, Thread: p.Thread}
	}
	if p.Scope != nil {
		request.Warnings = append(request.Warnings, "Scope: "+string(*p.Scope))
	}
	if slices.ContainsFunc(request.Warnings, func(warning string) bool { return len(warning) > maxWarning }) {
		return nil, c.badParams("warningText and scope must each be at most %d bytes", maxWarning)
	}
	r, err := c.router.CreateAndWait(ctx, c.asker, request, func(r *approval.Record) {
		if p.TwoPhase {
			c.answer(c.ID, acceptance{Status: "accepted", lifetime: lifetimeOf(r), DeliveryRoute: routeOf(r)}, nil)
		}
		c.beginWait()
	})
	if fault.CodeOf(err) == fault.Conflict {
		return nil, invalid("", "approval id already pending")
	} else if err != nil {
		return nil, err
	}
	return verdictOf(r), nil
}

type idParams struct {
	ID approval.ID `json:"id"`
}

func (c *methodCall) waitDecision(ctx context.Context, kind approval.Kind, p *idParams) (any, error) {
	r, err := c.find(ctx, c.asker, p.ID, exactly(p.ID, kind), invalid("", "approval expired or not found"))
	if err != nil {
		return nil, err
	}
	if !core.Ended(r) {
		if err := c.mayWait(); err != nil {
			return nil, err
		}
		c.beginWait()
		r, err = c.router.Wait(ctx, c.asker, r.ID, math.MaxInt64, core.Ended)
		if err != nil {
			return nil, err
		}
	}
	v := verdictOf(r)
	v.TerminalReason = reasonOf(r)
	return v, nil
}

type acceptance struct {
	Status string `json:"status"`
	lifetime
	DeliveryRoute string `json:"deliveryRoute"`
}

func routeOf(r *approval.Record) string {
	switch {
	case len(r.Surfaces) > 0 || slices.ContainsFunc(r.Deliveries, func(d approval.Delivery) bool { return d.Style == approval.Card }):
		return "approval-client"
	case len(r.Deliveries) == 0:
		return "none"
	case r.Origin != nil:
		return "turn-source"
	}
	return "forwarder"
}

// verdict tells a requester how its request ended.
type verdict struct {
	lifetime
	// Decision is null when nobody decided.
	Decision       orNull `json:"decision"`
	TerminalReason string `json:"terminalReason,omitempty"`
	// Reason is ours: the decider's words, or why nobody was reached.
	Reason string `json:"reason,omitempty"`
}

func verdictOf(r *approval.Record) verdict {
	v := verdict{lifetime: lifetimeOf(r), Reason: mask.Visible(cmp.Or(r.Comment(), r.Problem))}
	if r.Status == approval.Allowed || r.Cause != approval.NoRoute {
		v.Decision = orNull(r.Decision)
	}
	return v
}
