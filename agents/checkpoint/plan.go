package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/agents/gitcmd"
)

// Action is what a restore does to one thing.
type Action string

// The actions. Leave is for what differs from the checkpoint but cannot be saved first,
// and Keep for what is older than the checkpoint but not in it, such as an ignored file that was renamed.
const (
	Recreate Action = "recreate"
	Revert   Action = "revert"
	Remove   Action = "remove"
	Leave    Action = "leave"
	Keep     Action = "keep"
)

// Kind is what sort of thing a change is to.
type Kind string

// The kinds. A change of kind Git is named in words.
const (
	File Kind = "file"
	Ref  Kind = "ref"
	Git  Kind = "git"
)

// Change is one line of what a restore will do.
type Change struct {
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
}

// Plan is what it takes to bring the project back to a checkpoint.
type Plan struct {
	Checkpoint Checkpoint `json:"checkpoint"`
	Changes    []Change   `json:"changes"`

	target    *snapshot
	work, git edits
	// refs are those to set, or with no value to delete.
	refs map[string]string
	// gitDir is the repository's path in the folder outer, out of which no link is followed.
	outer, gitDir string
	nested        []*Plan
}

// edits are the paths in one folder to remove and then to write, each in order.
type edits struct{ remove, write []string }

// Empty reports whether the plan would change nothing.
func (p *Plan) Empty() bool {
	return !slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Action != Leave && c.Action != Keep })
}

// Plan says what restoring a checkpoint would change. With no id it picks the newest one that
// differs from the project, and returns an empty plan if none does.
func (p *Project) Plan(ctx context.Context, id ID) (*Plan, error) {
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	checkpoints, err := p.List(ctx)
	if err != nil {
		return nil, err
	}
	if len(checkpoints) == 0 {
		return nil, ErrNone
	}
	if id != 0 {
		checkpoints = slices.DeleteFunc(checkpoints, func(c Checkpoint) bool { return c.ID != id })
	}
	var newest *Plan
	for _, c := range checkpoints {
		plan, err := p.preview(ctx, c)
		if err != nil || len(plan.Changes) > 0 {
			return plan, err
		}
		if newest == nil {
			newest = plan
		}
	}
	if newest == nil {
		return nil, fmt.Errorf("there is no checkpoint %d; bot undo --list shows those that are kept", id)
	}
	return newest, nil
}

func (p *Project) preview(ctx context.Context, c Checkpoint) (*Plan, error) {
	target, err := p.store.load(ctx, c.ID)
	if err != nil {
		return nil, err
	}
	now, err := p.scan(ctx, target, discard)
	if err != nil {
		return nil, err
	}
	return p.compare(ctx, c, now, target)
}

func (p *Project) compare(ctx context.Context, c Checkpoint, now, target *snapshot) (*Plan, error) {
	plan := &Plan{Checkpoint: c, Changes: []Change{}, target: target, outer: target.Repo.Dir, gitDir: "."}
	var added []string
	for name, e := range now.Work {
		_, saved := target.Work[name]
		unseen := target.skipped(name) || e.Mode.IsDir() && target.mayHaveHad(name) && !target.Absent[name]
		if !saved && !unseen && name != ".git" {
			added = append(added, name)
		}
	}
	ignored, err := p.ignoredBy(ctx, target, now, added)
	if err != nil {
		return nil, err
	}
	added = slices.DeleteFunc(added, func(name string) bool { return ignored[name] && !target.Absent[name] })
	older, err := p.olderThan(c.ID, target, now, added)
	if err != nil {
		return nil, err
	}
	plan.compareWork(now, added, older)
	plan.compareGit(now)
	plan.compareNested(p.Root, now)
	return plan, nil
}

// olderThan returns the names whose files were made before a checkpoint, which does not hold them under any name.
// They were ignored, unreadable or somewhere else then, so removing one could take the only copy.
func (p *Project) olderThan(id ID, target, now *snapshot, names []string) (map[string]bool, error) {
	taken, err := p.store.lastTaken(id)
	if err != nil {
		return nil, err
	}
	saved := map[uint64]bool{}
	for _, files := range []tree{target.Work, target.Git} {
		for _, e := range files {
			saved[e.Stamp.Inode] = true
		}
	}
	older := map[string]bool{}
	for _, name := range names {
		born, known := birthTime(filepath.Join(p.Root, name))
		older[name] = known && surelyBefore(born, taken) && !saved[now.Work[name].Stamp.Inode]
	}
	return older, nil
}

