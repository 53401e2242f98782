package host

import (
	"cmp"
	"strings"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/preset"
)

// maxSmallFile bounds the files that are read whole: git's pointers and its lists of what to ignore.
const maxSmallFile = 1 << 20

// Checkout implements exchange.Host. A worktree counts only if its repository points back at it,
// or a .git file could borrow the grants of any repository on the machine.
func (OS) Checkout(dir string) (exchange.Checkout, error) {
	gitDir, common := GitFolders(dir)
	if common == gitDir {
		return exchange.Checkout{Submodule: strings.Contains(gitDir, "/modules/")}, nil
	}
	if pointer(gitDir+"/gitdir", "") != dir+"/.git" || pathname.Parent(gitDir) != common+"/worktrees" {
		return exchange.Checkout{}, nil
	}
	return exchange.Checkout{WorktreeOf: strings.TrimSuffix(common, "/.git")}, nil
}

// GitFolders returns the folder in which git keeps a checkout's own state, and the one that all its worktrees share.
func GitFolders(top string) (own, common string) {
	own = cmp.Or(pointer(top+"/.git", "gitdir: "), top+"/.git")
	return own, cmp.Or(pointer(own+"/commondir", ""), own)
}

// pointer resolves the path that a file holds. It returns "" if the file cannot be read or holds none.
func pointer(file, prefix string) string {
	target, found := strings.CutPrefix(strings.TrimRight(smallFile(file), "\r\n"), prefix)
	if !found || target == "" {
		return ""
	}
	resolved, _ := lookup.New(OS{}).Resolve(pathname.Parent(file), target)
	return resolved
}

func smallFile(file string) string {
	data, _ := preset.ReadFile(file, maxSmallFile) // git takes a file that it cannot read for an empty one too
	return string(data)
}
