// Package base is the part of an adapter that is the same on every platform: its
// HTTP client, its log, its storage, and the rules by which a config names approvers.
// It knows no platform: each adapter passes in how its ids and addresses are read.
package base

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Account is embedded in an adapter, and gives it Access and Close.
type Account struct {
	HTTP    *http.Client
	Log     *slog.Logger
	Storage chat.Storage
	// Who is set by Native or Listed.
	Who chat.Access
}

// New returns an Account that has no approvers yet.
func New(s chat.Setup) Account {
	return Account{HTTP: httpapi.NewClient(), Log: s.Log, Storage: s.Storage}
}

// WithConfig makes a chat.Platform.New of build, which is given the account's keys decoded as a C.
func WithConfig[C any](build func(chat.Setup, C) (chat.Adapter, error)) func(chat.Setup) (chat.Adapter, error) {
	return func(s chat.Setup) (chat.Adapter, error) {
		var c C
		if err := s.Config.Decode(&c); err != nil {
			return nil, err
		}
		return build(s, c)
	}
}

// Access implements chat.Adapter.
func (a *Account) Access() chat.Access { return a.Who }

// Close lets go of the account's connections.
func (a *Account) Close() error {
	a.HTTP.CloseIdleConnections()
	return nil
}

// Load reads the JSON that Save stored under key. If there is none it leaves into alone.
func (a *Account) Load(ctx context.Context, key string, into any) error {
	stored, err := a.Storage.Get(ctx, key)
	if err != nil || stored == nil {
		return err
	}
	return json.Unmarshal(stored, into)
}

// Save stores a value as JSON.
func (a *Account) Save(ctx context.Context, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return a.Storage.Put(ctx, key, data)
}

// PutIfChanged stores a text unless it is already there, since every write is synced.
func (a *Account) PutIfChanged(ctx context.Context, key, text string) error {
	if stored, err := a.Storage.Get(ctx, key); err != nil || string(stored) == text {
		return err
	}
	return a.Storage.Put(ctx, key, []byte(text))
}

// ParseUser is the type of chat.Platform.ParseUser.
type ParseUser func(id string) (approval.UserID, error)

// ParseAddress is the type of chat.Platform.ParseAddress.
type ParseAddress func(to, thread string) (chat.Address, error)

// Native gives both kinds to execApprovals.approvers, else to fallback, else to the owners.
func Native(s chat.Setup, block chat.ExecApprovals, allowFrom []string, parse ParseUser, fallback ...approval.UserID) (chat.Access, error) {
	approvers, err := s.Users("execApprovals.approvers", block.Approvers, parse)
	if err != nil {
		return chat.Access{}, err
	}
	if len(approvers) == 0 {
		approvers = fallback
	}
	if len(approvers) == 0 {
		approvers = s.Owners
	}
	commanders, err := s.Users("allowFrom", allowFrom, parse)
	client := block.Client(approvers)
	return chat.Access{Exec: client, Plugin: client, AllowFrom: commanders}, err
}

// Listed gives both kinds to allowFrom and to the person whom defaultTo names, if
// it names one. It has no native client.
func Listed(s chat.Setup, allowFrom []string, defaultTo string, parseUser ParseUser, parseAddress ParseAddress) (chat.Access, error) {
	listed, err := s.Users("allowFrom", allowFrom, parseUser)
	if err != nil {
		return chat.Access{}, err
	}
	client := chat.Client{Approvers: listed}
	defaultTo = strings.TrimSpace(defaultTo)
	if defaultTo != "" && defaultTo != "*" {
		to, err := parseAddress(defaultTo, "")
		if err != nil {
			return chat.Access{}, s.Config.Errorf("defaultTo", "%v", err)
		}
		if to.Direct() && !slices.Contains(listed, to.User) {
			client.Approvers = append(slices.Clip(listed), to.User)
		}
	}
	return chat.Access{Exec: client, Plugin: client, AllowFrom: listed}, nil
}

// OwnOrigins is Listed for a platform whose cards go to the chats that its requests come from.
func OwnOrigins(s chat.Setup, allowFrom []string, defaultTo string, parseUser ParseUser, parseAddress ParseAddress) (chat.Access, error) {
	who, err := Listed(s, allowFrom, defaultTo, parseUser, parseAddress)
	who.Exec.Native, who.Exec.OwnOriginOnly = chat.ToOrigin, true
	who.Plugin = who.Exec
	return who, err
}

// MaxFile is the Traits.MaxFile of the platforms that take attachments. Each of them allows more.
const MaxFile = 4 << 20