func (p *Plan) note(action Action, kind Kind, name string) {
	p.Changes = append(p.Changes, Change{action, kind, name})
}

// actionFor names a change to something that did or did not exist at each end.
func actionFor(existed, exists bool) Action {
	switch {
	case !existed:
		return Remove
	case !exists:
		return Recreate
	}
	return Revert
}

func (p *Plan) compareWork(now *snapshot, added []string, older map[string]bool) {
	names := slices.AppendSeq(added, maps.Keys(p.target.Work))
	slices.Sort(names)
	for _, name := range names {
		saved, existed := p.target.Work[name]
		current, exists := now.Work[name]
		// A nested repository's own folder comes or goes as a whole, and is otherwise left to compareNested.
		parent, _, nested := strings.Cut(name, "/.git/")
		if nested && p.target.Work[parent+"/.git"].Mode.IsDir() && now.Work[parent+"/.git"].Mode.IsDir() {
			continue
		}
		switch {
		case existed && exists && saved.same(current):
			continue
		case older[name]:
			if !older[path.Dir(name)] {
				p.note(Keep, File, name)
			}
			continue
		case now.skipped(name):
			p.note(Leave, File, name)
			continue
		}
		if exists && (!existed || saved.Mode.IsDir() != current.Mode.IsDir()) {
			p.work.remove = append(p.work.remove, name)
		}
		if existed {
			p.work.write = append(p.work.write, name)
		}
		// A folder that comes or goes is implied by what is in it.
		folder := (saved.Mode | current.Mode).IsDir() && existed != exists
		switch {
		case nested:
		case !folder || path.Base(name) == ".git":
			p.note(actionFor(existed, exists), File, name)
		case p.target.Folders[name] == empty || now.Folders[name] == empty:
			p.note(actionFor(existed, exists), File, name+"/")
		}
	}
}

func (p *Plan) compareGit(now *snapshot) {
	switch {
	case !p.target.hasRepository():
	case now.hasRepository():
		p.compareRepository(now)
	default:
		p.recreateRepository(now)
	}
}

func (p *Plan) recreateRepository(now *snapshot) {
	p.note(Recreate, Git, "the repository")
	for _, name := range slices.Sorted(maps.Keys(p.target.Git)) {
		current, exists := now.Git[name]
		// At the top of a repository, a commondir would send git to a config somewhere else.
		if name != "commondir" && (!exists || (p.target.Repo.Worktree == "." && !current.same(p.target.Git[name]))) {
			p.git.write = append(p.git.write, name)
		}
	}
}

func (p *Plan) compareRepository(now *snapshot) {
	target, repo := p.target, p.target.Repo
	before := len(p.Changes)
	files := map[string]bool{}
	p.refs = map[string]string{}
	inner := p.compareWorktrees(now, files)
	theirs := repo.checkedOutElsewhere(now.Git, inner)
	for _, ref := range keys(target.Refs, now.Refs) {
		if target.Refs[ref] != now.Refs[ref] && !theirs[ref] {
			p.note(actionFor(target.Refs[ref] != "", now.Refs[ref] != ""), Ref, ref)
			p.refs[ref] = target.Refs[ref]
		}
	}
	// The stash's entries are the lines of its log.
	const stashLog = "logs/refs/stash"
	if _, listed := p.refs["refs/stash"]; !target.Git[stashLog].same(now.Git[stashLog]) {
		files[stashLog] = true
		if !listed {
			p.note(Revert, Ref, "refs/stash")
		}
	}
	// An index that git could not list, as in a SHA-256 repository, is compared by its bytes.
	index := repo.own("index")
	if target.Staged != now.Staged || now.Staged == noEntries && target.Git[index].Blob != now.Git[index].Blob {
		p.note(Revert, Git, "what is staged")
		files[index] = true
	}

	var lost []string
	var stateChanged, lockedOut, repacked bool
	for _, name := range keys(target.Git, now.Git) {
		saved, existed := target.Git[name]
		current, exists := now.Git[name]
		switch {
		case saved.same(current):
		case exists && saved.Blob == current.Blob && saved.Mode&^current.Mode&0o200 != 0:
			files[name], lockedOut = true, true
		case repo.isState(name):
			files[name], stateChanged = true, true
		case isObject(name) && existed:
			lost = append(lost, name)
		case isPack(name):
			repacked = true
		}
	}
	if stateChanged {
		p.note(Revert, Git, "the state of a merge or rebase")
	}
	if lockedOut {
		p.note(Revert, Git, "git's files that were made read-only")
	}
	// After git gc the same history is in other files, which alone is no change.
	if len(lost) > 0 && !repacked && !now.NoHistory {
		p.note(Recreate, Git, "lost history")
	}
	if len(p.Changes) == before {
		return
	}
	if !now.NoHistory {
		p.git.write = lost
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, existed := target.Git[name]; existed {
			p.git.write = append(p.git.write, name)
		} else {
			p.git.remove = append(p.git.remove, name)
		}
	}
}

