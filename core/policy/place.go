package policy

import (
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
)

const maxPlaces = 8

// dir is a working folder, as the shell names it and with its links followed.
type dir struct{ logical, real string }

// place is every folder that the shell could be in at some point. It is empty only for a point
// that cannot be reached, and no call is given such a place.
type place struct {
	dirs []dir
	// lost means that it could also be somewhere unknown.
	lost bool
}

func (a place) or(b place) place {
	a.lost = a.lost || b.lost
	for _, d := range b.dirs {
		switch {
		case slices.Contains(a.dirs, d):
		case len(a.dirs) == maxPlaces:
			a.lost = true
		default:
			a.dirs = append(slices.Clip(a.dirs), d)
		}
	}
	return a
}

// only returns the folder, if there is no doubt about it.
func (a place) only() (string, bool) {
	first := a.dirs[0].real
	return first, !a.lost && !slices.ContainsFunc(a.dirs, func(d dir) bool { return d.real != first })
}

// inside reports whether the shell is certainly in or under root.
func (a place) inside(root string) bool {
	return !a.lost && !slices.ContainsFunc(a.dirs, func(d dir) bool { return !pathname.Within(d.real, root) })
}

// pathOf returns the one path that a word stands for.
func pathOf(w word) (string, bool) {
	if w.expands == homed {
		return pathname.Unescape(w.pattern), true
	}
	return w.text, w.literal()
}

// cd returns where the shell is after the call succeeds and after it fails.
func (p *plan) cd(c *call) (ok, failed place) {
	args := c.args()
	if len(args) > 0 && args[0].text == "--" {
		args = args[1:]
	}
	target, known := p.machine.Home, len(args) == 0
	if len(args) == 1 {
		target, known = pathOf(args[0])
	}
	first, _, _ := strings.Cut(target, "/")
	searched := p.machine.CDPath && p.cmd.Launcher == ByAgent && first != "" && first != "." && first != ".."
	if !known || searched || c.at.lost && !path.IsAbs(target) || target == "" || target[0] == '-' || target[0] == '+' {
		return place{dirs: c.at.dirs, lost: true}, c.at
	}
	// An earlier program may have removed a folder that is there now.
	certain := !p.ran
	for _, from := range c.at.dirs {
		// Shells take .. off the name that they know the folder by, and otherwise ask the kernel.
		logical := join(from.logical, target)
		resolved, folder := p.resolve("/", logical)
		ok = ok.or(place{dirs: []dir{{logical, resolved}}})
		physical, other := p.resolve(from.real, target)
		if physical != resolved {
			ok = ok.or(place{dirs: []dir{{physical, physical}}})
		}
		ok.lost = ok.lost || len(logical) > pathname.MaxPath
		certain = certain && folder.Kind == pathname.Folder && folder.Exec && other.Kind == pathname.Folder
		p.pin(lookup{name: target, dir: from.logical}, Pin{Kind: PinFolder, Name: target, Path: resolved})
	}
	if ok.lost {
		return place{dirs: c.at.dirs, lost: true}, c.at
	}
	if certain && !c.at.lost {
		return ok, place{}
	}
	return ok, c.at
}
