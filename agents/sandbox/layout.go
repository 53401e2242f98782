//go:build linux

package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/core/policy/host"
	"approvalbot/core/policy/pathname"
)

// access is how a path appears inside.
type access int

const (
	// empty is a private folder that starts with nothing in it. It is also what the root is.
	empty access = iota
	readOnly
	// copied starts as the user's folder, and takes writes in memory.
	copied
	shared
	// replaced is a read-only file with other content.
	replaced
	symlink
)

type mount struct {
	access access
	// text is a replaced file's content, or a link's target.
	text string
}

// layout is the file system of a sandbox. Its paths are the real ones outside, with no links in them.
type layout struct {
	mounts map[string]mount
	// files are written inside before the program starts. They go only into private folders.
	files map[string][]byte
}

// at returns how a real path appears inside, which the nearest mount above it decides.
func (l *layout) at(path string) access {
	for ; path != "/"; path = filepath.Dir(path) {
		if m, ok := l.mounts[path]; ok {
			return m.access
		}
	}
	return empty
}

// with returns the paths that are mounted in one way, parents first.
func (l *layout) with(a access) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.mounts)), func(path string) bool { return l.mounts[path].access != a })
}

// route is where a path leads, and the links on the way.
type route struct {
	real   string
	exists bool
	links  map[string]string
}

func trace(path string) route {
	r := route{links: map[string]string{}}
	r.real, r.exists, _ = pathname.Resolve("/", path, func(name string) (pathname.Kind, string, error) {
		file, err := host.OS{}.Lstat(name)
		if file.Kind != pathname.Link {
			return file.Kind, "", nil // what this user cannot reach is absent
		}
		r.links[name] = file.Target
		return file.Kind, file.Target, err
	})
	return r
}

// steered reports whether an earlier sandbox could have chosen where a route leads, by leaving a link in a shared folder.
func (l *layout) steered(r route) bool {
	for link := range r.links {
		if l.at(filepath.Dir(link)) == shared {
			return true
		}
	}
	return false
}

// mountLinks makes the links on a route appear inside.
func (l *layout) mountLinks(r route) {
	for link, target := range r.links {
		l.mounts[link] = mount{symlink, target}
	}
}

// mount makes a path appear inside under the name given, and returns the real one.
func (l *layout) mount(r route, a access) string {
	l.mountLinks(r)
	l.mounts[r.real] = mount{access: a}
	return r.real
}

// offer mounts a path that nobody asked for by name, and returns the real one. It returns "" and
// leaves things as they are if the path is missing, or is shared, or is already mounted in that way.
func (l *layout) offer(path string, a access) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	r := trace(path)
	if !r.exists || l.steered(r) {
		return ""
	}
	_, own := l.mounts[r.real]
	if now := l.at(r.real); own || now == shared || now == a {
		l.mountLinks(r)
		return ""
	}
	return l.mount(r, a)
}

// ensure gives a folder that is not mounted a private, empty stand-in.
func (l *layout) ensure(path string) {
	if r := trace(path); filepath.IsAbs(path) && r.real != "/" && l.at(r.real) == empty && !l.steered(r) {
		l.mount(r, empty)
	}
}

// write has a file written inside, in place of any that is there, unless that would change the user's own.
func (l *layout) write(path string, content []byte) bool {
	r := trace(filepath.Dir(path))
	path = filepath.Join(r.real, filepath.Base(path))
	if a := l.at(r.real); a != empty && a != copied || l.at(path) == shared {
		return false
	}
	l.ensure(filepath.Dir(path))
	l.mountLinks(r)
	delete(l.mounts, path)
	l.files[path] = content
	return true
}

// hide covers a path that would otherwise show, and reports whether it did.
func (l *layout) hide(path string) bool {
	info, err := os.Lstat(path)
	if a := l.at(path); err != nil || a == empty || a == replaced {
		return false
	}
	l.mounts[path] = mount{access: replaced}
	if info.IsDir() {
		l.mounts[path] = mount{access: empty}
	}
	return true
}

// shorten writes a path below the home folder with a tilde.
func shorten(path, home string) string {
	if rest, ok := strings.CutPrefix(path, home+"/"); ok {
		return "~/" + rest
	}
	return path
}
