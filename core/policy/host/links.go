package host

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
)

// Spellings gives each path as it was written and, if that differs, with its links followed.
func Spellings(paths []string) []string {
	var out []string
	for _, p := range paths {
		if abs, err := filepath.Abs(p); p != "" && err == nil {
			out = append(out, abs, RealPath(abs))
		}
	}
	return slices.Compact(out)
}

// RealPath follows links as far as the path exists. It leaves a relative path as it is.
func RealPath(path string) string {
	if filepath.IsAbs(path) {
		path, _ = lookup.New(OS{}).Resolve("/", "."+path) // the dot keeps /proc/self/cwd this process's own
	}
	return path
}

// Links returns where each of the paths that is a link leads. It leaves out a link that was made or changed
// after the file which names it was last written, since nobody chose that target.
func Links(paths []string, namedIn string) map[string]string {
	var file unix.Stat_t
	if unix.Stat(namedIn, &file) != nil {
		return nil
	}
	home, _ := os.UserHomeDir() // with none, a path below it names no link
	targets := map[string]string{}
	for _, name := range paths {
		var link unix.Stat_t
		abs := pathname.Anchor(name, home, "/")
		if unix.Lstat(abs, &link) == nil && pathname.KindOf(&link) == pathname.Link && link.Ctim.Nano() <= file.Ctim.Nano() {
			targets[name] = RealPath(abs)
		}
	}
	return targets
}

// ProjectPath returns the path that a folder has in the main worktree of its repository.
// A request that comes with no facts gives it as its project, so that team rules match in any checkout.
func ProjectPath(machine exchange.Host, dir string) string {
	if !filepath.IsAbs(dir) {
		return dir
	}
	return lookup.New(machine).Canonical(RealPath(dir))
}
