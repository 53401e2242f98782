package core

import (
	"context"

	"golang.org/x/sync/semaphore"
)

const (
	// textInFlight is how much text each lane of a workload takes at once.
	textInFlight = 256 << 10
	largeText    = 8 << 10
)

// workload bounds the text that is being judged and masked at once, since a parsed command takes
// hundreds of times its length in memory. Large calls have a lane of their own, so usual ones never wait behind them.
type workload struct{ usual, large *semaphore.Weighted }

func newWorkload() workload {
	return workload{semaphore.NewWeighted(textInFlight), semaphore.NewWeighted(textInFlight)}
}

// enter waits until there is room for size bytes of text. The caller must call leave.
func (w workload) enter(ctx context.Context, size int) (leave func(), err error) {
	lane, weight := w.usual, int64(min(size, textInFlight))
	if size > largeText {
		lane = w.large
	}
	if err := lane.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	return func() { lane.Release(weight) }, nil
}
