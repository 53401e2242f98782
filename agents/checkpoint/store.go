package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"approvalbot/agents/gitcmd"
)

// store is a bare git repository that holds one project's checkpoints. Each is a commit with no
// parent under refPrefix, whose tree has the encoded snapshot and every blob that the snapshot names.
type store struct {
	dir  string
	lock *flock.Flock
}

const (
	refPrefix    = "refs/checkpoints/"
	snapshotFile = "snapshot"
	// listingTimeout ends a listing that hangs, as on a pipe in the place of a .gitignore.
	listingTimeout = 2 * time.Minute
)

func storesDir(stateDir string) string { return filepath.Join(stateDir, "checkpoints") }

func storePath(stateDir, root string) string {
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(storesDir(stateDir), fmt.Sprintf("%x", sum[:16]))
}

func openStore(ctx context.Context, dir string) (*store, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return nil, errors.New("checkpoints need git, which is not on PATH; install it")
	}
	s := &store{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	if _, err := os.Stat(filepath.Join(dir, refPrefix)); err == nil {
		return s, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := s.lock.Lock(); err != nil {
		return nil, err
	}
	defer s.lock.Close()
	if _, err := gitcmd.Output(s.git(ctx, "init", "--quiet", "--bare", "--template=")); err != nil {
		return nil, err
	}
	return s, os.MkdirAll(filepath.Join(dir, refPrefix), 0o700)
}

// git prepares a command that reads no config but the store's. Content is stored as it is, since a turn waits for it.
func (s *store) git(ctx context.Context, args ...string) *exec.Cmd {
	settings := []string{"-c", "core.compression=0", "-c", "core.fsync=all", "-c", "fastimport.unpackLimit=0"}
	environ := []string{
		"GIT_DIR=" + s.dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_DEFAULT_HASH=sha1", "GIT_DEFAULT_REF_FORMAT=files", "LC_ALL=C",
	}
	return gitcmd.New(ctx, s.dir, environ, append(settings, args...)...)
}

// listFiles returns git ls-files' lines for what a worktree tracks, and for what it does not ignore.
func (s *store) listFiles(ctx context.Context, worktree string, repo repository) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	list := func(index string) ([]byte, error) {
		cmd := s.git(ctx, "--work-tree=.", "ls-files", "-z", "-t", "--stage", "--others", "--exclude-per-directory=.gitignore")
		if exclude := filepath.Join(repo.Dir, "info/exclude"); isRegular(exclude) {
			cmd.Args = append(cmd.Args, "--exclude-from="+exclude)
		}
		cmd.Dir = worktree
		cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+index)
		return gitcmd.Output(cmd)
	}
	// A broken index must not stop the files from being saved.
	if index := filepath.Join(repo.Dir, repo.own("index")); isRegular(index) {
		if out, err := list(index); err == nil {
			return string(out), nil
		}
	}
	out, err := list(filepath.Join(s.dir, "no-index"))
	return string(out), err
}

func isRegular(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}

func (id ID) ref() string { return refPrefix + strconv.Itoa(int(id)) }

func (s *store) refFile(id ID) string { return filepath.Join(s.dir, id.ref()) }

// ids returns the checkpoints' ids, newest first. The store's refs are never packed.
func (s *store) ids() ([]ID, error) {
	files, err := os.ReadDir(filepath.Join(s.dir, refPrefix))
	var ids []ID
	for _, file := range files {
		if n, err := strconv.Atoi(file.Name()); err == nil {
			ids = append(ids, ID(n))
		}
	}
	slices.Sort(ids)
	slices.Reverse(ids)
	return ids, err
}

// List returns the checkpoints, newest first.
func (p *Project) List(ctx context.Context) ([]Checkpoint, error) {
	out, err := gitcmd.Output(p.store.git(ctx, "for-each-ref", "--sort=-version:refname", "--format=%(refname:lstrip=2) %(committerdate:unix) %(subject)", refPrefix))
	if err != nil {
		return nil, err
	}
	checkpoints := []Checkpoint{}
	for line := range strings.Lines(string(out)) {
		var c Checkpoint
		var seconds int64
		if _, err := fmt.Sscan(line, &c.ID, &seconds); err != nil {
			return nil, fmt.Errorf("%s has a ref that is no checkpoint: %w", p.store.dir, err)
		}
		c.Taken = time.Unix(seconds, 0)
		c.Label = strings.TrimSpace(strings.SplitN(line, " ", 3)[2])
		checkpoints = append(checkpoints, c)
	}
	return checkpoints, nil
}

