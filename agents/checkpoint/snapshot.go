package checkpoint

import (
	"crypto/sha1" //nolint:gosec // it is how git names a blob
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// snapshot is the content of a checkpoint. It is stored with encoding/gob, which keeps any byte in a path.
type snapshot struct {
	Repo repository
	// Work is the project's folder, nested repositories included. Git is Repo.Dir.
	Work, Git tree
	// Refs are the repository's branches, tags and stash, however git has them packed, and HEAD.
	Refs map[string]string
	// Staged is a digest of the index's entries, which stays the same when git only refreshes the index.
	Staged [sha1.Size]byte
	// Inner has that digest for each of the repository's worktrees that is in Work, by its folder in Git.
	Inner map[string][sha1.Size]byte
	// Nested are the other repositories in the project, by the absolute paths of their git folders.
	Nested map[string]nested
	// Folders are those of Work, and the ones directly in them that were left out.
	Folders map[string]contents
	// Skipped are the paths in Work that were too large, unreadable or not files. A restore leaves them alone.
	Skipped []string
	// Absent are the paths that a restore was about to recreate. Undoing it removes them, ignored or not.
	Absent map[string]bool
	// NoHistory means that the repository's objects did not fit.
	NoHistory bool
}

// noEntries is the digest of an index that is empty, missing or unreadable.
var noEntries = sha1.Sum(nil) //nolint:gosec // it only tells whether an index has changed

// tree maps slash-separated paths to what is there.
type tree map[string]entry

// blobID is git's name for some content.
type blobID [sha1.Size]byte

// entry is a file, a link or a folder.
type entry struct {
	Mode  fs.FileMode
	Blob  blobID
	Stamp stamp
}

// stamp changes whenever a file does. One with no time matches no file.
type stamp struct {
	Inode         uint64
	Size, Changed int64
}

func (e entry) same(other entry) bool { return e.Mode == other.Mode && e.Blob == other.Blob }

func (s *snapshot) equal(other *snapshot) bool {
	return s.Repo == other.Repo && slices.Equal(s.Skipped, other.Skipped) && maps.Equal(s.Absent, other.Absent) && maps.Equal(s.Folders, other.Folders) &&
		maps.EqualFunc(s.Work, other.Work, entry.same) && maps.EqualFunc(s.Git, other.Git, entry.same)
}

func (s *snapshot) hasRepository() bool { return s.Refs[head] != "" }

// skipped reports whether name, or a folder above it, was left out.
func (s *snapshot) skipped(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if _, found := slices.BinarySearch(s.Skipped, name); found {
			return true
		}
	}
	return false
}

func (s *snapshot) omitted(l limits) string {
	var parts []string
	if n := len(s.Skipped); n > 0 {
		what := fmt.Sprintf("%q", s.Skipped[0])
		if n > 1 {
			what += fmt.Sprintf(" and %d more", n-1)
		}
		parts = append(parts, fmt.Sprintf("%s (unreadable, or over %d MiB)", what, l.fileBytes>>20))
	}
	if s.NoHistory {
		parts = append(parts, fmt.Sprintf("git's history (over %d MiB with the files)", l.checkpointBytes>>20))
	}
	if len(parts) == 0 {
		return ""
	}
	return "Undo cannot bring back " + strings.Join(parts, ", or ") + "."
}
