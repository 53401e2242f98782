package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // it is how git names a blob
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// blobSink takes the content of the files that have changed.
type blobSink func(size int64, content io.Reader) error

// scan describes the project as it stands, and passes content that p.latest lacks to sink.
// With a target, it also looks at the target's paths, whether or not they are ignored now.
func (p *Project) scan(ctx context.Context, target *snapshot, sink blobSink) (*snapshot, error) {
	now := &snapshot{Repo: p.repo, Inner: map[string][sha1.Size]byte{}, Nested: map[string]nested{}}
	if target != nil {
		now.Repo = target.Repo
		// A submodule's git folder outlasts its files.
		for gitDir, n := range target.Nested {
			now.Nested[gitDir] = nested{Name: n.Name, Path: n.Path, InGit: n.InGit}
		}
	}
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	work := newScanner(root, p.latest.Work)
	git := &scanner{}
	var walking sync.WaitGroup
	if dir, err := now.Repo.open(); err == nil {
		defer dir.Close()
		git = newScanner(dir, p.latest.Git)
		git.trustObjects = target == nil
		walking.Go(func() { git.addAll(".") })
	}
	now.Staged, err = p.addWorktree(ctx, now, work, ".", now.Repo)
	walking.Wait()
	if err != nil {
		return nil, err
	}
	if target != nil {
		now.Absent = map[string]bool{}
		for name := range target.Work {
			if work.add(name) == 0 {
				now.Absent[name] = true
			}
		}
		for name := range target.Absent {
			work.add(name)
		}
	}
	now.Folders = work.addFolders()

	work.skipLargerThan(p.limits.fileBytes)
	size := work.size()
	if size > p.limits.checkpointBytes || len(work.found) > p.limits.files {
		return nil, fmt.Errorf("it has %d files of %d MiB, and a checkpoint holds %d files or %d MiB; list data and build output in .gitignore",
			len(work.found), size>>20, p.limits.files, p.limits.checkpointBytes>>20)
	}
	if size+git.size() > p.limits.checkpointBytes {
		now.NoHistory = true
		git.skipHistory(p.limits.fileBytes)
	}
	for _, s := range []*scanner{work, git} {
		if err := s.readChanged(sink); err != nil {
			return nil, err
		}
	}
	slices.Sort(work.skipped)
	now.Work, now.Git, now.Skipped = work.found, git.found, slices.Compact(work.skipped)
	if git.root != nil {
		now.Refs = now.Repo.readRefs(git.root, git.found)
	}
	now.readNestedRefs(root, git.root)
	return now, nil
}

// addWorktree adds what a repository tracks or does not ignore, and returns a digest of its index.
func (p *Project) addWorktree(ctx context.Context, now *snapshot, work *scanner, dir string, repo repository) (staged [sha1.Size]byte, err error) {
	work.listed[dir] = true
	listing, err := p.store.listFiles(ctx, filepath.Join(p.Root, dir), repo)
	if err != nil {
		return staged, err
	}
	digest := sha1.New() //nolint:gosec // it only tells whether the index has changed
	for line := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		var stage string
		name, untracked := strings.CutPrefix(line, "? ")
		if !untracked {
			_, _ = io.WriteString(digest, line) // a hash takes every write
			stage, name, _ = strings.Cut(line, "\t")
		}
		name = strings.TrimSuffix(name, "/")
		if dir != "." {
			name = dir + "/" + name
		}
		// Git does not look into a submodule's folder, or one with a repository of its own.
		if name != "" && work.add(name).IsDir() && !work.listed[name] && (strings.Contains(stage, " 160000 ") || work.add(name+"/.git") != 0) {
			if err := p.addNested(ctx, now, work, name); err != nil {
				return staged, err
			}
		}
	}
	digest.Sum(staged[:0])
	if dir == "." && repo.Dir != filepath.Join(p.Root, ".git") {
		work.add(".git")
	}
	return staged, nil
}

func (p *Project) addNested(ctx context.Context, now *snapshot, work *scanner, dir string) error {
	if work.add(dir + "/.git").IsDir() {
		work.addAll(dir + "/.git")
	}
	repo := findRepository(filepath.Join(p.Root, dir))
	staged, err := p.addWorktree(ctx, now, work, dir, repo)
	switch {
	case repo.Worktree == ".":
		now.noteNested(p.Root, repo.Dir, nested{Name: dir, Staged: staged})
	case repo.Dir == now.Repo.Dir && repo != now.Repo:
		now.Inner[repo.Worktree] = staged
	}
	return err
}

// scanner describes files below one folder.
type scanner struct {
	root     *os.Root
	previous tree
	started  time.Time
	// trustObjects skips the look at git's objects that were saved before, which are many and never change.
	trustObjects bool

	found   tree
	skipped []string
	// listed are the folders that git was asked about. An index can name one many times, or name its own.
	listed map[string]bool
}

func newScanner(root *os.Root, previous tree) *scanner {
	s := &scanner{root: root, previous: previous, started: time.Now(), found: make(tree, len(previous)), listed: map[string]bool{}}
	s.add(".")
	return s
}

