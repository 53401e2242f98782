package core

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

const (
	maxName     = 256
	maxLine     = 4096
	maxDevices  = 100
	maxLifetime = 30 * 24 * time.Hour
)

// agentFor returns the agent that a caller asks or reads as.
func agentFor(caller auth.Caller, named approval.AgentID) (approval.AgentID, error) {
	if caller.Agent != "" && named != "" && named != caller.Agent {
		return "", fault.New(fault.Forbidden, "this token is for agent %q; leave the agent out or use that agent's token", caller.Agent)
	}
	agent := cmp.Or(caller.Agent, named, approval.DefaultAgent)
	if agent == approval.EveryAgent || len(agent) > maxName || strings.ContainsRune(string(agent), 0) {
		return "", fault.New(fault.Invalid, "agentId must name one agent in at most %d bytes", maxName)
	}
	return agent, nil
}

// admit checks a subject and its options, and fills in their defaults.
func admit(caller auth.Caller, s *approval.Subject, o *wire.Options) (err error) {
	if err := caller.Need(auth.Request); err != nil {
		return err
	}
	s.Agent, err = agentFor(caller, s.Agent)
	if err != nil {
		return err
	}
	return cmp.Or(checkKind(s), checkSizes(s, o), checkOptions(o))
}

func checkKind(s *approval.Subject) error {
	switch s.Kind {
	case approval.Exec:
		if strings.TrimSpace(s.Command) == "" {
			return fault.New(fault.Invalid, "an exec request needs a command")
		}
	case approval.Plugin:
		if strings.TrimSpace(s.Title) == "" {
			return fault.New(fault.Invalid, "a plugin request needs a title")
		}
		if s.Command != "" {
			return fault.New(fault.Invalid, "a plugin request has no command; put the text in detail, or use kind exec")
		}
		s.Severity = cmp.Or(s.Severity, approval.Warning)
	default:
		return fault.New(fault.Invalid, "kind must be exec or plugin")
	}
	if !slices.Contains([]approval.Severity{"", approval.Info, approval.Warning, approval.Critical}, s.Severity) {
		return fault.New(fault.Invalid, "severity must be info, warning or critical")
	}
	return nil
}

func checkSizes(s *approval.Subject, o *wire.Options) error {
	if len(s.Command) > exchange.MaxCommandBytes {
		return fault.New(fault.TooLarge, "%v", exchange.ErrTooLong)
	}
	for _, field := range []struct {
		name, value string
		limit       int
	}{
		{"title", s.Title, maxLine}, {"cwd", s.Cwd, maxLine}, {"project", s.Project, maxLine},
		{"tool", s.Tool, maxName}, {"pluginId", s.PluginID, maxName}, {"host", s.Host, maxName},
		{"sessionKey", string(s.Session), 2 * maxName}, {"requestedBy", string(o.RequestedBy), maxName},
	} {
		if len(field.value) > field.limit {
			return fault.New(fault.TooLarge, "%s is longer than %d bytes; shorten it", field.name, field.limit)
		}
		if strings.ContainsRune(field.value, 0) {
			return fault.New(fault.Invalid, "%s holds a NUL character; remove it", field.name)
		}
	}
	return nil
}

func checkOptions(o *wire.Options) error {
	if o.TimeoutMs < 0 || o.TimeoutMs > maxLifetime.Milliseconds() {
		return fault.New(fault.Invalid, "timeoutMs must be positive and at most 30 days")
	}
	if len(o.Devices) > maxDevices {
		return fault.New(fault.Invalid, "deviceIds names more than %d devices", maxDevices)
	}
	if o.AllowedDecisions != nil && len(o.AllowedDecisions) == 0 {
		return fault.New(fault.Invalid, "allowedDecisions is empty, so nobody could answer; leave it out for the default")
	}
	for _, d := range o.AllowedDecisions {
		if err := checkDecision(d); err != nil {
			return err
		}
	}
	return nil
}

func checkDecision(d approval.Decision) error {
	if !slices.Contains(approval.Decisions, d) {
		return fault.New(fault.Invalid, "invalid decision %.40q: use allow-once, allow-always or deny", d)
	}
	return nil
}
