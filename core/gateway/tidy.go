package gateway

import (
	"context"
	"time"

	"approvalbot/core/chat"
)

const tidyEvery = time.Hour

// tidyLoop forgets what no longer counts.
func (g *Gateway) tidyLoop(ctx context.Context) {
	for {
		if err := g.Router.Policy().DropExpired(ctx); err != nil && ctx.Err() == nil {
			g.Log.Warn("cannot tidy the store", "err", err)
		}
		if chat.Pause(ctx, tidyEvery) != nil {
			return
		}
	}
}
