package adaptertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"

	"github.com/titanous/json5"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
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
	return platform.New(chat.Setup{
		Account: chat.Account{Channel: platform.Name, ID: approval.DefaultAccount},
		Config:  section(channel), Owners: owners, Storage: storage, Log: log,
	})
}

type section string

func (s section) Decode(into any) error {
	var tree Object
	if err := json5.Unmarshal([]byte(s), &tree); err != nil {
		return err
	}
	if block, ok := tree["execApprovals"].(Object); ok && block["enabled"] != nil {
		block["enabled"] = fmt.Sprint(block["enabled"])
	}
	decoder := json.NewDecoder(bytes.NewReader(JSON(tree)))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func (section) Errorf(key, format string, args ...any) error {
	return fmt.Errorf("%s: %w", key, fmt.Errorf(format, args...))
}
