package server

import (
	"context"
	"errors"
	"time"

	"approvalbot/core/chat"
)

const tidyEvery = time.Hour

// tidyLoop forgets what no longer counts, and what is older than audit.retention.
func (g *Gateway) tidyLoop(ctx context.Context) {
	for {
		err := g.Router.DropExpired(ctx)
		if keep := time.Duration(g.Router.Config().Audit.Retention); keep > 0 {
			err = errors.Join(err, g.store.Prune(ctx, time.Now().Add(-keep)))
		}
		if err != nil && ctx.Err() == nil {
			g.Log.Warn("cannot tidy the store", "err", err)
		}
		if chat.Pause(ctx, tidyEvery) != nil {
			return
		}
	}
}

// indexEvery is how often new history is indexed. Until then a search reads it row by row.
const indexEvery = time.Minute

func (g *Gateway) indexLoop(ctx context.Context) {
	for {
		if err := g.store.Reindex(ctx); err != nil && ctx.Err() == nil {
			g.Log.Warn("cannot update the search index; searches stay right but may be slow", "err", err)
		}
		if chat.Pause(ctx, indexEvery) != nil {
			return
		}
	}
}
