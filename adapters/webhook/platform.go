// Package webhook reaches any other chat through a bridge: a small program that
// takes signed prompts over HTTP and sends back what people type.
// A signature covers the direction and the account, so a message cannot be sent back to us or to another account.
package webhook

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/callback"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	minSecret      = 32
	maxID          = 256
	defaultMaxText = 4000
	minMaxText     = 1000
)

// Platform is the generic webhook.
var Platform = &chat.Platform{
	Name: "webhook", Title: "Any other chat, by webhook",
	ParseUser: parseUser, ParseAddress: parseAddress, FormatAddress: formatAddress, New: base.WithConfig(newAdapter),
	Onboarding: chat.Onboarding{
		Steps: []string{
			"Make a secret with: openssl rand -hex 32",
			"Start a bridge with that secret. docs/channels/webhook.md has one for Mattermost.",
		},
		Fields: []chat.Field{
			{Key: "secret", Prompt: "The secret that the bridge shares", Secret: true},
			{Key: "url", Prompt: "The bridge's URL"},
		},
		ApproverKeys: []string{"allowFrom"},
	},
}

type config struct {
	URL           chat.Secret `json:"url"` // its path or query may be a credential
	Secret        chat.Secret `json:"secret"`
	AllowFrom     []string    `json:"allowFrom"`
	WebhookPath   string      `json:"webhookPath"`
	MaxText       int         `json:"maxText"`
	CommandPrefix string      `json:"commandPrefix"`
}

func newAdapter(s chat.Setup, c config) (chat.Adapter, error) {
	a := &adapter{
		Account: base.New(s), account: s.Account.ID, secret: c.Secret,
		traits: chat.Traits{Typed: chat.Commanders, MaxText: cmp.Or(c.MaxText, defaultMaxText), CommandPrefix: c.CommandPrefix},
	}
	switch {
	case len(c.Secret) < minSecret:
		return nil, s.Config.Errorf("secret", "must have at least %d characters; make one with: openssl rand -hex 32", minSecret)
	case a.traits.MaxText < minMaxText:
		return nil, s.Config.Errorf("maxText", "must be at least %d, to hold a prompt; a bridge can split what its chat cannot take", minMaxText)
	case c.CommandPrefix != "" && c.CommandPrefix != "/" && c.CommandPrefix != "//" && c.CommandPrefix != "!":
		return nil, s.Config.Errorf("commandPrefix", `must be "/", "//" or "!"`)
	}
	url, badURL := httpapi.Endpoint(s.Config, "url", string(c.URL), "")
	path, badPath := callback.Path(s, "webhookPath", c.WebhookPath, "/webhook")
	who, badUsers := base.Listed(s, c.AllowFrom, "", parseUser, parseAddress)
	a.url, a.path, a.Who = url, path, who
	return a, cmp.Or(badURL, badPath, badUsers)
}

// isID leaves an id as the bridge wrote it: only the bridge knows which spellings are one person.
func isID(id string) bool {
	return id != "" && id != "*" && len(id) <= maxID && utf8.ValidString(id) &&
		!strings.ContainsFunc(id, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
}

func parseUser(id string) (approval.UserID, error) {
	id = strings.TrimSpace(id)
	if !isID(id) {
		return "", fmt.Errorf("%.80q is not a user id; write it as the bridge sends it, with no spaces and at most %d bytes", id, maxID)
	}
	return approval.UserID(id), nil
}

func parseAddress(to, thread string) (chat.Address, error) {
	kind, id, _ := strings.Cut(strings.TrimSpace(to), ":")
	switch {
	case thread != "" && !isID(thread):
		return chat.Address{}, fmt.Errorf("%.80q is not a thread id; write it as the bridge sends it, with no spaces", thread)
	case kind == "user" && isID(id):
		return chat.Address{User: approval.UserID(id), Thread: chat.ThreadID(thread)}, nil
	case kind == "room" && isID(id):
		return chat.Address{Room: chat.RoomID(id), Thread: chat.ThreadID(thread)}, nil
	}
	return chat.Address{}, fmt.Errorf("%.80q is not a webhook target; write user:<id> or room:<id>", to)
}

func formatAddress(a chat.Address) string {
	if a.Direct() {
		return "user:" + string(a.User)
	}
	return "room:" + string(a.Room)
}
