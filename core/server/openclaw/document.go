package openclaw

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
	"approvalbot/internal/allowlist"
)

// document is the approvals document as OpenClaw's clients expect a file to be described.
type document struct {
	Path   string `json:"path"`
	Exists bool   `json:"exists"`
	wire.Policy
	ResolvedDefaults exchange.Modes `json:"resolvedDefaults"`
}

func (c *methodCall) describe(p wire.Policy, err error) (any, error) {
	defaults := c.router.Config().Tools.Exec.Modes().Stricter(p.File.Defaults).Effective()
	return document{Path: "the gateway's store", Exists: true, Policy: p, ResolvedDefaults: defaults}, err
}

func (c *methodCall) getDocument(ctx context.Context, _ approval.Kind, _ *struct{}) (any, error) {
	return c.describe(c.router.Document(ctx, c.operator))
}

type setParams struct {
	BaseHash string          `json:"baseHash"`
	File     json.RawMessage `json:"file"`
}

// setDocument refuses a document that cannot be kept whole, since the answer has no place to say what was left out.
func (c *methodCall) setDocument(ctx context.Context, _ approval.Kind, p *setParams) (any, error) {
	if p.File == nil {
		return nil, c.badParams("file is required")
	}
	file, leftOut, err := allowlist.Read("file", p.File)
	if err != nil {
		return nil, c.badParams("%v", err)
	}
	// The socket is how OpenClaw reaches its desktop app, and no part of the policy.
	leftOut = slices.DeleteFunc(leftOut, func(line string) bool { return strings.HasPrefix(line, "socket:") })
	if len(leftOut) > 0 {
		return nil, c.badParams("%s. Remove it, or use `bot allowlist import`, which takes the rest", leftOut[0])
	}
	return c.describe(c.router.SetDocument(ctx, c.operator, wire.Policy{Hash: p.BaseHash, File: file}))
}
