package checkpoint

import (
	"crypto/sha1" //nolint:gosec // it only tells whether an index has changed
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// nested is a submodule, or another repository in the project. It is restored as the project's own is.
type nested struct {
	// Name is the folder of its files.
	Name string
	// Path is its git folder, which is in the snapshot's Git if InGit is set, and otherwise in its Work.
	Path  string
	InGit bool
	// Refs and Staged are as in a snapshot.
	Refs   map[string]string
	Staged [sha1.Size]byte
}

// noteNested records a repository whose git folder is among the files that the snapshot holds.
func (s *snapshot) noteNested(root, gitDir string, n nested) {
	n.Path, n.InGit = strings.CutPrefix(gitDir, s.Repo.Dir+"/")
	if !n.InGit {
		var inProject bool
		n.Path, inProject = strings.CutPrefix(gitDir, root+"/")
		if !inProject || !strings.Contains(n.Path+"/", "/.git/") {
			return
		}
	}
	s.Nested[gitDir] = n
}

// readNestedRefs fills in the refs of each nested repository that is there.
func (s *snapshot) readNestedRefs(work, git *os.Root) {
	for gitDir, n := range s.Nested {
		outer := work
		if n.InGit {
			outer = git
		}
		if outer == nil {
			continue
		}
		dir, err := outer.OpenRoot(n.Path)
		if err != nil {
			continue
		}
		own := s.ofNested(gitDir)
		n.Refs = own.Repo.readRefs(dir, own.Git)
		s.Nested[gitDir] = n
		dir.Close()
	}
}

// ofNested returns the snapshot of a nested repository's git folder alone.
func (s *snapshot) ofNested(gitDir string) *snapshot {
	n := s.Nested[gitDir]
	files := s.Work
	if n.InGit {
		files = s.Git
	}
	own := tree{}
	for name, e := range files {
		if rest, ok := strings.CutPrefix(name, n.Path); ok && (rest == "" || rest[0] == '/') {
			own[filepath.Clean("."+rest)] = e
		}
	}
	return &snapshot{Repo: repository{Dir: gitDir, Worktree: "."}, Git: own, Refs: n.Refs, Staged: n.Staged, NoHistory: n.InGit && s.NoHistory}
}

// compareNested adds a plan for each nested repository, unless the folder around it comes back as a whole.
func (p *Plan) compareNested(root string, now *snapshot) {
	for _, gitDir := range slices.Sorted(maps.Keys(p.target.Nested)) {
		n := p.target.Nested[gitDir]
		parent, _, _ := strings.Cut(n.Path+"/", "/.git/")
		outer, stands := root, now.Work[parent+"/.git"].Mode.IsDir()
		if n.InGit {
			outer, stands = p.target.Repo.Dir, now.hasRepository()
		}
		if !stands {
			continue
		}
		own := &Plan{target: p.target.ofNested(gitDir), outer: outer, gitDir: n.Path}
		own.compareGit(now.ofNested(gitDir))
		for _, change := range own.Changes {
			p.note(change.Action, change.Kind, change.Name+" in "+n.Name)
		}
		p.nested = append(p.nested, own)
	}
}
