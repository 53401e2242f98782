package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/policy"
	"approvalbot/core/policy/arguments"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/preset"
	"approvalbot/core/wire"
)

// maxCallTitle bounds the title that is made of a tool's name and arguments, in characters.
const maxCallTitle = 200

// Tool is Exec for an agent's tool call.
func (r *Router) Tool(ctx context.Context, caller auth.Caller, tool wire.Tool, idempotencyKey string) (wire.Ruling, error) {
	if tool.Call.Name == "" {
		return wire.Ruling{}, fault.New(fault.Invalid, "a tool call needs call.name")
	}
	s := submission{caller: caller, deferAsk: tool.DeferAsk}
	s.Subject, s.Options, s.IdempotencyKey = subjectOf(approval.Plugin, tool.Caller, tool.Call.Cwd), tool.Options, idempotencyKey
	s.Tool, s.Title, s.Description, s.Detail, s.Severity = tool.Call.Name, cmp.Or(tool.Title, tool.Call.Name), tool.Description, tool.Detail, tool.Severity
	s.query = policy.Query{Call: &tool.Call, Title: s.Title, Facts: tool.Facts, Asking: tool.Asking}
	return r.submit(ctx, s)
}

// rawArguments returns a tool call's arguments as they were sent. Any other submission has none.
func (s *submission) rawArguments() []byte {
	if s.query.Call == nil {
		return nil
	}
	return s.query.Call.Arguments
}

// readArguments parses a tool call's arguments. A hook or the MCP proxy lays out the call itself.
// For any other requester, the card shows what the approval is bound to.
func (s *submission) readArguments(set *settings) (err error) {
	s.arguments, err = arguments.Parse(s.rawArguments())
	if err != nil {
		return fault.New(fault.Invalid, "call.%v", err)
	}
	if len(s.arguments) == 0 || s.query.Facts.Describe().FactsVersion != 0 {
		return nil
	}
	shown := set.maskedArguments(s)
	if s.Title == s.Tool {
		s.Title = callTitle(s.Tool, shown)
	}
	s.query.Title, s.Detail = s.Title, strings.TrimSuffix(shown.List()+"\n"+s.Detail, "\n")
	return nil
}

func callTitle(name string, shown arguments.Values) string {
	title := name + " " + arguments.Text(shown)
	if cut := fmt.Sprintf("%.*s", maxCallTitle-1, title); cut != title {
		return cut + "…"
	}
	return title
}

// maskedArguments returns a call's arguments as they may be shown and stored.
func (set *settings) maskedArguments(s *submission) arguments.Values {
	paths := slices.Clone(s.query.Call.Paths)
	facts, _ := s.query.Facts.(exchange.Facts)
	for _, file := range facts.Files {
		paths = append(paths, file.Target) // where a link leads
	}
	if i := slices.IndexFunc(paths, preset.Credential); i >= 0 {
		return set.mask.Arguments(s.arguments, paths[i])
	}
	return set.mask.Arguments(s.arguments, "")
}
