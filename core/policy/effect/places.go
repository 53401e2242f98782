package effect

import (
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
	"approvalbot/core/policy/shell"
)

// Touch is a set of the things that a call may do with a path.
type Touch uint8

// The touches.
const (
	Names Touch = 1 << iota
	StartsIn
	ChangesBelow
)

// Places are the paths that a call may touch, each as it is written, with its links followed, and as it is in the
// main worktree. They err towards too many.
type Places map[string]Touch

// addPlace notes a path. One that a wildcard matched is not looked at, since there may be thousands.
func (s site) addPlace(places Places, f file, touch Touch, matched bool) {
	if f.real == "" || len(f.real) > pathname.MaxPath {
		return
	}
	folder := f.real
	if matched || s.kind(folder) == pathname.Regular {
		folder = pathname.Parent(folder)
	}
	for _, name := range [...]string{f.written, f.real, s.Files.Canonical(folder) + f.real[len(folder):]} {
		places[name] |= touch
	}
}

// Places has the folders that the command starts in, changes to or names after -C, and every path in it.
func (e *Command) Places() Places {
	places := Places{}
	e.addPlace(places, file{e.Start.Real, e.Start.Real}, StartsIn, false)
	add := func(c *shell.Call, w shell.Word, touch Touch) {
		for f := range e.named(c, w) {
			e.addPlace(places, f, touch, w.Expands&shell.Globbed != 0)
		}
	}
	for _, c := range e.Calls {
		for _, d := range c.At.Dirs {
			e.addPlace(places, file{d.Real, d.Real}, Names, false)
		}
		for i := 2; i < len(c.Words); i++ {
			if c.Words[i-1].Text == "-C" {
				add(c, c.Words[i], Names)
			}
		}
		for _, r := range c.Redirects {
			if r.Flow != shell.FromText && r.Flow != shell.ToStream {
				add(c, r.Target, Names)
			}
		}
		for _, w := range e.possiblePaths(c) {
			add(c, w, Names)
		}
	}
	for c, known := range e.described() {
		for _, p := range known.Paths {
			touch := Names
			if p.Tree && p.Use != programs.Reads {
				touch = ChangesBelow
			}
			add(c, wordOf(c, p), touch)
		}
	}
	return places
}

// possiblePaths returns the parts of a call's words and variables that have a slash or name a folder. What a
// program does with them is often not known.
func (e *Command) possiblePaths(c *shell.Call) (paths []shell.Word) {
	words := slices.Clone(c.Words)
	for _, a := range c.Env {
		words = append(words, a.Value)
	}
	for _, w := range words {
		if !w.Literal() {
			_, value, assigns := strings.Cut(w.Pattern, "=")
			if assigns {
				w.Pattern = value
			}
			paths = append(paths, w)
			continue
		}
		for _, name := range pathsIn(w.Text) {
			if name == "" || strings.Contains(name, "\n") {
				continue
			}
			if strings.Contains(name, "/") || e.kind(c.At.Dirs[0].Real+"/"+name) == pathname.Folder {
				paths = append(paths, shell.Word{Text: name})
			}
		}
	}
	return paths
}

// Places has the call's working folder and its targets.
func (t *Tool) Places() Places {
	places, touch := Places{}, ChangesBelow
	if t.class.Reads() {
		touch = Names
	}
	t.addPlace(places, file{t.cwd, t.cwd}, StartsIn, false)
	for _, target := range t.Targets {
		t.addPlace(places, file{target.Written, target.Real}, touch, false)
	}
	return places
}