func (s *store) load(ctx context.Context, id ID) (*snapshot, error) {
	out, err := gitcmd.Output(s.git(ctx, "cat-file", "blob", id.ref()+":"+snapshotFile))
	saved := &snapshot{}
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(out)).Decode(saved)
	}
	if err != nil {
		return nil, fmt.Errorf("checkpoint %d cannot be read (%w); to start afresh, delete %s", id, err, s.dir)
	}
	return saved, nil
}

// touch makes a checkpoint's age count from now.
func (s *store) touch(id ID) error {
	now := time.Now()
	return errors.Join(os.Chtimes(s.refFile(id), now, now), os.Chtimes(filepath.Join(s.dir, refPrefix), now, now))
}

// lastTaken returns the last moment at which the project was found to be as a checkpoint has it.
func (s *store) lastTaken(id ID) (time.Time, error) {
	info, err := os.Stat(s.refFile(id))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// inUse reports whether a running sandbox started with a checkpoint.
func (s *store) inUse(id ID) bool {
	lock := flock.New(s.refFile(id))
	defer lock.Close()
	free, _ := lock.TryLock() // one that cannot be tried stays
	return !free
}

// removeLeftovers deletes what git leaves when it is killed. A ref's lock would fail every later checkpoint, and no repack frees the rest.
func (s *store) removeLeftovers() {
	for _, pattern := range []string{refPrefix + "*.lock", "objects/pack/*tmp*", "objects/pack/*.keep"} {
		names, _ := fs.Glob(os.DirFS(s.dir), pattern) // the pattern is valid
		for _, name := range names {
			_ = os.Remove(filepath.Join(s.dir, name)) // the next checkpoint tries again
		}
	}
}

// prune drops the oldest checkpoints until the limits hold. It spares the newest and those in use.
func (s *store) prune(ctx context.Context, l limits) error {
	ids, err := s.ids()
	if err != nil {
		return err
	}
	var droppable []ID
	expired := false
	for position, id := range ids {
		taken, err := s.lastTaken(id)
		switch {
		case err != nil:
			return err
		case position == 0 || s.inUse(id):
		case time.Since(taken) > l.age:
			expired = true
			err = s.drop(id)
		case position >= l.checkpoints:
			err = s.drop(id)
		default:
			droppable = append(droppable, id)
		}
		if err != nil {
			return err
		}
	}
	if size, packs := s.usage(); !expired && size <= l.storeBytes && packs <= 2*l.checkpoints {
		return nil
	}
	for {
		if _, err := gitcmd.Output(s.git(ctx, "repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index")); err != nil {
			return err
		}
		if size, _ := s.usage(); size <= l.storeBytes || len(droppable) == 0 {
			return nil
		}
		half := len(droppable) / 2
		if err := s.drop(droppable[half:]...); err != nil {
			return err
		}
		droppable = droppable[:half]
	}
}

func (s *store) drop(ids ...ID) error {
	for _, id := range ids {
		if err := os.Remove(s.refFile(id)); err != nil {
			return err
		}
	}
	return nil
}

// usage measures the store, all of whose content is in packs.
func (s *store) usage() (size int64, packs int) {
	files, _ := os.ReadDir(filepath.Join(s.dir, "objects/pack")) // a store that cannot be read fails its next use
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += info.Size()
		}
		if filepath.Ext(file.Name()) == ".pack" {
			packs++
		}
	}
	return size, packs
}

// removeExpiredStores deletes the stores of the projects that have had no checkpoint for a whole age.
func removeExpiredStores(stateDir string, age time.Duration) {
	refDirs, _ := fs.Glob(os.DirFS(storesDir(stateDir)), "*/refs/checkpoints") // the pattern is valid
	for _, name := range refDirs {
		refs := filepath.Join(storesDir(stateDir), name)
		if info, err := os.Stat(refs); err == nil && time.Since(info.ModTime()) > age {
			_ = os.RemoveAll(filepath.Dir(filepath.Dir(refs))) // the next start tries again
		}
	}
}
