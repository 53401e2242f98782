// Package atomicfile edits files that belong to the user.
// A reader sees the old content or the new, never a part of either.
package atomicfile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Update replaces a file's content in one step, keeping its mode, owner and any link that leads to it.
// Nil content stands for no file, in both directions.
func Update(path string, edit func([]byte) ([]byte, error)) error {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	updated, err := edit(content)
	switch {
	case err != nil || bytes.Equal(updated, content):
		return err
	case updated == nil:
		return os.Remove(path)
	case content == nil:
		if _, err := os.Lstat(path); err == nil {
			return errors.New("it is a link to a file that does not exist; create that file or remove the link")
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
	default:
		path, err = filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
		// A rename would get around a file that was made read-only.
		if err := unix.Access(path, unix.W_OK); err != nil {
			return &fs.PathError{Op: "write", Path: path, Err: err}
		}
	}
	return replace(path, updated)
}

// WritePrivate replaces a file in one step with one that only its owner can read. renameio.WriteFile would keep the old mode.
func WritePrivate(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it does nothing once the file is in place
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func replace(path string, content []byte) error {
	next, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer next.Cleanup() //nolint:errcheck // it only removes a file that was never put in place
	var old unix.Stat_t
	if unix.Stat(path, &old) == nil {
		_ = next.Chown(int(old.Uid), int(old.Gid)) // only root may give a file away
	}
	if _, err := next.Write(content); err != nil {
		return err
	}
	return next.CloseAtomicallyReplace()
}
