package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// ErrChanged means that a plan no longer says what a restore would do.
var ErrChanged = errors.New("the project changed after that list was made, so nothing was undone; run bot undo again")

// Restore saves the project as it stands and then carries out a plan. It returns the checkpoint
// that undoes the restore, also along with an error if the restore was begun.
func (p *Project) Restore(ctx context.Context, shown *Plan) (Checkpoint, error) {
	unlock, err := p.lock(ctx)
	if err != nil {
		return Checkpoint{}, err
	}
	defer unlock()
	before, err := p.save(ctx, fmt.Sprintf("before the undo to %d", shown.Checkpoint.ID), shown.target)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("nothing was undone, because the project cannot be saved first: %w", err)
	}
	plan, err := p.compare(ctx, shown.Checkpoint, p.latest, shown.target)
	if err != nil {
		return Checkpoint{}, err
	}
	if !slices.Equal(plan.Changes, shown.Changes) {
		return Checkpoint{}, ErrChanged
	}
	blobs := p.store.newReader(ctx)
	defer blobs.close()
	failures := []error{restoreFiles(p.Root, plan.work, plan.target.Work, blobs), restoreRepository(plan, blobs)}
	for _, own := range plan.nested {
		failures = append(failures, restoreRepository(own, blobs))
	}
	return before, errors.Join(failures...)
}

func restoreFiles(dir string, e edits, saved tree, blobs *reader) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return newFolder(root, blobs).apply(e, saved)
}

func restoreRepository(plan *Plan, blobs *reader) error {
	if len(plan.git.write)+len(plan.git.remove)+len(plan.refs) == 0 {
		return nil
	}
	if err := os.Mkdir(plan.outer, 0o755); err != nil && !errors.Is(err, fs.ErrExist) { //nolint:gosec // as git makes it
		return err
	}
	outer, err := repository{Dir: plan.outer}.open()
	if err != nil {
		return fmt.Errorf("%w; move it away and run bot undo again", err)
	}
	defer outer.Close()
	if err := outer.MkdirAll(plan.gitDir, 0o755); err != nil {
		return err
	}
	root, err := outer.OpenRoot(plan.gitDir)
	if err != nil {
		return err
	}
	defer root.Close()
	dir := newFolder(root, blobs)
	if err := dir.apply(plan.git, plan.target.Git); err != nil {
		return err
	}
	return dir.setRefs(plan.target.Repo, plan.refs)
}

// folder changes files below a root, and never through a link.
type folder struct {
	root  *os.Root
	blobs *reader
	// entered are the folders known to be real and writable, with the mode that each must end with.
	entered map[string]fs.FileMode
}

func newFolder(root *os.Root, blobs *reader) *folder {
	return &folder{root: root, blobs: blobs, entered: map[string]fs.FileMode{}}
}

// apply makes the edits. One that fails does not stop the others.
func (f *folder) apply(e edits, saved tree) error {
	var failures []error
	for _, name := range slices.Backward(e.remove) {
		failures = append(failures, f.remove(name))
	}
	for _, name := range e.write {
		failures = append(failures, f.write(name, saved[name]))
	}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(f.entered))) {
		if info, err := f.root.Lstat(dir); err == nil && info.Mode().Perm() != f.entered[dir] {
			failures = append(failures, f.root.Chmod(dir, f.entered[dir]))
		}
	}
	return errors.Join(failures...)
}

// enter makes dir a folder that can be written to, until apply ends.
func (f *folder) enter(dir string) error {
	if _, done := f.entered[dir]; done {
		return nil
	}
	if dir != "." {
		if err := f.enter(path.Dir(dir)); err != nil {
			return err
		}
		if err := f.root.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	info, err := f.root.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is in the way of a folder; move it and run bot undo again", dir)
	}
	f.entered[dir] = info.Mode().Perm()
	if info.Mode()&0o700 == 0o700 {
		return nil
	}
	return f.root.Chmod(dir, info.Mode()|0o700)
}

// remove deletes a file, or a folder unless it still holds something that was not saved.
func (f *folder) remove(name string) error {
	if err := f.enter(path.Dir(name)); err != nil {
		return err
	}
	err := f.root.Remove(name)
	if errors.Is(err, syscall.ENOTEMPTY) {
		return nil
	}
	delete(f.entered, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (f *folder) write(name string, e entry) error {
	switch {
	case e.Mode.IsDir():
		if err := f.enter(name); err != nil {
			return err
		}
		f.entered[name] = e.Mode.Perm()
		return nil
	case e.Mode == fs.ModeSymlink:
		var target strings.Builder
		if err := f.blobs.copyTo(&target, e.Blob); err != nil {
			return err
		}
		return f.replace(name, func(temporary string) error { return f.root.Symlink(target.String(), temporary) })
	}
	return f.writeFile(name, e.Mode, func(w io.Writer) error { return f.blobs.copyTo(w, e.Blob) })
}

func (f *folder) writeFile(name string, mode fs.FileMode, fill func(io.Writer) error) error {
	return f.replace(name, func(temporary string) error {
		file, err := f.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(fill(file), file.Chmod(mode), file.Close())
	})
}

func (f *folder) writeText(name, text string) error {
	return f.writeFile(name, 0o644, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

// replace makes a new file and renames it to name, so that no write reaches another name of the old one.
func (f *folder) replace(name string, create func(temporary string) error) error {
	if err := f.enter(path.Dir(name)); err != nil {
		return err
	}
	temporary := path.Join(path.Dir(name), ".undo-"+rand.Text())
	err := create(temporary)
	if err == nil {
		_ = f.removeEmptyFolders(name) // the rename reports one that stays
		err = f.root.Rename(temporary, name)
	}
	if err != nil {
		_ = f.root.Remove(temporary) // it may not have been made
		return fmt.Errorf("%s was not restored: %w", name, err)
	}
	return nil
}

// removeEmptyFolders removes name if it is a folder with nothing but folders in it.
func (f *folder) removeEmptyFolders(name string) error {
	if info, err := f.root.Lstat(name); err != nil || !info.IsDir() {
		return err
	}
	children, err := fs.ReadDir(f.root.FS(), name)
	for _, child := range children {
		err = errors.Join(err, f.removeEmptyFolders(name+"/"+child.Name()))
	}
	return errors.Join(err, f.root.Remove(name))
}

// setRefs writes each ref as a file of its own, which git prefers to a packed one.
func (f *folder) setRefs(repo repository, refs map[string]string) error {
	deleted := map[string]bool{}
	var failures []error
	for ref, value := range refs {
		if value == "" {
			deleted[ref] = true
			failures = append(failures, f.remove(ref), f.remove("logs/"+ref))
		}
	}
	if packed := readText(f.root, packedRefs); len(deleted) > 0 && packed != "" {
		failures = append(failures, f.writeText(packedRefs, withoutRefs(packed, deleted)))
	}
	for ref, value := range refs {
		if value != "" {
			failures = append(failures, f.writeText(repo.refFile(ref), value+"\n"))
		}
	}
	return errors.Join(failures...)
}
