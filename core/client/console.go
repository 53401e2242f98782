package client

import (
	"context"
	"net/http"

	"approvalbot/core/wire"
)

// ConsoleLink returns a link that signs a browser in with the powers of this client's token.
func (c *Client) ConsoleLink(ctx context.Context) (wire.ConsoleLink, error) {
	return do[wire.ConsoleLink](ctx, c, apiCall{method: http.MethodPost, path: wire.ConsoleLinkPath})
}

// ConsoleAddress returns where a browser reaches the console. Only the local socket answers it.
func (c *Client) ConsoleAddress(ctx context.Context) (string, error) {
	link, err := do[wire.ConsoleLink](ctx, c, apiCall{method: http.MethodGet, path: wire.ConsoleLinkPath})
	return link.URL, err
}
