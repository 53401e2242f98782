package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"approvalbot/core/store"
)

func TestNothingIsAcknowledgedOnceTheFilesAreGone(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(file string) error{
		"folder deleted":  func(file string) error { return os.RemoveAll(filepath.Dir(file)) },
		"folder moved":    func(file string) error { return os.Rename(filepath.Dir(file), filepath.Dir(file)+"2") },
		"journal deleted": func(file string) error { return os.Remove(file + "-wal") },
		"file replaced":   func(file string) error { return errors.Join(os.Remove(file), os.WriteFile(file, nil, 0o600)) },
	} {
		t.Run(name, func(t *testing.T) {
			ctx, dir := t.Context(), filepath.Join(t.TempDir(), "state")
			s := got(store.OpenSQLite(ctx, dir, quiet))
			defer s.Close()
			noError(t, insert(ctx, s, newRequest("before")))
			noError(t, s.Ping(ctx))
			noError(t, damage(filepath.Join(dir, store.SQLiteFile)))
			for _, err := range []error{insert(ctx, s, newRequest("after")), s.Ping(ctx)} {
				if err == nil || !strings.Contains(err.Error(), "restart the gateway") {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}
