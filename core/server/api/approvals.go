package api

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/fault"
	"approvalbot/core/wire"
)

// maxWait is the longest long poll. A client that asks for more gets the record as it then stands.
const maxWait = time.Hour

func (c request) id() approval.ID { return approval.ID(c.PathValue("id")) }

func (c request) key() string { return c.Header.Get("Idempotency-Key") }

func parseWait(text string) (time.Duration, error) {
	var wait approval.Duration
	if err := wait.Set(cmp.Or(text, "0")); err != nil {
		return 0, fault.New(fault.Invalid, "wait: %v", err)
	}
	return min(time.Duration(wait), maxWait), nil
}

// withBody decodes the body for serve.
func withBody[In, Out any](c request, serve func(In) (Out, error)) (any, error) {
	in, err := decode[In](c.body)
	if err != nil {
		return nil, err
	}
	return serve(in)
}

func create(ctx context.Context, c request) (any, error) {
	return withBody(c, func(ask wire.Ask) (*approval.Record, error) {
		return c.router.Create(ctx, c.caller, core.Direct{Ask: ask, IdempotencyKey: c.key()})
	})
}

func exec(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Exec) (wire.Ruling, error) { return c.router.Exec(ctx, c.caller, in, c.key()) })
}

func tool(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Tool) (wire.Ruling, error) { return c.router.Tool(ctx, c.caller, in, c.key()) })
}

func decide(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Answer) (wire.Outcome, error) { return c.router.Decide(ctx, c.caller, c.id(), in) })
}

func denyAll(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.DenyAll) (wire.Denied, error) { return c.router.DenyAll(ctx, c.caller, in) })
}

func cancel(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Cancel) (wire.Outcome, error) { return c.router.Cancel(ctx, c.caller, c.id(), in) })
}

func redeem(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Redeem) (wire.Outcome, error) { return c.router.Redeem(ctx, c.caller, c.id(), in, c.key()) })
}

func result(ctx context.Context, c request) (any, error) {
	return withBody(c, func(in wire.Progress) (wire.Outcome, error) { return c.router.Report(ctx, c.caller, c.id(), in) })
}

func get(ctx context.Context, c request) (any, error) {
	query := c.URL.Query()
	wait, err := parseWait(query.Get("wait"))
	if err != nil {
		return nil, err
	}
	done := core.Ended
	if until := query.Get("until"); until == "result" {
		done = core.Finished
	} else if until != "" {
		return nil, fault.New(fault.Invalid, "until must be result, or be left out")
	}
	return c.router.Wait(ctx, c.caller, c.id(), wait, done)
}

func list(ctx context.Context, c request) (any, error) {
	q, err := parseQuery(c.URL.RawQuery, historyFilters()...)
	if err != nil {
		return nil, err
	}
	return c.router.List(ctx, c.caller, q)
}

func listUnasked(ctx context.Context, c request) (any, error) {
	q, err := parseQuery(c.URL.RawQuery, historyFilters()...)
	if err != nil {
		return nil, err
	}
	return c.router.Unasked(ctx, c.caller, q)
}

// historyFilters are what the lists of requests and of unasked calls take.
func historyFilters() []string {
	return []string{"status", "kind", "agentId", "sessionId", "q", "since", "order"}
}

func parseQuery(text string, filters ...string) (q wire.Query, _ error) {
	// A filter that was passed over would list more than was asked for.
	query, err := url.ParseQuery(text)
	if err != nil {
		return q, fault.New(fault.Invalid, "the query cannot be read (%.100s); percent-encode its values", err.Error())
	}
	known := slices.Concat(filters, []string{"limit", "cursor"})
	for name, values := range query {
		if !slices.Contains(known, name) || len(values) > 1 {
			return q, fault.New(fault.Invalid, "%.40q is unknown or repeated; a list takes one each of %s", name, strings.Join(known, ", "))
		}
	}
	q = wire.Query{
		Status: approval.Status(query.Get("status")), Kind: approval.Kind(query.Get("kind")),
		Agent: approval.AgentID(query.Get("agentId")), Search: query.Get("q"), Cursor: query.Get("cursor"),
		Session: approval.SessionID(query.Get("sessionId")), Order: wire.Order(query.Get("order")),
	}
	q.Limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), "0"))
	if err != nil {
		return q, fault.New(fault.Invalid, "limit must be a number from 1 to %d", wire.MaxPage)
	}
	// An offset's plus sign arrives as a space unless it was encoded.
	if since := strings.ReplaceAll(query.Get("since"), " ", "+"); since != "" && q.Since.UnmarshalText([]byte(since)) != nil {
		return q, fault.New(fault.Invalid, "since must be a time like 2027-01-02T15:04:05Z")
	}
	return q, nil
}
