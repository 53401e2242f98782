package chat

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"approvalbot/core/approval"
)

// Platform is what an adapter package exports, as its variable Platform.
type Platform struct {
	// Name is the key under channels in the config, and Title the name that people know.
	Name  approval.Channel
	Title string

	// ParseUser makes an id canonical. Its error shows the right form.
	ParseUser func(id string) (approval.UserID, error)
	// ParseAddress reads a target's to and threadId. It accepts every canonical
	// UserID and RoomID as to, except where FormatAddress is set.
	ParseAddress func(to, thread string) (Address, error)
	// FormatAddress returns the to that ParseAddress reads back, where a bare id is ambiguous.
	FormatAddress func(Address) string

	// New validates an account's config. It does no I/O. An Adapter that is an
	// io.Closer is closed when it is retired.
	New func(Setup) (Adapter, error)
	// CreateTables, if set, creates or upgrades what its adapters keep in Storage.Database.
	CreateTables func(ctx context.Context, db *sql.DB, dialect string) error

	Onboarding Onboarding
}

// To is the target form of a, without its thread.
func (p *Platform) To(a Address) string {
	switch {
	case p.FormatAddress != nil:
		return p.FormatAddress(a)
	case a.Direct():
		return string(a.User)
	default:
		return string(a.Room)
	}
}

// Onboarding is what bot init needs to know about a platform.
type Onboarding struct {
	// Steps tell a new user how to create the bot.
	Steps []string
	// Fields are the config keys to ask for. The main token comes first.
	Fields []Field
	// ApproverKeys are the dotted list keys that must hold an owner's id for them
	// to approve both kinds, where being an owner is not enough.
	ApproverKeys []string
	// Defaults are JSON5 values, by dotted key, that a new account gets.
	Defaults map[string]string
	// WhilePairing are values that let a stranger write to the bot. They are never saved.
	WhilePairing map[string]string
}

// Field is one config value that bot init asks for.
type Field struct {
	Key    string // dotted
	Prompt string
	Secret bool
}

// Setup is what an account is made from.
type Setup struct {
	Account Account
	// Config holds the account's keys over its channel's, without enabled, name and accounts.
	Config Config
	// Owners are this platform's entries of commands.ownerAllowFrom.
	Owners  []approval.UserID
	Storage Storage
	Log     *slog.Logger
}

// Config is a part of the config file.
type Config interface {
	// Decode fills a struct by its json tags, and refuses unknown keys. A string
	// field takes a number as it was written, and a Secret or SecretFile is resolved.
	Decode(into any) error
	// Errorf returns an error that names the file, and the line of the dotted key
	// or else of its nearest parent.
	Errorf(key, format string, args ...any) error
}

// Storage outlives the process and is shared by replicas. New must not use it.
type Storage interface {
	// Get returns this account's value for key, or nil. Put syncs it to disk.
	Get(ctx context.Context, key string) ([]byte, error)
	Put(ctx context.Context, key string, value []byte) error
	// Database is for libraries that keep their own tables. All accounts share it
	// and none closes it. The dialect is "sqlite" or "postgres".
	Database(ctx context.Context) (db *sql.DB, dialect string, err error)
}

// Secret is a config value written as a literal, "env:NAME" or "file:PATH".
// It prints as a mask; convert it to a string to use it.
type Secret string

func (Secret) String() string { return "***" }

// MarshalText keeps a Secret out of logs and JSON.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// SecretFile is a Secret written as a bare path, under a key that ends in "File".
type SecretFile struct{ Secret }

// ExecApprovals is the execApprovals block of a native client.
type ExecApprovals struct {
	Enabled   Switch       `json:"enabled"`
	Approvers []string     `json:"approvers"`
	Target    NativeTarget `json:"target"`
	Filter
}

// Client returns the native client that the block sets up for the given approvers.
func (e ExecApprovals) Client(approvers []approval.UserID) Client {
	c := Client{Approvers: approvers, Native: e.Target, Filter: e.Filter}
	if e.Enabled == Off {
		c.Native = ""
	} else if c.Native == "" {
		c.Native = ToDMs
	}
	return c
}

// Switch is true, false or "auto". The config decoder hands it a boolean as text.
type Switch string

// Off is the only Switch that differs from the default: the others all need approvers.
const Off Switch = "false"

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Switch) UnmarshalText(text []byte) error { return oneOf(s, text, "true", Off, "auto") }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *NativeTarget) UnmarshalText(text []byte) error {
	return oneOf(t, text, ToDMs, ToOrigin, ToBoth)
}

func oneOf[T ~string](into *T, text []byte, choices ...T) error {
	if !slices.Contains(choices, T(text)) {
		return fmt.Errorf("%q is not one of %q", text, choices)
	}
	*into = T(text)
	return nil
}

// Users makes the ids under a config key canonical. It drops "*", which lets nobody decide.
func (s Setup) Users(key string, ids []string, parse func(string) (approval.UserID, error)) ([]approval.UserID, error) {
	var users []approval.UserID
	listed := map[approval.UserID]bool{}
	for _, id := range ids {
		id = strings.TrimSpace(id)
		if id == "*" {
			continue
		}
		user, err := parse(id)
		if err != nil {
			return nil, s.Config.Errorf(key, "%v", err)
		}
		if !listed[user] {
			users, listed[user] = append(users, user), true
		}
	}
	return users, nil
}
