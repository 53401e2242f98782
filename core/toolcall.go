package core

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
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
	shown := set.maskedArguments(s.query.Call, s.arguments)
	if s.Title == s.Tool {
		s.Title = callTitle(s.Tool, shown)
	}
	s.query.Title, s.Detail = s.Title, strings.TrimSuffix(listArguments(shown)+s.Detail, "\n")
	return nil
}

func callTitle(name string, shown arguments.Values) string {
	title := name + " " + arguments.Text(shown)
	if cut := fmt.Sprintf("%.*s", maxCallTitle-1, title); cut != title {
		return cut + "…"
	}
	return title
}

// listArguments writes one argument a line, as JSON, so that no value can pose as another argument.
func listArguments(values arguments.Values) string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(&lines, "%s: %s\n", arguments.Text(name), arguments.Text(values[name]))
	}
	return lines.String()
}

// maskedArguments returns a call's arguments as they may be shown and stored.
func (set *settings) maskedArguments(call *exchange.ToolCall, values arguments.Values) arguments.Values {
	toCredential := slices.ContainsFunc(call.Paths, preset.Credential)
	var masked func(parent, key string, value any) any
	masked = func(parent, key string, value any) any {
		switch value := value.(type) {
		case map[string]any:
			members := make(map[string]any, len(value))
			for name, member := range value {
				members[name] = masked(key, nameOf(name, value), member)
			}
			return members
		case []any:
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = masked(parent, key, item)
			}
			return items
		case string:
			if toCredential && mask.IsContent(key) {
				return mask.Hidden
			}
			return set.mask.Text(set.mask.Env(mask.Member(parent, key), value))
		case fmt.Stringer: // a number
			if shown := set.mask.Env(mask.Member(parent, key), value.String()); shown != value.String() {
				return shown
			}
		}
		return value
	}
	return masked("", "", map[string]any(values)).(map[string]any)
}

// nameOf returns what an object's member is called: its key, or NAME for the value in {"name": NAME, "value": …}.
func nameOf(key string, object map[string]any) string {
	if strings.EqualFold(key, "value") {
		for _, sibling := range [...]string{"name", "Name", "key", "Key"} {
			if name, ok := object[sibling].(string); ok {
				return name
			}
		}
	}
	return key
}
