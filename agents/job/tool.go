package job

import (
	"context"
	"errors"
	"maps"

	"approvalbot/core/client"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/wire"
)

// Tool is a tool call that was put to the gateway. Make it only after Await has returned nil.
type Tool struct {
	*client.Ticket
	machine exchange.Host
	call    exchange.ToolCall
	links   map[string]string
}

// SubmitTool puts a tool call to policy, which may ask a person.
func SubmitTool(ctx context.Context, gateway *client.Client, machine exchange.Host, request wire.Tool) (*Tool, error) {
	request.Facts = host.SurveyTool(request.Call, machine)
	ticket, err := gateway.Tool(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Tool{ticket, machine, request.Call, links(request.Facts)}, nil
}

// Await is Ticket.Await that also refuses a call whose paths no longer lead where they did when it was asked about.
func (t *Tool) Await(ctx context.Context) error {
	if err := t.Ticket.Await(ctx); err != nil || t.Approval == nil {
		return err
	}
	if !maps.Equal(t.links, links(host.SurveyTool(t.call, t.machine))) {
		return errors.New("a link on the way to the file changed while the request waited; ask again")
	}
	return nil
}

func links(facts exchange.Facts) map[string]string {
	targets := map[string]string{}
	for path, file := range facts.Files {
		if file.Kind == pathname.Link {
			targets[path] = file.Target
		}
	}
	return targets
}
