// Package slack is the adapter for Slack, over Socket Mode or signed HTTP.
// An HTTP call is acted on only if its signature holds. An event that fails is not acknowledged, so Slack sends it again.
package slack

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/callback"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Platform is Slack.
var Platform = &chat.Platform{
	Name:         "slack",
	Title:        "Slack",
	ParseUser:    parseUser,
	ParseAddress: parseAddress,
	New:          base.WithConfig(newAdapter),
	Onboarding: chat.Onboarding{
		Steps: []string{
			"At https://api.slack.com/apps, create an app from a manifest and paste approvalbot's configs/slack-manifest.json.",
			"Under Install App, install it and copy the bot token (xoxb-…).",
			"Under Basic Information, generate an app-level token (xapp-…) with the scope connections:write.",
		},
		Fields: []chat.Field{
			{Key: "botToken", Prompt: "Bot token (xoxb-…)", Secret: true},
			{Key: "appToken", Prompt: "App-level token (xapp-…)", Secret: true},
		},
		ApproverKeys: []string{"allowFrom"},
	},
}

type config struct {
	BotToken      chat.Secret        `json:"botToken"`
	AppToken      chat.Secret        `json:"appToken"`
	Mode          string             `json:"mode"`
	SigningSecret chat.Secret        `json:"signingSecret"`
	WebhookPath   string             `json:"webhookPath"`
	APIRoot       string             `json:"apiRoot"`
	AllowFrom     []string           `json:"allowFrom"`
	DefaultTo     string             `json:"defaultTo"`
	ExecApprovals chat.ExecApprovals `json:"execApprovals"`
}

// account is what both modes share.
type account struct {
	base.Account
	botToken, appToken chat.Secret

	root string

	dmChannels sync.Map // channel ids, by approval.UserID
	botID      atomic.Pointer[string]
}

func newAdapter(s chat.Setup, c config) (chat.Adapter, error) {
	if c.BotToken == "" || strings.HasPrefix(string(c.BotToken), "xapp-") {
		return nil, s.Config.Errorf("botToken", "needs the token that starts with xoxb-, from the app's Install App page")
	}
	root, badRoot := httpapi.Root(s.Config, "apiRoot", c.APIRoot, "https://slack.com")
	who, badUsers := c.access(s)
	if err := cmp.Or(badRoot, badUsers); err != nil {
		return nil, err
	}
	a := &account{Account: base.New(s), botToken: c.BotToken, appToken: c.AppToken, root: root}
	a.Who = who
	switch c.Mode {
	case "", "socket":
		if c.AppToken == "" || strings.HasPrefix(string(c.AppToken), "xoxb-") {
			return nil, s.Config.Errorf("appToken", `Socket Mode needs the token that starts with xapp-, from the app's Basic Information page; or set mode to "http"`)
		}
		return socketAdapter{a}, nil
	case "http":
		return c.webhook(s, a)
	default:
		return nil, s.Config.Errorf("mode", `%q is not "socket" or "http"`, c.Mode)
	}
}

func (c config) webhook(s chat.Setup, a *account) (chat.Adapter, error) {
	if c.SigningSecret == "" {
		return nil, s.Config.Errorf("signingSecret", "HTTP mode needs the signing secret from the app's Basic Information page")
	}
	at, err := callback.Path(s, "webhookPath", c.WebhookPath, "/slack/events")
	return httpAdapter{a, c.SigningSecret, at}, err
}

// access gives plugin requests their own approvers, and a native card only for
// those that come from Slack.
func (c config) access(s chat.Setup) (chat.Access, error) {
	who, err := base.Native(s, c.ExecApprovals, c.AllowFrom, parseUser)
	if err != nil {
		return who, err
	}
	listed, err := base.Listed(s, c.AllowFrom, c.DefaultTo, parseUser, parseAddress)
	who.Plugin = c.ExecApprovals.Client(listed.Plugin.Approvers)
	who.Plugin.OwnOriginOnly = true
	return who, err
}

func (a *account) Traits() chat.Traits {
	return chat.Traits{
		Buttons:   true,
		Spell:     spell,
		Mention:   true,
		Typed:     chat.CommandersOutsideNativeDMs,
		MaxText:   maxText,
		MaxFile:   base.MaxFile,
		LocalTime: true,
		Measure:   func(text string) int { return len(escape(text)) },
		PerDM:     chat.Rate{Every: time.Second, Burst: 10},
		PerGroup:  chat.Rate{Every: time.Second, Burst: 10},
	}
}

// spell works round Slack, which takes no slash command in a thread, and keeps two of our names for itself.
func spell(in chat.Address, name string) string {
	switch {
	case in.Thread != "":
		return "!" + name
	case name == "status", name == "away":
		return anyCommand + " " + name
	}
	return ""
}

// parseID reads an id that starts with one of the given letters. It takes lower
// case only with a digit, so that a name such as "will" is no id.
func parseID(text, initials string, labels ...string) (string, bool) {
	// "team:T…:user:U…" names the workspace too, of which an account has only one.
	text = chattext.TrimPrefixes(text, "slack:")
	if rest := chattext.TrimPrefixes(text, "team:"); rest != text {
		_, text, _ = strings.Cut(rest, ":")
	}
	written, _, _ := strings.Cut(strings.TrimSuffix(chattext.TrimPrefixes(text, labels...), ">"), "|")
	id := strings.ToUpper(written)
	return id, len(id) > 1 && strings.Contains(initials, id[:1]) &&
		strings.Trim(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == "" &&
		(id == written || strings.ContainsAny(id, "0123456789"))
}

func parseUser(text string) (approval.UserID, error) {
	id, ok := parseID(text, "UW", "user:", "<@")
	if !ok {
		return "", fmt.Errorf("%q is not a Slack member id: write the one, such as U012AB3CD, that the bot answers /whoami with", text)
	}
	return approval.UserID(id), nil
}

func parseAddress(to, thread string) (chat.Address, error) {
	// A timestamp that went through a JSON number has lost its trailing zeros.
	seconds, fraction, dotted := strings.Cut(thread, ".")
	if thread != "" {
		if !dotted || seconds == "" || len(fraction) > 6 || !chattext.IsDigits(seconds+fraction) {
			return chat.Address{}, fmt.Errorf("%q is not a Slack thread: write its first message's ts, such as \"1712345678.123456\"", thread)
		}
		thread += strings.Repeat("0", 6-len(fraction))
	}
	if user, err := parseUser(to); err == nil {
		return chat.Address{User: user, Thread: chat.ThreadID(thread)}, nil
	}
	room, ok := parseID(to, "CGD", "channel:", "<#")
	if !ok {
		return chat.Address{}, fmt.Errorf("%q is not a Slack target: write a member id, such as U012AB3CD, or a channel id, such as C012AB3CD", to)
	}
	return chat.Address{Room: chat.RoomID(room), Thread: chat.ThreadID(thread)}, nil
}