// compareWorktrees adds to files what git keeps about the worktrees in the project, which go back
// along with their files. It returns their folders in the repository.
func (p *Plan) compareWorktrees(now *snapshot, files map[string]bool) (inner []string) {
	target := p.target
	for _, dir := range keys(target.Inner, now.Inner) {
		_, wasInner := target.Inner[dir]
		saved, existed := target.Git[dir+"/"+head]
		if existed && !wasInner {
			continue // its files were not saved
		}
		inner = append(inner, dir)
		current, exists := now.Git[dir+"/"+head]
		if saved.same(current) && target.Inner[dir] == now.Inner[dir] {
			continue
		}
		p.note(actionFor(existed, exists), Git, "worktree "+path.Base(dir))
		for _, name := range keys(target.Git, now.Git) {
			if strings.HasPrefix(name+"/", dir+"/") && !target.Git[name].same(now.Git[name]) {
				files[name] = true
			}
		}
	}
	return inner
}

// keys returns the keys of two maps, sorted and once each.
func keys[M ~map[string]V, V any](a, b M) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}

// ignoredBy returns the names that the target's own ignore rules cover. They may have been there,
// unsaved, when it was taken, and only look new because the rules have changed since.
func (p *Project) ignoredBy(ctx context.Context, target, now *snapshot, names []string) (map[string]bool, error) {
	if len(names) == 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp(p.store.dir, "rules")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	rules := tree{}
	for name, e := range target.Work {
		if path.Base(name) == ".gitignore" && e.Mode.IsRegular() {
			rules["work/"+name] = e
		}
	}
	if e := target.Git["info/exclude"]; e.Blob != (blobID{}) && e.Mode.IsRegular() {
		rules["exclude"] = e
	}
	blobs := p.store.newReader(ctx)
	defer blobs.close()
	if err := restoreFiles(dir, edits{write: slices.Collect(maps.Keys(rules))}, rules, blobs); err != nil {
		return nil, err
	}
	work := filepath.Join(dir, "work")
	if err := os.MkdirAll(work, 0o700); err != nil {
		return nil, err
	}
	var input strings.Builder
	for _, name := range names {
		// A rule that ends in a slash matches only what git finds to be a folder.
		if now.Work[name].Mode.IsDir() {
			_ = os.MkdirAll(filepath.Join(work, name), 0o700) // the files in it are matched either way
		}
		input.WriteString("./" + name + "\x00")
	}
	cmd := p.store.git(ctx, "-c", "core.excludesFile="+filepath.Join(dir, "exclude"), "--work-tree=.", "check-ignore", "--no-index", "-z", "--stdin")
	cmd.Dir, cmd.Stdin = work, strings.NewReader(input.String())
	out, err := gitcmd.Output(cmd)
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && failure.ExitCode() == 1 {
		return nil, nil // none is ignored
	}
	ignored := map[string]bool{}
	for name := range strings.SplitSeq(string(out), "\x00") {
		ignored[strings.TrimPrefix(name, "./")] = true
	}
	return ignored, err
}
