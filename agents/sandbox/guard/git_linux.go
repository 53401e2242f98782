package guard

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// This file lets git do its ordinary work on files that the rules refuse. The supervisor writes
// those itself, so no text from inside reaches them unchecked.

const maxGitFile = 1 << 20

// draft is the text that a caller is writing to a config's lock file.
type draft struct {
	text *os.File
	// lock is the real lock file, which stays empty. Holding it open keeps its inode from being used again.
	lock *os.File
}

// createForGit makes a refused file if it is a config's lock or one of a worktree's two pointers.
// It returns the descriptor for the caller.
func (s *Supervisor) createForGit(at place, flags int, mode uint32) (int, error) {
	if s.rules.pinned(at.path, writeFile) {
		return -1, runsOutside
	}
	config, isLock := strings.CutSuffix(at.name, ".lock")
	isLock = isLock && isGitConfig(config) && flags&unix.O_EXCL != 0
	pointer := s.worktreePointer(at.path)
	if !isLock && pointer == "" {
		return -1, runsOutside
	}
	s.rules.noteCheckout(at.path)
	file, err := at.create(mode, pointer)
	if err != nil {
		return -1, err
	}
	fd, err := unix.MemfdCreate(at.name, unix.MFD_CLOEXEC)
	if err != nil || !isLock {
		file.Close()
		return fd, err
	}
	s.dropDraft(at.path)
	s.drafts[at.path] = draft{os.NewFile(uintptr(fd), at.name), file}
	return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
}

// worktreePointer returns what path must hold if it links a new worktree to the project's repository, or "".
func (s *Supervisor) worktreePointer(path string) string {
	worktrees := s.rules.GitDir + "/worktrees"
	if filepath.Base(path) == "commondir" && filepath.Dir(filepath.Dir(path)) == worktrees {
		return "../..\n"
	}
	if filepath.Base(path) != ".git" {
		return ""
	}
	entries, _ := os.ReadDir(worktrees) // with none, no worktree is being added
	for _, entry := range entries {
		dir := filepath.Join(worktrees, entry.Name())
		text, err := place{dir: unix.AT_FDCWD, name: dir + "/gitdir"}.read()
		back := strings.TrimSpace(text)
		if err == nil && entry.IsDir() && plain(dir) && strings.TrimSpace(dir) == dir && (back == path || filepath.Join(dir, back) == path) {
			return "gitdir: " + dir + "\n"
		}
	}
	return ""
}

// holdsDraft reports whether the file at a place is a lock that was taken inside. One that git took outside is not ours to touch.
func (s *Supervisor) holdsDraft(at place) bool {
	d, ok := s.drafts[at.path]
	var held, there unix.Stat_t
	return ok && unix.Fstat(int(d.lock.Fd()), &held) == nil &&
		unix.Fstatat(at.dir, at.name, &there, unix.AT_SYMLINK_NOFOLLOW) == nil && held.Ino == there.Ino
}

func (s *Supervisor) dropDraft(path string) {
	if d, ok := s.drafts[path]; ok {
		d.text.Close()
		d.lock.Close()
		delete(s.drafts, path)
	}
}

// commitDraft replaces a config with the draft for its lock, if that changes nothing that runs code.
func (s *Supervisor) commitDraft(lock, config place) error {
	d := s.drafts[lock.path]
	after, err := io.ReadAll(io.NewSectionReader(d.text, 0, maxGitFile))
	if err != nil {
		return err
	}
	before, err := config.read()
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	own := strings.HasPrefix(config.path, s.rules.GitDir+"/")
	if len(after) == maxGitFile || s.rules.pinned(config.path, writeFile) || !harmlessEdit(before, string(after), own) {
		return runsOutside
	}
	info, err := d.lock.Stat()
	if err != nil {
		return err
	}
	s.dropDraft(lock.path)
	return renameChecked(lock, config, uint32(info.Mode().Perm()), string(after))
}

// commitRebaseList is a rename onto a rebase's list, if the new one runs no command.
func (s *Supervisor) commitRebaseList(from, list place) error {
	text, err := from.read()
	if err != nil {
		return err
	}
	if len(text) == maxGitFile || !harmlessRebase(text) || s.rules.check(list.path+".lock", writeFile) != nil || s.rules.check(from.path, remove) != nil {
		return runsOutside
	}
	return renameChecked(from, list, 0o644, text)
}

// renameChecked stands in for a rename. It puts the text that was checked into a new file, to which the caller has no descriptor.
func renameChecked(from, to place, mode uint32, text string) error {
	temporary := place{dir: to.dir, name: to.name + "." + rand.Text()}
	file, err := temporary.create(mode, text)
	if err != nil {
		return err
	}
	file.Close()
	return errors.Join(unix.Renameat(to.dir, temporary.name, to.dir, to.name), unix.Unlinkat(from.dir, from.name, 0))
}

// create makes a new file with the given text.
func (p place) create(mode uint32, text string) (*os.File, error) {
	file, err := p.open(unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	if _, err := file.WriteString(text); err != nil {
		file.Close()
		return nil, errors.Join(err, unix.Unlinkat(p.dir, p.name, 0))
	}
	return file, nil
}

// read returns the text of one of git's files.
func (p place) read() (string, error) {
	file, err := p.open(unix.O_RDONLY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, 0, maxGitFile))
	return string(text), err
}
