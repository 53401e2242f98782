// Package qqbot connects to QQ as an official bot, in DMs and groups.
// The session is stored after each event, so any replica can resume it. A decision's label is never cut short.
package qqbot

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/bearer"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	groupPrefix = "group:"
	// nobody is the entry by which an OpenClaw config fills an allowFrom that names no one.
	nobody = "openclaw:approval-disabled"
)

// Platform is QQ.
var Platform = &chat.Platform{
	Name: "qqbot", Title: "QQ",
	ParseUser: parseUser, ParseAddress: parseAddress, New: base.WithConfig(newAdapter),
	Onboarding: chat.Onboarding{
		Steps: []string{
			"Create a bot at https://q.qq.com, and leave its callback URL empty.",
			"Copy its AppID and AppSecret. If the console has an IP allowlist, add this machine's public address.",
			"Add the bot as a friend in QQ, and let it send you messages.",
		},
		Fields: []chat.Field{
			{Key: "clientSecret", Prompt: "AppSecret", Secret: true},
			{Key: "appId", Prompt: "AppID"},
		},
	},
}

type config struct {
	AppID         string             `json:"appId"`
	ClientSecret  chat.Secret        `json:"clientSecret"`
	AllowFrom     []string           `json:"allowFrom"`
	ExecApprovals chat.ExecApprovals `json:"execApprovals"`
	APIRoot       string             `json:"apiRoot"`
}

func newAdapter(s chat.Setup, c config) (chat.Adapter, error) {
	if c.AppID == "" {
		return nil, s.Config.Errorf("appId", "is required: the bot's AppID from https://q.qq.com")
	}
	if c.ClientSecret == "" {
		return nil, s.Config.Errorf("clientSecret", "is required: the bot's AppSecret from https://q.qq.com")
	}
	c.AllowFrom = slices.DeleteFunc(c.AllowFrom, func(id string) bool { return id == nobody })
	root, badRoot := httpapi.Root(s.Config, "apiRoot", c.APIRoot, "https://api.bot.qq.com")
	allowFrom, badAllowFrom := s.Users("allowFrom", c.AllowFrom, parseUser)
	who, badApprovers := base.Native(s, c.ExecApprovals, c.AllowFrom, parseUser, allowFrom...)
	allowances, _ := lru.New[chat.Address, *allowance](recentChats) // fails only for a size below 1
	a := &adapter{Account: base.New(s), appID: c.AppID, secret: c.ClientSecret, root: root, allowances: allowances}
	a.api, a.Who = bearer.NewClient(a.HTTP, a.fetchToken, c.ClientSecret), who
	return a, cmp.Or(badRoot, badAllowFrom, badApprovers)
}

// openID reads the 32 hexadecimal digits by which QQ names a person or group to one bot.
func openID(id string) (string, bool) {
	raw, err := hex.DecodeString(id)
	return strings.ToUpper(id), err == nil && len(raw) == 16
}

func parseUser(id string) (approval.UserID, error) {
	user, ok := openID(chattext.TrimPrefixes(id, "qqbot:", "c2c:"))
	if !ok {
		return "", fmt.Errorf("%q is not an OpenID, which has 32 hexadecimal digits and is not a QQ number; /whoami shows it", id)
	}
	return approval.UserID(user), nil
}

func parseAddress(to, thread string) (chat.Address, error) {
	if thread != "" {
		return chat.Address{}, fmt.Errorf("QQ has no threads; remove the thread id %q", thread)
	}
	if id, isGroup := strings.CutPrefix(chattext.TrimPrefixes(to, "qqbot:"), groupPrefix); isGroup {
		if group, ok := openID(id); ok {
			return chat.Address{Room: chat.RoomID(groupPrefix + group)}, nil
		}
	} else if user, err := parseUser(to); err == nil {
		return chat.Address{User: user}, nil
	}
	return chat.Address{}, fmt.Errorf("%q is not a QQ target; write c2c:<OpenID> or group:<OpenID> (guild channels are not served)", to)
}
