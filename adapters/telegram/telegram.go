// Package telegram is the adapter for Telegram's Bot API.
// It polls, and confirms an update only once that is stored.
package telegram

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Platform is Telegram.
var Platform = &chat.Platform{
	Name:         "telegram",
	Title:        "Telegram",
	ParseUser:    parseUser,
	ParseAddress: parseAddress,
	New:          base.WithConfig(newAdapter),
	Onboarding: chat.Onboarding{
		Steps: []string{
			"Open https://t.me/BotFather, send /newbot and choose a name.",
			"Copy the token that it answers with.",
			"Open your new bot's chat and press Start: a bot cannot write first.",
		},
		Fields: []chat.Field{{Key: "botToken", Prompt: "Bot token", Secret: true}},
	},
}

const (
	maxText   = 4096
	maxAnswer = 200
	// generalTopic is a forum's first topic, which the API knows only as the group itself.
	generalTopic = 1
)

type config struct {
	BotToken      chat.Secret        `json:"botToken"`
	TokenFile     chat.SecretFile    `json:"tokenFile"`
	APIRoot       string             `json:"apiRoot"`
	AllowFrom     []string           `json:"allowFrom"`
	DefaultTo     string             `json:"defaultTo"` // names no approver here
	ExecApprovals chat.ExecApprovals `json:"execApprovals"`
}

type adapter struct {
	base.Account
	token    chat.Secret
	endpoint string // a format, for the token and the method

	// offset is the first update that is not stored yet. It outlives Listen so that
	// a reconnection confirms what the last poll could not.
	offset atomic.Int64
	// mention is "@" and the bot's username, once Listen has asked for it.
	mention atomic.Pointer[string]
	hasMenu atomic.Bool
}

func newAdapter(s chat.Setup, c config) (chat.Adapter, error) {
	token, badToken := c.token(s.Config)
	root, badRoot := httpapi.Root(s.Config, "apiRoot", c.APIRoot, "https://api.telegram.org")
	who, badUsers := base.Native(s, c.ExecApprovals, c.AllowFrom, parseUser)
	a := &adapter{Account: base.New(s), token: token, endpoint: strings.ReplaceAll(root, "%", "%%") + "/bot%s/%s"}
	a.Who = who
	return a, cmp.Or(badToken, badRoot, badUsers)
}

func (c config) token(in chat.Config) (chat.Secret, error) {
	key, token := "botToken", string(c.BotToken)
	if c.TokenFile.Secret != "" {
		if token != "" {
			return "", in.Errorf("tokenFile", "set botToken or tokenFile, not both")
		}
		key, token = "tokenFile", string(c.TokenFile.Secret)
	}
	token = strings.TrimSpace(token)
	// The token becomes part of a URL's path.
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("/?#%", r) }) {
		return "", in.Errorf(key, "needs the token from @BotFather, which looks like 123456:ABC-DEF")
	}
	return chat.Secret(token), nil
}

func (a *adapter) Traits() chat.Traits {
	return chat.Traits{
		Buttons:    true,
		Spell:      a.spell,
		Typed:      chat.ApproversOnly,
		MaxText:    maxText,
		MaxFile:    base.MaxFile,
		Measure:    chattext.UTF16Len,
		PerDM:      chat.Rate{Every: time.Second, Burst: 20},
		PerGroup:   chat.Rate{Every: time.Minute / 20, Burst: 20},
		PerAccount: chat.Rate{Every: time.Second / 30, Burst: 30},
	}
}

// spell names the bot in a group, where privacy mode may hold back a bare command.
func (a *adapter) spell(in chat.Address, name string) string {
	spelt := "/" + menuName(name)
	if mention := a.mention.Load(); mention != nil && !in.Direct() {
		spelt += *mention
	}
	return spelt
}

// menuName is a command's name as Telegram allows it. Core reads an underscore as a hyphen.
func menuName(name string) string { return strings.ReplaceAll(name, "-", "_") }

func parseID(text string) (int64, bool) {
	id, err := strconv.ParseInt(chattext.TrimPrefixes(text, "telegram:", "tg:", "user:", "group:"), 10, 64)
	return id, err == nil && id != 0 && !strings.Contains(text, "+") // "+1555…" is a phone number
}

func parseUser(text string) (approval.UserID, error) {
	id, ok := parseID(text)
	if !ok || id < 0 {
		return "", fmt.Errorf("%q is not a Telegram user id: write the number, such as 123456789, that the bot answers /whoami with", text)
	}
	return userID(id), nil
}

func parseAddress(to, thread string) (chat.Address, error) {
	chatID, topic, named := strings.Cut(to, ":topic:")
	if named && thread != "" && thread != topic {
		return chat.Address{}, fmt.Errorf("%q and threadId %q name different topics", to, thread)
	} else if named {
		thread = topic
	}
	id, ok := parseID(chatID)
	if !ok {
		return chat.Address{}, fmt.Errorf("%q is not a Telegram chat id: write a user's number, such as 123456789, or a group's, such as -1001234567890", to)
	}
	topicID, err := strconv.ParseUint(thread, 10, 31)
	if err != nil && thread != "" {
		return chat.Address{}, fmt.Errorf("%q is not a Telegram topic id: write its number, such as 77", thread)
	}
	return address(id, int64(topicID)), nil
}

func userID(id int64) approval.UserID { return approval.UserID(strconv.FormatInt(id, 10)) }

// address relies on a private chat's id being its user's, and on groups' being negative.
func address(chatID, topicID int64) chat.Address {
	a := chat.Address{User: userID(chatID)}
	if chatID < 0 {
		a = chat.Address{Room: chat.RoomID(a.User)}
	}
	if topicID > 0 && (topicID != generalTopic || chatID > 0) {
		a.Thread = chat.ThreadID(strconv.FormatInt(topicID, 10))
	}
	return a
}
