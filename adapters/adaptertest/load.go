package adaptertest

import (
	"fmt"
	"log/slog"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/config"
)

// Load makes an adapter from the JSON5 of channels.<name>. Owners are ids on that platform.
func Load(tb testing.TB, platform *chat.Platform, channel string, owners ...approval.UserID) (chat.Adapter, error) {
	return load(platform, channel, owners, NewStorage(tb), slog.New(slog.DiscardHandler))
}

// MustLoad is Load for a config that is right.
func MustLoad(tb testing.TB, platform *chat.Platform, channel string, owners ...approval.UserID) chat.Adapter {
	tb.Helper()
	adapter, err := Load(tb, platform, channel, owners...)
	if err != nil {
		tb.Fatal(err)
	}
	return adapter
}

func load(platform *chat.Platform, channel string, owners []approval.UserID, storage chat.Storage, log *slog.Logger) (chat.Adapter, error) {
	identities := make([]string, len(owners))
	for i, owner := range owners {
		identities[i] = string(platform.Name) + ":" + string(owner)
	}
	file := fmt.Sprintf("{commands: {ownerAllowFrom: %s}, channels: {%s: %s}}", List(identities), platform.Name, channel)
	loaded, err := config.Parse("config.json5", []byte(file), config.Env{
		Platforms: []*chat.Platform{platform},
		Storage:   func(chat.Account) chat.Storage { return storage },
		Log:       log,
	})
	if err != nil {
		return nil, err
	}
	return loaded.Accounts[0].Adapter, nil
}
