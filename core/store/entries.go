package store

import (
	"context"
	"database/sql"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
)

// Bucket is a set of small values of one type, by name.
type Bucket[T any] string

// The buckets that more than one package reads.
const (
	// Tokens are named by the hash of their secret.
	Tokens Bucket[auth.Token] = "tokens"
	// Grants are named by their id.
	Grants Bucket[approval.Grant] = "grants"
)

const (
	knownChats   Bucket[bool]   = "chats"
	adapterState Bucket[[]byte] = "adapters"
)

// Get returns the named value, or nil.
func (b Bucket[T]) Get(ctx context.Context, r Reader, name string) (*T, error) {
	return one(ctx, r, scanData[T], "SELECT data FROM entries WHERE bucket = $1 AND name = $2", string(b), name)
}

// Entry is a value and its name.
type Entry[T any] struct {
	Name  string
	Value T
}

// All returns every value, ordered by name.
func (b Bucket[T]) All(ctx context.Context, r Reader) ([]Entry[T], error) {
	return all(ctx, r, scanEntry[T], "SELECT name, data FROM entries WHERE bucket = $1 ORDER BY name", string(b))
}

// Values is All without the names.
func (b Bucket[T]) Values(ctx context.Context, r Reader) ([]T, error) {
	entries, err := b.All(ctx, r)
	values := make([]T, len(entries))
	for i, entry := range entries {
		values[i] = entry.Value
	}
	return values, err
}

// DeleteFunc removes the values that are wanted.
func (b Bucket[T]) DeleteFunc(ctx context.Context, tx *Tx, wanted func(T) bool) error {
	entries, err := b.All(ctx, tx.Reader)
	for _, entry := range entries {
		if err == nil && wanted(entry.Value) {
			err = b.Delete(ctx, tx, entry.Name)
		}
	}
	return err
}

func scanEntry[T any](rows row) (e Entry[T], err error) {
	_, err = scanJSON(rows, &e.Value, &e.Name)
	e.Name = unescape(e.Name)
	return e, err
}

// Put stores or replaces the named value.
func (b Bucket[T]) Put(ctx context.Context, tx *Tx, name string, value T) error {
	data, err := encode(value)
	if err != nil {
		return err
	}
	return tx.exec(ctx, `INSERT INTO entries (bucket, name, data) VALUES ($1, $2, $3)
		ON CONFLICT (bucket, name) DO UPDATE SET data = excluded.data`, string(b), name, data)
}

// Delete removes the named value.
func (b Bucket[T]) Delete(ctx context.Context, tx *Tx, name string) error {
	return tx.exec(ctx, "DELETE FROM entries WHERE bucket = $1 AND name = $2", string(b), name)
}

// KnowsChat reports whether an authorized person has addressed the bot in a conversation.
func (r Reader) KnowsChat(ctx context.Context, place chat.Place) (bool, error) {
	known, err := knownChats.Get(ctx, r, conversationKey(place))
	return known != nil, err
}

// RememberChat makes KnowsChat true.
func (tx *Tx) RememberChat(ctx context.Context, place chat.Place) error {
	return knownChats.Put(ctx, tx, conversationKey(place), true)
}

// AccountStorage is the chat.Storage of one account. The config is read before the
// store that it names can be opened, so Store is called only when it is needed.
type AccountStorage struct {
	Store   func() (*Store, error)
	Account chat.Account
}

func (a AccountStorage) name(key string) string { return a.Account.String() + "\n" + key }

// Get implements chat.Storage.
func (a AccountStorage) Get(ctx context.Context, key string) ([]byte, error) {
	s, err := a.Store()
	if err != nil {
		return nil, err
	}
	value, err := adapterState.Get(ctx, s.Reader, a.name(key))
	if value == nil {
		return nil, err
	}
	return *value, err
}

// Put implements chat.Storage.
func (a AccountStorage) Put(ctx context.Context, key string, value []byte) error {
	s, err := a.Store()
	if err != nil {
		return err
	}
	return s.Write(ctx, func(tx *Tx) error { return adapterState.Put(ctx, tx, a.name(key), value) })
}

// Database implements chat.Storage.
func (a AccountStorage) Database(ctx context.Context) (*sql.DB, string, error) {
	s, err := a.Store()
	if err != nil {
		return nil, "", err
	}
	return s.Database(ctx)
}
