package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "approvalbot/internal/seeded"
)

// world is a folder that holds a project, "app", and the bot's state.
type world struct {
	t *testing.T
	*Project
	home string
}

const committed = `git init -qb main; printf 'one\r\ntwo\n' >a.txt; mkdir -p src/deep; echo code >src/deep/x.go
	echo '* text=auto' >.gitattributes; printf '.env\nbuild/\n' >.gitignore; git add -A; git commit -qm first; `

func newWorld(t *testing.T, script string) *world {
	t.Helper()
	w := &world{t: t, home: t.TempDir()}
	w.Project = &Project{Root: filepath.Join(w.home, "app")}
	w.must(os.Mkdir(w.Root, 0o700))
	w.sh(script)
	w.open(w.Root)
	return w
}

func (w *world) open(root string) {
	w.t.Helper()
	var err error
	w.Project, err = Open(w.t.Context(), filepath.Join(w.home, "state"), root)
	w.must(err)
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func shell(dir, script string) (string, error) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Dir(dir), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com",
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (w *world) sh(script string) string {
	w.t.Helper()
	out, err := shell(w.Root, script)
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func (w *world) take() Checkpoint {
	w.t.Helper()
	c, err := w.Take(w.t.Context(), "a turn")
	w.must(err)
	return c
}

// undo does what bot undo does, in a process that knows only the working folder.
func (w *world) undo(id ID) *Plan {
	w.t.Helper()
	p, err := Find(w.t.Context(), filepath.Join(w.home, "state"), w.Root)
	w.must(err)
	p.limits = w.limits
	plan, err := p.Plan(w.t.Context(), id)
	w.must(err)
	if !plan.Empty() {
		_, err = p.Restore(w.t.Context(), plan)
		w.must(err)
	}
	return plan
}

// files describes every file and link outside git's folders.
func (w *world) files() map[string]string {
	w.t.Helper()
	found := map[string]string{}
	w.must(filepath.WalkDir(w.Root, func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			if d.Name() == ".git" {
				return filepath.SkipDir
			}
			return err
		}
		info, err := d.Info()
		content, linkErr := os.Readlink(name)
		if linkErr != nil && err == nil {
			var data []byte
			data, err = os.ReadFile(name)
			content = string(data)
		}
		found[strings.TrimPrefix(name, w.Root)] = fmt.Sprint(info.Mode(), " ", content)
		return err
	}))
	return found
}

func (w *world) state() string {
	w.t.Helper()
	return fmt.Sprint(w.files()) + w.sh(`git status 2>&1; git for-each-ref; git stash list; git diff --cached; git log --all --oneline; git fsck --no-dangling --no-reflogs`)
}

func TestUndoBringsEverythingBackAndCanBeUndone(t *testing.T) {
	const start = committed + `git branch feature; git tag -am v1 v1; echo s >>a.txt; git stash -q; echo t >>a.txt; git stash -q
		echo staged >>a.txt; git add a.txt; echo unstaged >>a.txt; echo new >untracked; chmod 640 untracked; ln -s a.txt link
		echo run >run.sh; chmod 755 run.sh; echo odd >"$(printf 'é \377\n:*')"; mkdir build; echo kept >build/forced; git add -f build/forced`
	for name, damage := range map[string]string{
		"edits":            `echo gone >a.txt; rm -r src link; echo x >added; mkdir -p n/m; echo x >n/m/x; echo y >build/forced`,
		"modes":            `chmod 600 run.sh; chmod 777 untracked`,
		"the same size":    `echo NEW >untracked`,
		"types":            `rm -r src a.txt; ln -s /nowhere src; mkdir a.txt; echo x >a.txt/x`,
		"reset and clean":  `git reset -q --hard; git clean -qfd`,
		"commits":          `git switch -qc other; git add -A; git commit -qm more; git branch -qD feature; git branch feature/x; git tag -d v1`,
		"packed and gone":  `git branch extra; git branch -qD feature; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now`,
		"an older stash":   `git stash drop -q 'stash@{1}'`,
		"only the index":   `git reset -q`,
		"a hidden edit":    `echo untracked >>.gitignore; echo changed >untracked`,
		"a conflict":       `git commit -qam a; git switch -q feature; echo b >a.txt; git commit -qam b; ! git merge -q main`,
		"another init":     `rm -rf .git; git init -q`,
		"no objects":       `rm -rf .git/objects/??`,
		"no .git":          `rm -rf .git`,
		"nothing is there": `find . -mindepth 1 -delete`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, start)
			want := w.state()
			w.take()
			w.sh(damage)
			damaged := w.files()
			w.take()
			if plan := w.undo(0); plan.Checkpoint.ID != 1 || plan.Empty() {
				t.Errorf("the plan is %+v", plan)
			}
			if got := w.state(); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
			w.undo(0)
			if got := w.files(); !maps.Equal(got, damaged) {
				t.Errorf("undoing the undo gave %q, want %q", got, damaged)
			}
		})
	}
}

