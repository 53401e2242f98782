//go:build realservice && goolm

package e2e

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"

	"approvalbot/core/store"
	"approvalbot/internal/bottest"
	"approvalbot/internal/pgtest"
)

func TestEveryKeptStoreOpensWholeOnPostgres(t *testing.T) {
	t.Parallel()
	pg := pgtest.New(t)
	checkKeptStores(t, func(t *testing.T, _ *bottest.Gateway, dir string) (string, func() (*store.Store, error)) {
		url := pg.Load(readPacked(t, filepath.Join(dir, "postgres.sql.gz")))
		return fmt.Sprintf("store: {url: %q}", url), func() (*store.Store, error) {
			return store.OpenPostgres(t.Context(), url, slog.New(slog.DiscardHandler))
		}
	})
}
