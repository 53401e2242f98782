package openclaw

import (
	"context"
	"sync"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
)

type method struct {
	needs level
	// kind is set for the methods of one family.
	kind  approval.Kind
	serve handler
}

type handler func(context.Context, *methodCall, approval.Kind) (any, error)

// with decodes a method's parameters for it.
func with[P any](serve func(*methodCall, context.Context, approval.Kind, *P) (any, error)) handler {
	return func(ctx context.Context, c *methodCall, kind approval.Kind) (any, error) {
		params := new(P)
		if err := c.decode(params); err != nil {
			return nil, err
		}
		return serve(c, ctx, kind, params)
	}
}

// systemAgent is OpenClaw's third kind. Its clients list it, and nothing here makes one.
const systemAgent approval.Kind = "system-agent"

var methods = sync.OnceValue(func() map[string]method {
	return map[string]method{
		"exec.approval.request":        {requester, approval.Exec, with((*methodCall).requestExec)},
		"exec.approval.waitDecision":   {requester, approval.Exec, with((*methodCall).waitDecision)},
		"exec.approval.resolve":        {approver, approval.Exec, with((*methodCall).resolveOfKind)},
		"exec.approval.list":           {approver, approval.Exec, with((*methodCall).list)},
		"exec.approval.get":            {approver, approval.Exec, with((*methodCall).getPending)},
		"exec.approval.grants.list":    {approver, approval.Exec, with((*methodCall).standingGrants)},
		"plugin.approval.request":      {requester, approval.Plugin, with((*methodCall).requestPlugin)},
		"plugin.approval.waitDecision": {requester, approval.Plugin, with((*methodCall).waitDecision)},
		"plugin.approval.resolve":      {approver, approval.Plugin, with((*methodCall).resolveOfKind)},
		"plugin.approval.list":         {approver, approval.Plugin, with((*methodCall).list)},
		"openclaw.approval.list":       {approver, systemAgent, with((*methodCall).list)},
		"approval.get":                 {approver, "", with((*methodCall).get)},
		"approval.resolve":             {approver, "", with((*methodCall).resolve)},
		"approval.history":             {approver, "", with((*methodCall).history)},
		"exec.approvals.get":           {admin, "", with((*methodCall).getDocument)},
		"exec.approvals.set":           {admin, "", with((*methodCall).setDocument)},
	}
})

func (c *methodCall) run(ctx context.Context) (any, error) {
	m, known := methods()[c.Method]
	switch {
	case !known:
		return nil, invalid("", "unknown method: %.100s", c.Method)
	case c.level < m.needs:
		return nil, missingScope(max(m.needs, approver))
	}
	return m.serve(ctx, c, m.kind)
}

// mayAsk refuses an approve token, which outranks a request token and yet cannot make requests.
func (c *methodCall) mayAsk() error {
	if c.asker.Scope == auth.Approve {
		return missingScope(admin)
	}
	return c.mayWait()
}