// add describes a path and the folders above it. It returns the path's mode, or zero if it is not there.
func (s *scanner) add(name string) fs.FileMode {
	if e, ok := s.found[name]; ok {
		return e.Mode
	}
	if !fs.ValidPath(strings.ToValidUTF8(name, "?")) {
		return 0
	}
	if slash := strings.LastIndexByte(name, '/'); slash >= 0 && !s.add(name[:slash]).IsDir() {
		return 0
	}
	var stat unix.Stat_t
	err := unix.Lstat(s.root.Name()+"/"+name, &stat)
	if errors.Is(err, fs.ErrNotExist) {
		return 0
	}
	e := entry{Mode: fs.FileMode(stat.Mode).Perm(), Stamp: stamp{Inode: stat.Ino, Size: stat.Size, Changed: stat.Ctim.Nano()}}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFLNK:
		e.Mode = fs.ModeSymlink
	case unix.S_IFDIR:
		e = entry{Mode: e.Mode | fs.ModeDir, Stamp: stamp{Inode: stat.Ino}}
	default:
		s.skipped = append(s.skipped, name)
		return 0
	}
	s.found[name] = e
	return e.Mode
}

// addAll adds everything in one of git's folders but its locks.
func (s *scanner) addAll(dir string) {
	folder, err := s.root.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		s.skipped = append(s.skipped, dir)
		return
	}
	names, _ := folder.Readdirnames(-1) // what it read before an error is still worth saving
	folder.Close()
	for _, name := range names {
		if dir != "." {
			name = dir + "/" + name
		}
		saved, known := s.previous[name]
		switch {
		case known && s.trustObjects && isObject(name):
			s.found[name] = saved
		case path.Ext(name) == ".lock":
		case s.add(name).IsDir():
			s.addAll(name)
		}
	}
}

func (s *scanner) size() (total int64) {
	for _, e := range s.found {
		total += e.Stamp.Size
	}
	return total
}

func (s *scanner) skip(name string) {
	delete(s.found, name)
	s.skipped = append(s.skipped, name)
}

func (s *scanner) skipLargerThan(limit int64) {
	for name, e := range s.found {
		if e.Stamp.Size > limit {
			s.skip(name)
		}
	}
}

// skipHistory leaves out the objects of the repository, of its submodules and of Git LFS.
func (s *scanner) skipHistory(fileBytes int64) {
	s.skipLargerThan(fileBytes)
	for name, e := range s.found {
		if strings.Contains("/"+name, "/objects/") && !e.Mode.IsDir() {
			s.skip(name)
		}
	}
}

// readChanged fills in each entry's blob, and reads only the files whose stamps have changed.
func (s *scanner) readChanged(sink blobSink) error {
	for name, e := range s.found {
		saved := s.previous[name]
		if e.Mode.IsDir() || e.Blob != (blobID{}) {
			continue
		}
		if saved.Stamp == e.Stamp {
			s.found[name] = saved
			continue
		}
		var err error
		e.Blob, err = s.read(name, e, saved.Blob, sink)
		if errors.Is(err, errUnreadable) {
			s.skip(name)
			continue
		} else if err != nil {
			return err
		}
		// Another write to a file this new could leave its time the same.
		if !surelyBefore(time.Unix(0, e.Stamp.Changed), s.started) {
			e.Stamp.Changed = 0
		}
		s.found[name] = e
	}
	return nil
}

// clockTick is how far a file's time may lag behind the clock.
const clockTick = 20 * time.Millisecond

// surelyBefore reports whether one of a file's times is before a moment, however coarsely it is kept.
func surelyBefore(fileTime, moment time.Time) bool {
	tick := clockTick
	if fileTime.Nanosecond() == 0 {
		tick = 2 * time.Second // a file system that keeps whole seconds
	}
	return fileTime.Before(moment.Add(-tick))
}

var errUnreadable = errors.New("unreadable")

// read returns the id of a file's content, and passes the content to sink unless it is what was saved.
func (s *scanner) read(name string, e entry, saved blobID, sink blobSink) (blobID, error) {
	var data []byte
	if e.Mode == fs.ModeSymlink {
		target, err := s.root.Readlink(name)
		if err != nil {
			return blobID{}, errUnreadable
		}
		data = []byte(target)
	} else {
		file, err := openFile(s.root, name)
		if err != nil {
			return blobID{}, errUnreadable
		}
		defer file.Close()
		// Only git's packs are this large, and they do not change while they are read.
		if e.Stamp.Size > defaultLimits.fileBytes {
			return hashBlob(e.Stamp.Size, file, sink)
		}
		data, err = io.ReadAll(io.LimitReader(file, e.Stamp.Size))
		if err != nil {
			return blobID{}, errUnreadable
		}
	}
	id, err := hashBlob(int64(len(data)), bytes.NewReader(data), discard)
	if err == nil && id != saved {
		err = sink(int64(len(data)), bytes.NewReader(data))
	}
	return id, err
}

// hashBlob passes content to sink, and returns the name that git gives it.
func hashBlob(size int64, content io.Reader, sink blobSink) (id blobID, err error) {
	hash := sha1.New() //nolint:gosec // it is how git names a blob
	fmt.Fprintf(hash, "blob %d\x00", size)
	err = sink(size, io.TeeReader(content, hash))
	hash.Sum(id[:0])
	return id, err
}

// discard is the sink of a scan that saves nothing.
func discard(size int64, content io.Reader) error {
	_, err := io.CopyN(io.Discard, content, size)
	return err
}
