package discord

import (
	"context"
	"errors"
	"time"

	"approvalbot/core/chat"
)

// Discord allows one identify every 5 seconds, and resets the token of a bot that makes
// 1,000 in a day. These allow at most 300 + 576 in any day.
const (
	identifyGap   = 6 * time.Second
	identifyBurst = 300
	identifyEvery = 150 * time.Second

	identifiesKey = "identifies"
)

// identifies counts the new sessions begun, which Discord limits. It is stored, so that restarts and replicas share it.
type identifies struct {
	Last time.Time `json:"last"`
	// RepaidAt is when the whole burst will be available again.
	RepaidAt time.Time `json:"repaidAt"`
}

// wait returns how long the next identify must be put off.
func (used identifies) wait(now time.Time) time.Duration {
	// Another replica's clock may be ahead, which must not make the gap any longer.
	gap := min(used.Last.Add(identifyGap).Sub(now), identifyGap)
	debt := used.RepaidAt.Add(-(identifyBurst - 1) * identifyEvery).Sub(now)
	return max(gap, debt, 0)
}

// plusOne returns the count after one more new session.
func (used identifies) plusOne(now time.Time) identifies {
	if used.RepaidAt.Before(now) {
		used.RepaidAt = now
	}
	return identifies{Last: now, RepaidAt: used.RepaidAt.Add(identifyEvery)}
}

// beforeIdentify sits out the short gap. It leaves a longer wait to core, with the socket closed.
func (a *adapter) beforeIdentify(ctx context.Context) error {
	var used identifies
	if err := a.Load(ctx, identifiesKey, &used); err != nil {
		return err
	}
	wait := used.wait(time.Now())
	if wait > identifyGap {
		return chat.RetryAfter(errors.New("too many new sessions today; waiting, so that Discord does not reset the bot's token"), wait)
	}
	if err := chat.Pause(ctx, wait); err != nil {
		return err
	}
	return a.Save(ctx, identifiesKey, used.plusOne(time.Now()))
}
