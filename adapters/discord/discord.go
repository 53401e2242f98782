// Package discord is the adapter for Discord.
// The session and the count of new sessions are stored, so a restart or another replica resumes the session and stays within
// Discord's allowance.
package discord

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Platform is Discord.
var Platform = &chat.Platform{
	Name:          "discord",
	Title:         "Discord",
	ParseUser:     parseUser,
	ParseAddress:  parseAddress,
	FormatAddress: formatAddress,
	New:           base.WithConfig(newAdapter),
	Onboarding: chat.Onboarding{
		Steps: []string{
			"Create an application at https://discord.com/developers/applications.",
			"Under Bot, choose Reset Token and copy the token. No privileged intent is needed.",
			"Under OAuth2, make a URL with the scopes bot and applications.commands and the permissions View Channels, Send Messages, Attach Files, Read Message History, Create Public Threads and Send Messages in Threads.",
			"Open that URL and add the bot to a server that you are in: it can only write to people with whom it shares one.",
		},
		Fields: []chat.Field{{Key: "token", Prompt: "Bot token", Secret: true}},
	},
}

type config struct {
	Token         chat.Secret `json:"token"`
	ApplicationID string      `json:"applicationId"`
	APIRoot       string      `json:"apiRoot"`
	AllowFrom     []string    `json:"allowFrom"`
	DefaultTo     string      `json:"defaultTo"` // names no approver here
	ExecApprovals struct {
		chat.ExecApprovals
		CleanupAfterResolve bool `json:"cleanupAfterResolve"`
	} `json:"execApprovals"`
}

type adapter struct {
	base.Account
	token         chat.Secret // without "Bot "
	applicationID string
	root          string
	cleanup       bool

	dmChannels sync.Map // channel ids, by approval.UserID
	roots      sync.Map // the chat.Ref at which a channel starts, which is empty unless it is a thread
	registered atomic.Bool
	session    session // Listen's alone
}

func newAdapter(s chat.Setup, c config) (chat.Adapter, error) {
	a := &adapter{
		Account:       base.New(s),
		token:         chat.Secret(chattext.TrimPrefixes(string(c.Token), "Bot ")),
		applicationID: c.ApplicationID,
		cleanup:       c.ExecApprovals.CleanupAfterResolve,
	}
	if a.token == "" {
		return nil, s.Config.Errorf("token", "needs the token from the Bot page of Discord's developer portal")
	}
	if c.ApplicationID != "" && !isID(c.ApplicationID) {
		return nil, s.Config.Errorf("applicationId", "must be the number from the General Information page of Discord's developer portal")
	}
	root, badRoot := httpapi.Root(s.Config, "apiRoot", c.APIRoot, "https://discord.com")
	who, badUsers := base.Native(s, c.ExecApprovals.ExecApprovals, c.AllowFrom, parseUser)
	a.root, a.Who = root, who
	return a, cmp.Or(badRoot, badUsers)
}

func (a *adapter) Traits() chat.Traits {
	return chat.Traits{
		Buttons:    true,
		Mention:    true,
		Typed:      chat.ApproversOnly,
		MaxText:    maxContent - maxTimeLine,
		MaxFile:    base.MaxFile,
		LocalTime:  true,
		Measure:    measure,
		PerDM:      chat.Rate{Every: time.Second, Burst: 5},
		PerGroup:   chat.Rate{Every: time.Second, Burst: 5},
		PerAccount: chat.Rate{Every: time.Second / 25, Burst: 25}, // a second's worth of both makes Discord's 50
	}
}

// isID reports whether text is a snowflake in canonical form, and so safe in a path.
func isID(text string) bool {
	_, err := strconv.ParseUint(text, 10, 64)
	return err == nil && text[0] != '0'
}

func parseUser(text string) (approval.UserID, error) {
	id := strings.TrimSuffix(chattext.TrimPrefixes(text, "discord:", "user:", "<@!", "<@"), ">")
	if !isID(id) {
		return "", fmt.Errorf("%q is not a Discord user id: write the number, such as 123456789012345678, that the bot answers /whoami with", text)
	}
	return approval.UserID(id), nil
}

// parseAddress makes a thread a room of its own: it is a channel, and a message
// in it does not name its parent.
func parseAddress(to, thread string) (chat.Address, error) {
	if thread != "" && !isID(thread) {
		return chat.Address{}, fmt.Errorf("%q is not a Discord thread id: write its number", thread)
	}
	if id := strings.TrimSuffix(chattext.TrimPrefixes(to, "discord:", "channel:", "<#"), ">"); isID(id) {
		if thread != "" {
			id = thread
		}
		return chat.Address{Room: chat.RoomID(id)}, nil
	}
	user, err := parseUser(to)
	switch {
	case err != nil:
		return chat.Address{}, fmt.Errorf("%q is not a Discord target: write channel:123456789012345678 or user:123456789012345678", to)
	case thread != "":
		return chat.Address{}, fmt.Errorf("%q is a direct chat, which has no threads: leave out threadId", to)
	}
	return chat.Address{User: user}, nil
}

func formatAddress(a chat.Address) string {
	if a.Direct() {
		return "user:" + string(a.User)
	}
	return "channel:" + string(a.Room)
}
