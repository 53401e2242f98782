package shell

import (
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
)

const maxPlaces = 8

// Dir is a working folder.
type Dir struct {
	logical string // as the shell names it
	Real    string // with its links followed
}

// Place is every folder that the shell could be in at some point. It is empty only for a point
// that cannot be reached, and no call is given such a place.
type Place struct {
	Dirs []Dir
	// Lost means that it could also be somewhere unknown.
	Lost bool
}

func (a Place) or(b Place) Place {
	a.Lost = a.Lost || b.Lost
	for _, d := range b.Dirs {
		switch {
		case slices.Contains(a.Dirs, d):
		case len(a.Dirs) == maxPlaces:
			a.Lost = true
		default:
			a.Dirs = append(slices.Clip(a.Dirs), d)
		}
	}
	return a
}

// Only returns the folder, if there is no doubt about it.
func (a Place) Only() (string, bool) {
	first := a.Dirs[0].Real
	return first, !a.Lost && !slices.ContainsFunc(a.Dirs, func(d Dir) bool { return d.Real != first })
}

// Inside reports whether the shell is certainly in or under root.
func (a Place) Inside(root string) bool {
	return !a.Lost && !slices.ContainsFunc(a.Dirs, func(d Dir) bool { return !pathname.Within(d.Real, root) })
}

// cd returns where the shell is after the call succeeds and after it fails.
func (r *reader) cd(c *Call) (ok, failed Place) {
	args := c.Args()
	if len(args) > 0 && args[0].Text == "--" {
		args = args[1:]
	}
	target, known := r.files.Machine.Home, len(args) == 0
	if len(args) == 1 {
		target, known = args[0].Value()
	}
	first, _, _ := strings.Cut(target, "/")
	searched := r.files.Machine.CDPath && r.Command.Launcher == exchange.ByAgent && first != "" && first != "." && first != ".."
	if !known || searched || c.At.Lost && !path.IsAbs(target) || target == "" || target[0] == '-' || target[0] == '+' {
		return Place{Dirs: c.At.Dirs, Lost: true}, c.At
	}
	// An earlier program may have removed a folder that is there now.
	certain := !r.ran
	for _, from := range c.At.Dirs {
		// Shells take .. off the name that they know the folder by, and otherwise ask the kernel.
		logical := pathname.Join(from.logical, target)
		resolved, folder := r.files.Resolve("/", logical)
		ok = ok.or(Place{Dirs: []Dir{{logical, resolved}}})
		physical, other := r.files.Resolve(from.Real, target)
		if physical != resolved {
			ok = ok.or(Place{Dirs: []Dir{{physical, physical}}})
		}
		ok.Lost = ok.Lost || len(logical) > pathname.MaxPath
		certain = certain && folder.Kind == pathname.Folder && folder.Exec && other.Kind == pathname.Folder
		r.pin(lookup.Search{Name: target, Dir: from.logical}, exchange.Pin{Kind: exchange.PinFolder, Name: target, Path: resolved})
	}
	if ok.Lost {
		return Place{Dirs: c.At.Dirs, Lost: true}, c.At
	}
	if certain && !c.At.Lost {
		return ok, Place{}
	}
	return ok, c.At
}
