package host

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
)

// Spellings gives each path as it was written and, if that differs, with its links followed.
func Spellings(paths []string) []string {
	var out []string
	for _, p := range paths {
		if abs, err := filepath.Abs(p); p != "" && err == nil {
			out = append(out, abs, realPath(abs))
		}
	}
	return slices.Compact(out)
}

// realPath follows links as far as the path exists.
func realPath(abs string) string {
	resolved, _ := lookup.New(OS{}).Resolve("/", abs)
	return resolved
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
			targets[name] = realPath(abs)
		}
	}
	return targets
}
