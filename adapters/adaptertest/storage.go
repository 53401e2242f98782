package adaptertest

import (
	"context"
	"database/sql"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	_ "modernc.org/sqlite" // the driver of Storage.Database
)

// Storage is a chat.Storage that lasts for one test.
type Storage struct {
	values   sync.Map
	database func() (*sql.DB, error)
}

// NewStorage returns an empty Storage.
func NewStorage(tb testing.TB) *Storage {
	dsn := "file:" + filepath.Join(tb.TempDir(), "adapters.db") +
		"?_pragma=foreign_keys(1)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_pragma=busy_timeout(5000)&_txlock=immediate"
	s := &Storage{database: sync.OnceValues(func() (*sql.DB, error) { return sql.Open("sqlite", dsn) })}
	tb.Cleanup(func() {
		if db, err := s.database(); err == nil {
			db.Close()
		}
	})
	return s
}

// Get implements chat.Storage.
func (s *Storage) Get(_ context.Context, key string) ([]byte, error) {
	stored, _ := s.values.Load(key)
	value, _ := stored.([]byte)
	return slices.Clone(value), nil
}

// Put implements chat.Storage.
func (s *Storage) Put(_ context.Context, key string, value []byte) error {
	s.values.Store(key, slices.Clone(value))
	return nil
}

// Database implements chat.Storage.
func (s *Storage) Database(context.Context) (*sql.DB, string, error) {
	db, err := s.database()
	return db, "sqlite", err
}