func TestUndoLeavesWhatItDidNotSave(t *testing.T) {
	w := newWorld(t, committed+`echo old >.env; mkdir build; echo old >build/out; head -c 2000 /dev/zero >big; echo small >grows; mkfifo pipe`)
	w.limits.fileBytes = 1000
	if c := w.take(); !strings.Contains(c.Omitted, `"big"`) {
		t.Errorf("omitted: %q", c.Omitted)
	}
	w.sh(`: >.gitignore; echo new >.env; echo new >build/more; echo shrunk >big; head -c 2000 /dev/zero >grows; rm pipe`)
	want := w.files()
	want["/.gitignore"] = strings.TrimSpace(want["/.gitignore"]) + " .env\nbuild/\n"
	plan := w.undo(1)
	if changes := []Change{{Revert, File, ".gitignore"}, {Leave, File, "grows"}}; !slices.Equal(plan.Changes, changes) {
		t.Errorf("changes: %v", plan.Changes)
	}
	if got := w.files(); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUndoKeepsOlderFilesThatItNeverSaved(t *testing.T) {
	for script, want := range map[string][]Change{
		`mv build old; echo x >old/new`: {{Keep, File, "old"}, {Remove, File, "old/new"}},
		`mv .env env.bak`:               {{Keep, File, "env.bak"}},
		`rm venv/.gitignore`:            {{Keep, File, "venv/lib"}},
		`mv ../download .`:              {{Keep, File, "download"}},
		`mv src lib`:                    {{Remove, File, "lib/deep/x.go"}, {Recreate, File, "src/deep/x.go"}},
	} {
		w := newWorld(t, committed)
		if _, known := birthTime(w.Root); !known {
			t.Skip("this file system does not record when a file was made")
		}
		w.take()
		w.sh(`echo more >>a.txt; mkdir -p build/none venv; echo '*' >venv/.gitignore; echo precious | tee .env build/db venv/lib ../download`)
		for made := time.Now(); time.Since(made) < 2*clockTick; {
			w.take()
		}
		w.take()
		w.sh(script)
		if got := w.undo(0); got.Checkpoint.ID != 2 || !slices.Equal(got.Changes, want) {
			t.Errorf("%s: the plan is %v to %d", script, got.Changes, got.Checkpoint.ID)
		}
		if got := w.sh(`grep -rl precious . ../download 2>/dev/null | wc -l; find . -name none | wc -l`); got != "4\n1\n" {
			t.Errorf("%s: the counts of files and empty folders are %q", script, got)
		}
	}
}

func TestUndoInOtherKindsOfRepository(t *testing.T) {
	const (
		submodule = `git clone -q . ../origin; git -c protocol.file.allow=always submodule -q add ../origin lib; git commit -qm lib; git -C lib branch keep`
		clone     = `git clone -q . lib; git -C lib branch keep; echo wip >>lib/a.txt; git -C lib stash -q`
		work      = `cd lib; echo n >n; git add n; git commit -qm n; git branch -qD keep; git stash clear; git gc -q --prune=now; echo s >s; git add s`
		autostash = `git switch -qc other; echo o >a.txt; git commit -qam o; git switch -q main; echo m >a.txt; git commit -qam m
			echo wip >src/deep/x.go; ! git merge -q --autostash other`
		state = `exec 2>&1; set +e; cat .git/MERGE_AUTOSTASH; find . -maxdepth 2 -name .git -o -name logs -o -name . | sort | xargs stat -c '%n %a'
			for r in . lib; do git -C $r status -sb; git -C $r log --all --format='%h %s %D'; git -C $r stash list; done; true`
	)
	for name, c := range map[string]struct {
		start, damage string
		// oneWay is set where undoing the undo would have to break the repository again.
		oneWay bool
	}{
		"work in a submodule":       {start: submodule, damage: work},
		"work in a clone":           {start: clone, damage: work},
		"a submodule's folder":      {start: submodule, damage: `rm -rf lib`},
		"a submodule's history":     {start: submodule, damage: `rm -rf .git/modules`, oneWay: true},
		"a clone's history":         {start: clone, damage: `rm -rf lib/.git/objects/?? lib/.git/HEAD`, oneWay: true},
		"an unused submodule":       {start: submodule + `; git submodule -q deinit lib; echo mine >lib/x`, damage: `rm lib/x`},
		"an index of other hashes":  {start: `rm -rf .git; git init -q --object-format=sha256; git add -A`, damage: `git rm -q --cached a.txt`},
		"a merge's own stash":       {start: autostash, damage: `git merge --abort`},
		"nothing can be written to": {start: clone, damage: `echo x >a.txt; chmod -R a-w .`, oneWay: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, committed+c.start)
			look := func() string { return fmt.Sprint(w.files()) + w.sh(state) }
			states := []string{look()}
			w.take()
			w.sh(c.damage)
			if !c.oneWay {
				states = append(states, look())
			}
			for _, want := range states {
				w.undo(0)
				if got := look(); got != want {
					t.Errorf("got:\n%s\nwant:\n%s", got, want)
				}
			}
		})
	}
}

