// Package matrix connects to a Matrix homeserver as an ordinary client.
// End-to-end encryption needs the goolm build tag.
// The sync position advances only once a batch is stored, and nothing is sent in clear text to an encrypted room.
package matrix

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"golang.org/x/sync/semaphore"
	"maunium.net/go/mautrix/id"

	"approvalbot/adapters/internal/base"
	"approvalbot/adapters/internal/chattext"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Platform is Matrix.
var Platform = &chat.Platform{
	Name:         "matrix",
	Title:        "Matrix",
	ParseUser:    parseUser,
	ParseAddress: parseAddress,
	New:          base.WithConfig(newAdapter),
	CreateTables: createTables,
	Onboarding: chat.Onboarding{
		Steps: []string{
			"Register an account for the bot on your homeserver, with any Matrix client.",
			"From your own account, start a direct chat with it once the code appears.",
		},
		Fields: []chat.Field{
			{Key: "password", Prompt: "The bot account's password", Secret: true},
			{Key: "userId", Prompt: "The bot's id, such as @approvals:example.org"},
			{Key: "homeserver", Prompt: "The homeserver's URL, such as https://matrix.example.org"},
		},
		ApproverKeys: []string{"dm.allowFrom"},
		// Most clients encrypt a new direct chat.
		Defaults:     map[string]string{"encryption": strconv.FormatBool(canEncrypt)},
		WhilePairing: map[string]string{"autoJoin": `"always"`},
	},
}

var errNoEncryption = errors.New("this build has no Matrix encryption; build it with -tags goolm")

type config struct {
	Homeserver        string      `json:"homeserver"`
	AccessToken       chat.Secret `json:"accessToken"`
	UserID            string      `json:"userId"`
	Password          chat.Secret `json:"password"`
	DeviceName        string      `json:"deviceName"`
	Encryption        bool        `json:"encryption"`
	RecoveryKey       chat.Secret `json:"recoveryKey"`
	AutoJoin          joinPolicy  `json:"autoJoin"`
	AutoJoinAllowlist []string    `json:"autoJoinAllowlist"`
	DM                struct {
		AllowFrom []string `json:"allowFrom"`
	} `json:"dm"`
	ExecApprovals chat.ExecApprovals `json:"execApprovals"`
}

type adapter struct {
	base.Account
	config  config
	trusted []approval.UserID // everyone whom the config names

	session atomic.Pointer[session]
	opening *semaphore.Weighted
	// creating holds a semaphore for each user, taken while their direct room is made.
	// That waits for the user's own server, so one lock would let it hold up everybody.
	creating sync.Map
}

func newAdapter(s chat.Setup, c config) (chat.Adapter, error) {
	if err := c.validate(s.Config); err != nil {
		return nil, err
	}
	allowFrom, badAllowFrom := s.Users("dm.allowFrom", c.DM.AllowFrom, parseUser)
	who, badApprovers := base.Native(s, c.ExecApprovals, nil, parseUser, allowFrom...)
	who.Plugin.Approvers, who.AllowFrom = allowFrom, allowFrom
	a := &adapter{Account: base.New(s), config: c, opening: semaphore.NewWeighted(1)}
	a.Who, a.trusted = who, slices.Concat(who.Exec.Approvers, allowFrom, s.Owners)
	return a, cmp.Or(badAllowFrom, badApprovers)
}

func (c *config) validate(file chat.Config) error {
	u, err := url.Parse(c.Homeserver)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" ||
		u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return file.Errorf("homeserver", `must be the homeserver's URL, such as "https://matrix.example.org"`)
	}
	c.Homeserver = strings.TrimRight(c.Homeserver, "/")
	c.DeviceName = cmp.Or(c.DeviceName, "approvalbot")
	if c.UserID != "" {
		user, err := parseUser(c.UserID)
		if err != nil {
			return file.Errorf("userId", "%v", err)
		}
		c.UserID = string(user)
	}
	switch {
	case c.AccessToken == "" && c.Password == "":
		return file.Errorf("accessToken", "is missing; give an accessToken, or a userId and a password")
	case c.AccessToken == "" && c.UserID == "":
		return file.Errorf("userId", "is needed to log in with a password")
	case c.Encryption && !canEncrypt:
		return file.Errorf("encryption", "%v", errNoEncryption)
	case c.RecoveryKey != "" && !c.Encryption:
		return file.Errorf("recoveryKey", "needs encryption: true")
	}
	for _, room := range c.AutoJoinAllowlist {
		if room != "*" && !hasSigil(room, '!') && !hasSigil(room, '#') {
			return file.Errorf("autoJoinAllowlist", "%q is not a room; write !id:example.org or #alias:example.org", room)
		}
	}
	return nil
}

func (*adapter) Traits() chat.Traits {
	return chat.Traits{
		Reactions: reactions(),
		// Clients keep a leading slash for their own commands.
		CommandPrefix: "!",
		Typed:         chat.CommandersOutsideNativeDMs,
		MaxText:       maxText,
		MaxFile:       base.MaxFile,
		Measure:       measure,
	}
}

func reactions() map[approval.Decision]string {
	return map[approval.Decision]string{approval.AllowOnce: "✅", approval.AllowAlways: "♾️", approval.Deny: "❌"}
}

func (a *adapter) Close() error {
	a.session.Swap(nil).close()
	return a.Account.Close()
}

// maxID is the protocol's bound on user, room and event ids.
const maxID = 255

func hasSigil(s string, sigil byte) bool {
	return len(s) > 1 && len(s) <= maxID && s[0] == sigil &&
		!strings.ContainsFunc(s, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
}

// parseUser keeps the case: ids that differ in it can be different people.
func parseUser(s string) (approval.UserID, error) {
	user := chattext.TrimPrefixes(s, "matrix:", "user:")
	if name, server, _ := strings.Cut(user, ":"); !hasSigil(user, '@') || name == "@" || server == "" {
		return "", fmt.Errorf("%q is not a Matrix user id; write it in full, like @name:example.org", s)
	}
	return approval.UserID(user), nil
}

func parseAddress(to, thread string) (chat.Address, error) {
	thread = strings.TrimSpace(thread)
	if thread != "" && !hasSigil(thread, '$') {
		return chat.Address{}, fmt.Errorf("%q is not a Matrix thread; give the id of its first event, which starts with $", thread)
	}
	if room := chattext.TrimPrefixes(to, "matrix:", "room:"); hasSigil(room, '!') {
		return chat.Address{Room: chat.RoomID(room), Thread: chat.ThreadID(thread)}, nil
	}
	user, err := parseUser(to)
	if err != nil {
		return chat.Address{}, fmt.Errorf("%q is not a Matrix address; write @name:example.org, "+
			"or room:!id:example.org with the room's internal id, not an alias", to)
	}
	return chat.Address{User: user, Thread: chat.ThreadID(thread)}, nil
}

func makeRef(room id.RoomID, event id.EventID) chat.Ref {
	return chat.Ref(string(room) + " " + string(event))
}

func parseRef(ref chat.Ref) (id.RoomID, id.EventID, bool) {
	room, event, ok := strings.Cut(string(ref), " ")
	return id.RoomID(room), id.EventID(event), ok
}
