package client

import (
	"context"
	"net/http"
	"net/url"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/wire"
)

// CreateToken issues a token. Like every call in this file, it needs an admin token.
func (c *Client) CreateToken(ctx context.Context, token auth.Token) (wire.NewToken, error) {
	return do[wire.NewToken](ctx, c, apiCall{method: http.MethodPost, path: "/v1/tokens", body: token})
}

// Tokens lists the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]auth.Token, error) {
	page, err := do[wire.Page[auth.Token]](ctx, c, apiCall{method: http.MethodGet, path: "/v1/tokens"})
	return page.Items, err
}

// RevokeToken revokes the token with an id, or the only one with that name.
func (c *Client) RevokeToken(ctx context.Context, name string) (auth.Token, error) {
	return do[auth.Token](ctx, c, apiCall{method: http.MethodDelete, path: "/v1/tokens/" + url.PathEscape(name)})
}

// People lists everybody whom the gateway knows.
func (c *Client) People(ctx context.Context) ([]wire.Person, error) {
	page, err := do[wire.Page[wire.Person]](ctx, c, apiCall{method: http.MethodGet, path: "/v1/people"})
	return page.Items, err
}

// Invite returns a code with which a person links their chat identity and sets up their machine.
func (c *Client) Invite(ctx context.Context, invite wire.Invite) (wire.Invitation, error) {
	return do[wire.Invitation](ctx, c, apiCall{method: http.MethodPost, path: "/v1/invitations", body: invite})
}

// RemovePerson ends a person's tokens, votes, grants and waiting requests.
func (c *Client) RemovePerson(ctx context.Context, name approval.Person) (wire.Removal, error) {
	return do[wire.Removal](ctx, c, apiCall{method: http.MethodDelete, path: "/v1/people/" + url.PathEscape(string(name))})
}