func TestAnotherSandboxSparesTheFirstCheckpoint(t *testing.T) {
	w := newWorld(t, `echo 1 >a`)
	w.take()
	running := w.Project
	w.open(w.Root)
	w.limits.checkpoints = 1
	for range 3 {
		w.sh(`echo more >>a`)
		w.take()
	}
	if got, _ := running.store.ids(); !slices.Equal(got, []ID{4, 2, 1}) {
		t.Errorf("kept %v", got)
	}
	w.must(running.first.Close())
	w.take()
	if got, _ := w.store.ids(); !slices.Equal(got, []ID{4, 2}) {
		t.Errorf("after the other has ended, kept %v", got)
	}
}

func TestAnInterruptedCheckpointLeavesNothingInTheWay(t *testing.T) {
	w := newWorld(t, `echo 1 >a`)
	w.take()
	w.sh(`echo 2 >a; cd ../state/checkpoints/*; touch refs/checkpoints/2.lock objects/pack/tmp_pack_x objects/pack/pack-x.keep`)
	w.take()
	if left := w.sh(`find ../state -name '*.lock' -o -name 'tmp_*' -o -name '*.keep'`); left != "" {
		t.Errorf("still there: %s", left)
	}
}

func TestUndoRestoresEmptyFoldersAndRemovesOnlyNewOnes(t *testing.T) {
	const folders = `find . -name .git -prune -o -type d -printf '%p %m\n' | sort`
	for script, want := range map[string][]Change{
		`rm -r empty src/none`:    {{Recreate, File, "empty/"}, {Recreate, File, "src/none/at/all/"}},
		`mkdir -p new/er src/new`: {{Remove, File, "new/er/"}, {Remove, File, "src/new/"}},
		`echo x >empty/x`:         {{Remove, File, "empty/x"}},
		`echo x >secrets/deep/x`:  {{Remove, File, "secrets/deep/x"}},
		`rm secrets/deep/.env`:    nil,
	} {
		w := newWorld(t, committed+`mkdir -p empty src/none/at/all secrets/deep; chmod 710 empty; echo x >secrets/deep/.env`)
		before := w.sh(folders)
		w.take()
		w.sh(script)
		after := w.sh(folders)
		if got := w.undo(0).Changes; !slices.Equal(got, want) {
			t.Errorf("%s: the changes are %v", script, got)
		}
		if got := w.sh(folders); got != before {
			t.Errorf("%s: got\n%swant\n%s", script, got, before)
		}
		w.undo(0)
		if got := w.sh(folders); got != after {
			t.Errorf("%s: undoing the undo gave\n%swant\n%s", script, got, after)
		}
	}
}

