package client

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

func approvalPath(id approval.ID) string { return "/v1/approvals/" + url.PathEscape(string(id)) }

// Get returns a request by its id or a unique prefix, once it has ended or wait has passed.
func (c *Client) Get(ctx context.Context, id approval.ID, wait time.Duration) (*approval.Record, error) {
	return do[*approval.Record](ctx, c, apiCall{method: http.MethodGet, path: approvalPath(id) + "?wait=" + url.QueryEscape(wait.String()), wait: wait})
}

// GetRun is Get, but for an allowed request it waits for the run's result too.
func (c *Client) GetRun(ctx context.Context, id approval.ID, wait time.Duration) (*approval.Record, error) {
	return do[*approval.Record](ctx, c, apiCall{method: http.MethodGet, path: approvalPath(id) + "?until=result&wait=" + url.QueryEscape(wait.String()), wait: wait})
}

// List returns one page of requests.
func (c *Client) List(ctx context.Context, q wire.Query) (wire.Page[*approval.Record], error) {
	return listPage[*approval.Record](ctx, c, "/v1/approvals", q)
}

// All yields the requests on every page.
func (c *Client) All(ctx context.Context, q wire.Query) iter.Seq2[*approval.Record, error] {
	return listAll[*approval.Record](ctx, c, "/v1/approvals", q)
}

// Unasked yields the calls that policy allowed or refused without asking, newest first.
func (c *Client) Unasked(ctx context.Context, q wire.Query) iter.Seq2[wire.UnaskedCall, error] {
	return listAll[wire.UnaskedCall](ctx, c, "/v1/unasked", q)
}

func listPage[T any](ctx context.Context, c *Client, path string, q wire.Query) (wire.Page[T], error) {
	values := url.Values{
		"status": {string(q.Status)}, "kind": {string(q.Kind)}, "agentId": {string(q.Agent)}, "sessionId": {string(q.Session)},
		"q": {q.Search}, "order": {string(q.Order)}, "cursor": {q.Cursor}, "limit": {strconv.Itoa(q.Limit)},
	}
	maps.DeleteFunc(values, func(_ string, value []string) bool { return value[0] == "" })
	if !q.Since.IsZero() {
		values.Set("since", q.Since.Format(time.RFC3339Nano))
	}
	return do[wire.Page[T]](ctx, c, apiCall{method: http.MethodGet, path: path + "?" + values.Encode()})
}

func listAll[T any](ctx context.Context, c *Client, path string, q wire.Query) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			page, err := listPage[T](ctx, c, path, q)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.NextCursor == "" {
				return
			}
			q.Cursor = page.NextCursor
		}
	}
}

// Decide answers a request. After an *UnreachableError, read the record to learn who won.
func (c *Client) Decide(ctx context.Context, id approval.ID, answer wire.Answer) (wire.Outcome, error) {
	return do[wire.Outcome](ctx, c, apiCall{method: http.MethodPost, path: approvalPath(id) + "/decision", body: answer})
}

// DenyAll denies every waiting request that this token may answer.
func (c *Client) DenyAll(ctx context.Context, all wire.DenyAll) (wire.Denied, error) {
	return do[wire.Denied](ctx, c, apiCall{method: http.MethodPost, path: "/v1/approvals/deny", body: all})
}

// Cancel withdraws a request.
func (c *Client) Cancel(ctx context.Context, id approval.ID, cause approval.Cause) (wire.Outcome, error) {
	return do[wire.Outcome](ctx, c, apiCall{method: http.MethodPost, path: approvalPath(id) + "/cancel", body: wire.Cancel{Cause: cause}})
}

// Report tells the gateway how an allowed run is going, and outlasts a restart.
func (c *Client) Report(ctx context.Context, id approval.ID, progress wire.Progress) error {
	_, err := Persist(ctx, time.Now().Add(restartTimeout), func() (wire.Outcome, error) {
		return do[wire.Outcome](ctx, c, apiCall{method: http.MethodPost, path: approvalPath(id) + "/result", body: progress})
	})
	return err
}

// Check returns policy's verdict, asking nobody and storing nothing.
func (c *Client) Check(ctx context.Context, exec wire.Exec) (exchange.Verdict, error) {
	exec.DryRun = true
	ruling, err := do[wire.Ruling](ctx, c, apiCall{method: http.MethodPost, path: "/v1/exec", body: exec})
	return ruling.Verdict, err
}

// FollowUps returns a session's next follow-ups, oldest first.
func (c *Client) FollowUps(ctx context.Context, q wire.FollowUpQuery) ([]*approval.FollowUp, error) {
	values := url.Values{
		"agentId": {string(q.Agent)}, "sessionKey": {string(q.Session)},
		"cursor": {strconv.FormatInt(q.After, 10)}, "wait": {q.Wait.String()},
	}
	page, err := do[wire.Page[*approval.FollowUp]](ctx, c, apiCall{method: http.MethodGet, path: "/v1/followups?" + values.Encode(), wait: q.Wait})
	return page.Items, err
}

// Status returns the gateway's health.
func (c *Client) Status(ctx context.Context) (wire.Status, error) {
	return do[wire.Status](ctx, c, apiCall{method: http.MethodGet, path: "/v1/status"})
}

// Grants returns the stored grants and allowlist entries that have not expired.
func (c *Client) Grants(ctx context.Context) ([]approval.Grant, error) {
	page, err := do[wire.Page[approval.Grant]](ctx, c, apiCall{method: http.MethodGet, path: "/v1/grants"})
	return page.Items, err
}

// AddGrant stores a grant, or returns the equal one that is already there.
func (c *Client) AddGrant(ctx context.Context, grant approval.Grant) (approval.Grant, error) {
	return do[approval.Grant](ctx, c, apiCall{method: http.MethodPost, path: "/v1/grants", body: grant})
}

// RevokeGrant removes a grant and returns it.
func (c *Client) RevokeGrant(ctx context.Context, id approval.GrantID) (approval.Grant, error) {
	return do[approval.Grant](ctx, c, apiCall{method: http.MethodDelete, path: "/v1/grants/" + url.PathEscape(string(id))})
}

// Policy returns the stored approvals document.
func (c *Client) Policy(ctx context.Context) (wire.Policy, error) {
	return do[wire.Policy](ctx, c, apiCall{method: http.MethodGet, path: "/v1/policy"})
}

// SetPolicy replaces the document whose hash p names.
func (c *Client) SetPolicy(ctx context.Context, p wire.Policy) (wire.Policy, error) {
	return do[wire.Policy](ctx, c, apiCall{method: http.MethodPut, path: "/v1/policy", body: p})
}

// Freeze stops everything from being allowed until Unfreeze.
func (c *Client) Freeze(ctx context.Context, reason string) (wire.Status, error) {
	return do[wire.Status](ctx, c, apiCall{method: http.MethodPut, path: "/v1/freeze", body: wire.Freeze{Reason: reason}})
}

// Unfreeze lifts a freeze.
func (c *Client) Unfreeze(ctx context.Context) (wire.Status, error) {
	return do[wire.Status](ctx, c, apiCall{method: http.MethodDelete, path: "/v1/freeze"})
}
