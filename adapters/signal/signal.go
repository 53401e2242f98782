// Package signal connects to Signal through the HTTP daemon of signal-cli.
// The daemon replays nothing, so an event is held, with the stream open, until it is stored.
package signal

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/adapters/internal/httpapi"
	"approvalbot/adapters/internal/phone"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const (
	exampleURL = "http://127.0.0.1:8080"
	daemon     = "signal-cli daemon --http 127.0.0.1:8080 --receive-mode on-connection --no-receive-stdout --ignore-attachments --ignore-stories"

	uuidPrefix  = "uuid:"
	groupPrefix = "group:"

	// maxText is in bytes. Past it, signal-cli moves the text to an attachment.
	maxText = 2000
)

// Platform is Signal.
var Platform = &chat.Platform{
	Name:         "signal",
	Title:        "Signal",
	ParseUser:    parseUser,
	ParseAddress: parseAddress,
	New:          base.WithConfig(newAdapter),
	Onboarding: chat.Onboarding{
		Steps: []string{
			"Install signal-cli, and register a number for the bot or link yours with: signal-cli link -n approvalbot",
			"Keep this running: " + daemon,
		},
		Fields: []chat.Field{
			{Key: "account", Prompt: "The bot's number, such as +15551234567"},
			{Key: "transport.url", Prompt: "The daemon's URL, such as " + exampleURL},
		},
		ApproverKeys: []string{"allowFrom"},
	},
}

type config struct {
	Account     string `json:"account"`
	AccountUUID string `json:"accountUuid"`
	Transport   struct {
		Kind       string `json:"kind"`
		URL        string `json:"url"`
		SocketPath string `json:"socketPath"`
		CLIPath    string `json:"cliPath"`
	} `json:"transport"`
	AllowFrom []string `json:"allowFrom"`
	DefaultTo string   `json:"defaultTo"`
}

type adapter struct {
	base.Account
	root  string
	self  person
	named []approval.UserID // everyone whom the config names

	// hasPhone means that the account had another device at the last Login.
	hasPhone atomic.Bool
}

func newAdapter(s chat.Setup, c config) (chat.Adapter, error) {
	a := &adapter{Account: base.New(s), self: newPerson(c.Account, c.AccountUUID)}
	if a.self.number == "" {
		return nil, s.Config.Errorf("account", `must be the bot's number with its country code, such as "+15551234567"`)
	}
	if a.self.uuid == "" && c.AccountUUID != "" {
		return nil, s.Config.Errorf("accountUuid", "%q is not a UUID", c.AccountUUID)
	}
	root, badRoot := c.root(s.Config)
	who, badUsers := base.Listed(s, c.AllowFrom, c.DefaultTo, parseUser, parseAddress)
	a.root, a.Who, a.named = root, who, slices.Concat(who.Exec.Approvers, s.Owners)
	return a, cmp.Or(badRoot, badUsers)
}

func (c *config) root(file chat.Config) (string, error) {
	var key string
	switch t := c.Transport; {
	case t.Kind != "" && t.Kind != "external-native":
		key = "transport.kind"
	case t.SocketPath != "":
		key = "transport.socketPath"
	case t.CLIPath != "":
		key = "transport.cliPath"
	case t.URL == "":
		key = "transport.url"
	default:
		return httpapi.Root(file, "transport.url", t.URL, exampleURL)
	}
	return "", file.Errorf(key, "the bot needs a signal-cli that already serves HTTP: run `%s` and write transport: { url: %q }", daemon, exampleURL)
}

// personal reports whether the number is somebody's own: the config names it, or
// signal-cli shares it with a phone.
func (a *adapter) personal() bool {
	return a.hasPhone.Load() || slices.Contains(a.named, a.self.number) || slices.Contains(a.named, a.self.uuid)
}

func (a *adapter) Traits() chat.Traits {
	return chat.Traits{
		Reactions: phone.Reactions(),
		Personal:  a.personal(),
		Typed:     chat.Commanders,
		MaxText:   maxText,
		MaxFile:   base.MaxFile,
		// Signal publishes no limit, and answers a flood with a captcha.
		PerAccount: chat.Rate{Every: time.Second, Burst: 20},
	}
}

// person holds the canonical forms of someone's two ids. Either may be unknown.
type person struct{ number, uuid approval.UserID }

func newPerson(number, uuid string) (p person) {
	p.number, _ = phone.Parse(number)
	p.uuid, _ = parseUUID(uuid)
	return p
}

func (p person) is(other person) bool {
	return (p.uuid != "" && p.uuid == other.uuid) || (p.number != "" && p.number == other.number)
}

func bare(s string) string { return chattext.TrimPrefixes(s, "signal:") }

func parseUUID(s string) (approval.UserID, bool) {
	uuid := strings.TrimPrefix(strings.ToLower(s), uuidPrefix)
	raw, err := hex.DecodeString(strings.ReplaceAll(uuid, "-", ""))
	if err != nil || len(raw) != 16 {
		return "", false
	}
	return approval.UserID(fmt.Sprintf("%s%x-%x-%x-%x-%x", uuidPrefix, raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:])), true
}

func parseUser(s string) (approval.UserID, error) {
	if uuid, ok := parseUUID(bare(s)); ok {
		return uuid, nil
	}
	if number, ok := phone.Parse(bare(s)); ok {
		return number, nil
	}
	return "", fmt.Errorf(`%q is not a Signal id; write a number with its country code, like "+15551234567", or "uuid:<id>"`, s)
}

func parseAddress(to, thread string) (chat.Address, error) {
	if thread != "" {
		return chat.Address{}, fmt.Errorf("there are no threads on Signal; leave out threadId %q", thread)
	}
	if group, ok := strings.CutPrefix(bare(to), groupPrefix); ok {
		raw, err := base64.StdEncoding.DecodeString(group)
		if err != nil || len(raw) == 0 {
			return chat.Address{}, fmt.Errorf("%q is not a Signal group; write group:<id> with the id that the bot answers /whoami with in that group", to)
		}
		return chat.Address{Room: chat.RoomID(groupPrefix + base64.StdEncoding.EncodeToString(raw))}, nil
	}
	user, err := parseUser(to)
	if err != nil {
		return chat.Address{}, fmt.Errorf(`%w, or "group:<id>"`, err)
	}
	return chat.Address{User: user}, nil
}