func TestNothingOutsideIsReadWrittenOrRun(t *testing.T) {
	w := newWorld(t, committed+`mkdir ../outside ../outside/deep; echo secret >../outside/deep/x.go`)
	w.take()
	w.sh(`printf '#!/bin/sh\ntouch %s/ran\n' "$HOME" >../spy; chmod +x ../spy; mkdir nested; git -C nested init -q; git -C nested commit -qm x --allow-empty
		git add nested 2>&1; git branch extra; echo '* filter=spy' >.gitattributes
		for r in . nested; do cp ../spy $r/.git/hooks/reference-transaction; git -C $r config core.fsmonitor "$HOME/spy"; git -C $r config filter.spy.clean "$HOME/spy"; done
		echo '0000 refs/../../escaped' >>.git/packed-refs; rm -r src a.txt; ln -s ../outside src; ln ../outside/deep/x.go a.txt`)
	w.take()
	if _, saved := w.latest.Work["src/deep/x.go"]; saved {
		t.Error("a file behind a link was saved")
	}
	w.undo(1)
	w.undo(0)
	if got := w.sh(`ls ..; cat ../outside/deep/x.go`); got != "app\noutside\nspy\nstate\nsecret\n" {
		t.Errorf("outside there is now: %s", got)
	}
}

func TestNestedRepositoriesComeBack(t *testing.T) {
	w := newWorld(t, committed+`mkdir lib empty; git -C empty init -q; echo e >empty/e; cd lib; `+committed+`echo wip >wip`)
	want := w.state() + w.sh("git -C lib log")
	w.take()
	w.sh(`rm -rf lib empty; git clone -q . clone`)
	w.undo(0)
	if got := w.state() + w.sh("git -C lib log"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestAWorktreeLeavesOtherWorktreesAlone(t *testing.T) {
	w := newWorld(t, committed+`git worktree add -q ../task`)
	w.open(filepath.Join(w.home, "task"))
	want := w.sh("git rev-parse task")
	w.take()
	w.sh(`git commit -qm agent --allow-empty; git -C ../app commit -qm person --allow-empty; echo 'gitdir: /nowhere' >.git`)
	w.undo(0)
	if got := w.sh("git rev-parse HEAD; git log -1 --format=%s main"); got != want+"person\n" {
		t.Errorf("got %q", got)
	}
}

func TestAWorktreeInTheProjectGoesBackWithItsBranch(t *testing.T) {
	const state = `git worktree list --porcelain; git for-each-ref; git status -s; if [ -d old ]; then git -C old status -sb; fi`
	for _, script := range []string{
		`git worktree add -q new`,
		`git worktree remove old; git branch -qD old`,
		`cd old; echo b >b; git add b; git commit -qm b; git switch -qc other; echo c >c; git add c`,
	} {
		w := newWorld(t, committed+`git worktree add -q old`)
		before := w.sh(state)
		w.take()
		w.sh(script)
		after := w.sh(state)
		for _, want := range []string{before, after} {
			w.undo(0)
			if got := w.sh(state); got != want {
				t.Errorf("%s: got\n%s\nwant\n%s", script, got, want)
			}
		}
	}
}

func TestOnlyARealChangeCounts(t *testing.T) {
	w := newWorld(t, committed)
	w.take()
	w.sh(`touch a.txt; echo x >.env`)
	if c := w.take(); c.ID != 1 {
		t.Errorf("an unchanged project got checkpoint %d", c.ID)
	}
	w.sh(`git status; git gc -q`)
	if plan := w.undo(0); !plan.Empty() {
		t.Errorf("after git gc: %v", plan.Changes)
	}
}

func TestRestoreRefusesAStalePlan(t *testing.T) {
	w := newWorld(t, `echo 1 >a`)
	w.take()
	w.sh(`echo 2 >a`)
	plan, err := w.Plan(t.Context(), 0)
	w.must(err)
	w.sh(`echo mine >b`)
	if _, err := w.Restore(t.Context(), plan); !errors.Is(err, ErrChanged) || w.sh("cat a b") != "2\nmine\n" {
		t.Errorf("got %v", err)
	}
}

func TestCheckpointsAreBounded(t *testing.T) {
	w := newWorld(t, `echo first >a`)
	kept := func(want ...ID) {
		t.Helper()
		if got, _ := w.store.ids(); !slices.Equal(got, want) {
			t.Errorf("kept %v, want %v", got, want)
		}
	}
	turns := func(n int) {
		for range n {
			w.take()
			w.sh(`head -c 100000 /dev/urandom >a`)
		}
	}
	w.limits.checkpoints = 3
	turns(6)
	kept(6, 5, 4, 1)

	old := time.Now().Add(-w.limits.age - time.Hour)
	w.must(os.Chtimes(filepath.Join(w.store.dir, ID(6).ref()), old, old))
	turns(1)
	kept(7, 5, 1)

	w.limits.storeBytes = 150_000
	turns(1)
	kept(8, 1)
	if size, _ := w.store.usage(); size > w.limits.storeBytes {
		t.Errorf("the store has %d bytes", size)
	}
	w.undo(1)
	if w.sh("cat a") != "first\n" {
		t.Error("the first checkpoint was lost")
	}

	w.limits.checkpointBytes = 3
	if _, err := w.Take(t.Context(), ""); err == nil || !strings.Contains(err.Error(), ".gitignore") {
		t.Errorf("a project over the limit: %v", err)
	}

	w.must(os.Chtimes(filepath.Join(w.store.dir, refPrefix), old, old))
	w.open(w.Root)
	kept()
}

func TestAnyTreeComesBack(t *testing.T) {
	w := newWorld(t, "")
	names := rapid.SampledFrom([]string{"a", "b", "a/a", "a/b", "a/b/c", "b/ a", ":x"})
	scramble := func(t *rapid.T) {
		for _, name := range rapid.SliceOfN(names, 0, 6).Draw(t, "names") {
			name = filepath.Join(w.Root, name)
			// Many of these fail, on a file where a folder should be. What is left is as good a tree as any.
			_ = cmp.Or(os.RemoveAll(name), os.MkdirAll(filepath.Dir(name), 0o700))
			switch content := rapid.SliceOfN(rapid.Byte(), 0, 3).Draw(t, "content"); rapid.IntRange(0, 3).Draw(t, "kind") {
			case 0:
				_ = os.Symlink(fmt.Sprintf("%x.", content), name)
			case 1:
				_ = os.WriteFile(name, content, 0o600)
			case 2:
				_ = os.WriteFile(name, content, 0o750)
			}
		}
	}
	w.limits.checkpoints = 2
	rapid.Check(t, func(t *rapid.T) {
		scramble(t)
		want, id := w.files(), w.take().ID
		scramble(t)
		w.undo(id)
		if got := w.files(); !maps.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzWithoutRefs(f *testing.F) {
	f.Add("# pack-refs with: peeled\n01 refs/heads/a\n02 refs/tags/v\n^03\n04 refs/tags/w\n^05\n", "refs/tags/v")
	f.Fuzz(func(t *testing.T, packed, ref string) {
		if withoutRefs(packed, nil) != packed {
			t.Error("dropping nothing changed the text")
		}
		for line := range strings.Lines(withoutRefs(packed, map[string]bool{ref: true})) {
			if _, name, _ := strings.Cut(strings.TrimSpace(line), " "); name == ref && line[0] != '^' {
				t.Errorf("%q is still there", line)
			}
		}
	})
}

// BenchmarkTake saves a freshly committed project of 3 KB files, whose objects are all still loose.
func BenchmarkTake(b *testing.B) {
	for _, files := range []int{7_000, 70_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			root := b.TempDir()
			for i := range files {
				name := filepath.Join(root, fmt.Sprintf("d%d/e%d/f%d.go", i/200, i/20, i))
				if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(strings.Repeat(fmt.Sprintf("%9d\n", i), 300)), 0o600)); err != nil {
					b.Fatal(err)
				}
			}
			if out, err := shell(root, "git init -q; git add -A; git -c gc.auto=0 commit -qm x"); err != nil {
				b.Fatal(out)
			}
			var p *Project
			take := func(b *testing.B, before func() error) {
				for b.Loop() {
					err := before()
					if err == nil {
						_, err = p.Take(b.Context(), "")
					}
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			b.Run("first", func(b *testing.B) {
				state := b.TempDir()
				take(b, func() (err error) {
					state += "/1"
					p, err = Open(b.Context(), state, root)
					return err
				})
			})
			state := b.TempDir()
			reopen := func() (err error) {
				p, err = Open(b.Context(), state, root)
				return err
			}
			if err := reopen(); err != nil {
				b.Fatal(err)
			}
			if _, err := p.Take(b.Context(), ""); err != nil {
				b.Fatal(err)
			}
			b.Run("unchanged", func(b *testing.B) { take(b, func() error { return nil }) })
			b.Run("unchanged-at-start", func(b *testing.B) { take(b, reopen) })
			b.Run("one-changed", func(b *testing.B) {
				take(b, func() error { return os.WriteFile(filepath.Join(root, "new"), []byte(time.Now().String()), 0o600) })
			})
		})
	}
}
