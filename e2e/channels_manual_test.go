package e2e

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"approvalbot/adapters/googlechat/googlechattest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/route"
	"approvalbot/core/config"
)

func TestEachChannelsPageGetsBothKindsOfRequestToAnApprover(t *testing.T) {
	keyFile := filepath.Join(t.TempDir(), "key.json")
	if err := os.WriteFile(keyFile, googlechattest.New(t).ServiceAccount(), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range channelNames {
		page, err := os.ReadFile("../docs/channels/" + name + ".md")
		if err != nil {
			t.Fatal(err)
		}
		_, text, _ := strings.Cut(string(page), "```json5\n")
		text, _, _ = strings.Cut(text, "```")
		text = regexp.MustCompile(`env:\w+`).ReplaceAllString(text, strings.Repeat("0", 32))
		text = strings.Replace(text, "/etc/approvalbot/chat-key.json", keyFile, 1)
		cfg, err := config.Parse("config.json5", []byte(text), config.Env{
			Platforms: []*chat.Platform{newFakeChannel(t, name).platform}, Log: slog.New(slog.DiscardHandler),
			Storage: func(chat.Account) chat.Storage { return nil },
		})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, kind := range approval.Kinds {
			prompts, approvers := route.WithoutOrigin(cfg, kind).Prompts, cfg.Accounts[0].Adapter.Access().For(kind).Approvers
			if !slices.ContainsFunc(prompts, func(p route.Prompt) bool { return slices.Contains(approvers, p.Place.Address.User) }) {
				t.Errorf("%s: a request of the kind %s goes to %+v, and its approvers are %q", name, kind, prompts, approvers)
			}
		}
	}
}
