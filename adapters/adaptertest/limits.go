package adaptertest

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"approvalbot/core/chat"
)

// limits are the rates that a fake enforces. There are none until a test sets them,
// because the suite calls adapters without core's pacing. It goes over each once, on every platform.
type limits struct {
	perChat chat.Rate
	chats   map[chat.Address]*rate.Limiter
	account *rate.Limiter
}

// LimitChats refuses, as RateLimited, the sends and edits to one chat that exceed a rate.
func (c *Core) LimitChats(r chat.Rate) {
	c.change(func() { c.limits.perChat, c.limits.chats = r, map[chat.Address]*rate.Limiter{} })
}

// LimitAccount is LimitChats for all chats together.
func (c *Core) LimitAccount(r chat.Rate) {
	c.change(func() { c.limits.account = rate.NewLimiter(rate.Every(r.Every), r.Burst) })
}

// Spend is for a fake to count against the rates a call that is no send or edit. It returns the fault to act out, if any.
func (c *Core) Spend(to chat.Address) (fault Fault) {
	c.change(func() { fault = c.limits.spend(to) })
	return fault
}

func (l *limits) spend(to chat.Address) Fault {
	in := to.Conversation()
	if l.chats != nil && l.chats[in] == nil {
		l.chats[in] = rate.NewLimiter(rate.Every(l.perChat.Every), l.perChat.Burst)
	}
	for _, limiter := range []*rate.Limiter{l.chats[in], l.account} {
		if limiter != nil && !limiter.Allow() {
			// Most platforms name whole seconds.
			seconds := math.Ceil((1 - limiter.Tokens()) / float64(limiter.Limit()))
			return Fault{Kind: RateLimited, Wait: time.Duration(max(seconds, 1)) * time.Second}
		}
	}
	return Fault{}
}
