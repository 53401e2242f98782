package bearer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/oauth2"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/chat"
)

// Fetch obtains a new access token.
type Fetch func(context.Context) (*oauth2.Token, error)

// Client calls an API with an access token that it keeps current.
type Client struct {
	http    *http.Client
	fetch   Fetch
	secrets []chat.Secret
	// held is a lock that a context can interrupt, with the current token inside.
	held chan *oauth2.Token
}

// NewClient returns a Client whose errors hold neither its tokens nor the given secrets.
func NewClient(client *http.Client, fetch Fetch, secrets ...chat.Secret) *Client {
	c := &Client{http: client, fetch: fetch, secrets: secrets, held: make(chan *oauth2.Token, 1)}
	c.held <- nil
	return c
}

// Token returns the current token, unless that is rejected, and says whether it is new.
func (c *Client) Token(ctx context.Context, rejected *oauth2.Token) (token *oauth2.Token, fresh bool, err error) {
	select {
	case token = <-c.held:
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	defer func() { c.held <- token }()
	if token.Valid() && token != rejected {
		return token, false, nil
	}
	token, err = c.fetch(ctx)
	if err != nil {
		return nil, false, httpapi.Scrub(fmt.Errorf("signing in: %w", err), c.secrets...)
	}
	return token, true, nil
}

// Forget drops the current token, for a platform that reports its end with another status than 401.
func (c *Client) Forget(ctx context.Context) {
	select {
	case <-c.held:
		c.held <- nil
	case <-ctx.Done():
	}
}

// Call is httpapi.Call with the token. One that the platform has dropped before
// its time is replaced, so that a 401 is final only for a new token.
func (c *Client) Call(ctx context.Context, method, target string, in, out any) error {
	var rejected *oauth2.Token
	for {
		token, fresh, err := c.Token(ctx, rejected)
		if err != nil {
			return err
		}
		header := http.Header{"Authorization": {token.Type() + " " + token.AccessToken}}
		err = httpapi.Call(ctx, c.http, method, target, header, in, out)
		failed, ok := errors.AsType[*httpapi.StatusError](err)
		if !ok {
			return err
		}
		if failed.Status != http.StatusUnauthorized || fresh || rejected != nil {
			// Callers quote the platform's explanation, which may quote the request.
			failed.Body = bytes.ReplaceAll(failed.Body, []byte(token.AccessToken), []byte("***"))
			return err
		}
		rejected = token
	}
}

// Grant adapts one of oauth2's grants to a Fetch that ends with its context. The
// hint names the config keys to check when the grant is refused.
func Grant(client *http.Client, source func(context.Context) oauth2.TokenSource, hint string) Fetch {
	return func(ctx context.Context) (*oauth2.Token, error) {
		token, err := source(context.WithValue(ctx, oauth2.HTTPClient, httpapi.Scoped(ctx, client).Client())).Token()
		refused, ok := errors.AsType[*oauth2.RetrieveError](err)
		if !ok {
			if err != nil && ctx.Err() != nil {
				err = ctx.Err() // oauth2 does not always wrap it
			}
			return token, err
		}
		var body struct {
			Code        string `json:"error"`
			Description string `json:"error_description"`
		}
		_ = json.Unmarshal(refused.Body, &body) // a proxy's error page has neither
		status := refused.Response.StatusCode
		err = fmt.Errorf("HTTP %d %.40s %.200q; %s", status, body.Code, body.Description, hint)
		return nil, httpapi.Failure(err, status, refused.Response.Header)
	}
}
