package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
)

const lookupTimeout = 30 * time.Second

// aliasLoop looks up the other ids of the people in the config, at the start and after each reload.
func (g *Gateway) aliasLoop(ctx context.Context) {
	for ctx.Err() == nil {
		round, cancel := context.WithCancel(ctx)
		var lookups sync.WaitGroup
		cfg := g.Router.Config()
		for i := range cfg.Accounts {
			if aliaser, ok := cfg.Accounts[i].Adapter.(chat.Aliaser); ok {
				lookups.Go(func() { g.lookUp(round, cfg, &cfg.Accounts[i], aliaser) })
			}
		}
		select {
		case <-g.reloaded:
		case <-ctx.Done():
		}
		cancel()
		lookups.Wait()
	}
}

func (g *Gateway) lookUp(ctx context.Context, cfg *config.Config, account *config.Account, aliaser chat.Aliaser) {
	var users []approval.UserID
	for _, to := range route.Recipients(cfg, account) {
		users = append(users, to.User)
	}
	// Platforms ration look-ups.
	users = slices.DeleteFunc(users, func(user approval.UserID) bool { return user == "" || g.aliases.Other(account.Channel, user) != "" })
	for failures := 0; len(users) > 0; failures++ {
		bounded, cancel := context.WithTimeout(ctx, lookupTimeout)
		others, err := aliaser.Aliases(bounded, users)
		cancel()
		for user, other := range others {
			g.aliases.Learn(account.Channel, user, other)
		}
		permanent, wait := chat.Classify(err)
		if err == nil || permanent || chat.Pause(ctx, max(wait, chat.Backoff(failures))) != nil {
			return
		}
	}
}
