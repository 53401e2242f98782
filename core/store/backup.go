package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// Backup writes one moment of a SQLite store to a private file, which appears whole or not at all.
func (v *View) Backup(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // the copy's error is the one that matters
	if _, err := v.db.ExecContext(ctx, "VACUUM INTO $1", file.Name()); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func (v *View) checkIntegrity(ctx context.Context) error {
	var verdict string
	if err := v.db.QueryRowContext(ctx, "PRAGMA integrity_check(1)").Scan(&verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return errors.New(verdict)
	}
	_, err := v.Verify(ctx, "")
	return err
}

// Restore makes a checked copy of backup the store in dir, which the caller must hold alone.
// Prepare sees the copy before it takes effect. Kept is the folder with the store that it replaced, if any.
func Restore(ctx context.Context, backup *View, dir string, log *slog.Logger, prepare func(*Store) error) (kept string, err error) {
	if err := backup.checkIntegrity(ctx); err != nil {
		return "", fmt.Errorf("the backup is damaged (%w); use another", err)
	}
	staging, err := os.MkdirTemp(dir, "restoring-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	staged := filepath.Join(staging, SQLiteFile)
	if err := backup.Backup(ctx, staged); err != nil {
		return "", err
	}
	s, err := OpenSQLite(ctx, staging, log)
	if err != nil {
		return "", err
	}
	err = prepare(s)
	if err == nil {
		// Close would do this too, but says nothing when the disk is full.
		_, err = s.db.ExecContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
	}
	if err := errors.Join(err, s.Close()); err != nil {
		return "", err
	}
	kept, err = keepAside(dir, "replaced")
	if err != nil {
		return "", err
	}
	if err := os.Rename(staged, filepath.Join(dir, SQLiteFile)); err != nil {
		return kept, err
	}
	return kept, syncFolder(dir)
}

// keepAside puts the store in dir, if there is one, into a new folder there. The database keeps
// its old name too, so that a crash cannot leave the next gateway to start an empty one.
func keepAside(dir, why string) (folder string, err error) {
	if _, err := os.Lstat(filepath.Join(dir, SQLiteFile)); errors.Is(err, fs.ErrNotExist) {
		// Journals that outlived their database would be applied to the next.
		return "", errors.Join(os.RemoveAll(filepath.Join(dir, SQLiteFile+"-wal")), os.RemoveAll(filepath.Join(dir, SQLiteFile+"-shm")))
	}
	folder, err = os.MkdirTemp(dir, why+time.Now().UTC().Format("-20060102T150405Z-"))
	if err != nil {
		return "", err
	}
	if err := os.Link(filepath.Join(dir, SQLiteFile), filepath.Join(folder, SQLiteFile)); err != nil {
		return "", err
	}
	for _, journal := range []string{SQLiteFile + "-wal", SQLiteFile + "-shm"} {
		if err := os.Rename(filepath.Join(dir, journal), filepath.Join(folder, journal)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return folder, syncFolder(folder)
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
