package preset

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"approvalbot/core/policy/pathname"
)

// tree refuses a search that could open a credential below target, or leave the project by a link.
func (c *confiner) tree(name, target string) {
	if !c.isFolder(target) {
		c.content(target)
		return
	}
	s := &c.search
	c.named = fold(c.Dir + "/" + name)
	// Options that come from the environment can widen a search in ways that we do not see.
	if s.ripgrep && c.Getenv("RIPGREP_CONFIG_PATH") != "" ||
		!s.ripgrep && (c.Getenv("POSIXLY_CORRECT") != "" || c.Getenv("GREP_OPTIONS") != "") {
		*s = search{follow: true}
	}
	c.walk(target, c.ignoresAbove(target))
}

func (c *confiner) walk(dir string, rules ignores) {
	entries := c.list(dir)
	if c.search.ripgrep {
		rules = c.addIgnores(rules, dir, func(name string) bool {
			return slices.ContainsFunc(entries, func(e pathname.Entry) bool { return e.Name == name })
		})
	}
	for _, entry := range entries {
		switch isDir := entry.Kind == pathname.Folder; {
		case c.err != nil:
			return
		case entry.Kind == pathname.Link:
			c.link(dir, entry.Name, rules)
		case c.opens(dir, entry.Name, isDir, rules):
			c.visit(join(dir, entry.Name), isDir, rules)
		}
	}
}

func (c *confiner) visit(target string, isDir bool, rules ignores) {
	switch {
	case c.protects(target):
		c.failf("the search would read %s, which belongs to the approval gateway", c.show(target))
	case isDir && secretFolder(fold(path.Base(path.Dir(target))), fold(path.Base(target))), !isDir && secretFile(path.Split(fold(target))):
		c.failf("the search would read %s, which may hold credentials; exclude it or name a narrower folder", c.show(target))
	case isDir:
		c.walk(target, rules.inside(path.Base(target)))
	default:
		c.content(target)
	}
}

func (c *confiner) link(dir, name string, rules ignores) {
	if !c.search.follow {
		return
	}
	target := c.resolve(dir, name)
	isDir := c.isFolder(target)
	if c.err != nil || !c.opens(dir, name, isDir, rules) {
		return
	}
	c.admit(c.show(join(dir, name)))
	if c.err != nil {
		c.err = fmt.Errorf("the search may follow a link: %w", c.err)
	} else if !c.walked[target] {
		c.walked[target] = true
		// A folder is walked once whichever link leads to it, so no rule of this path may hide anything.
		c.visit(target, isDir, ignores{negated: outlines{{}}})
	}
}

// opens reports whether the search may open an entry.
func (c *confiner) opens(dir, name string, isDir bool, rules ignores) bool {
	s := &c.search
	// Through a link, the program sees another path than ours.
	inPath := func(text string) bool {
		return s.follow || strings.Contains(c.named, text) || strings.Contains(fold(join(dir, name)), text)
	}
	included := s.include.mayMatch(name, inPath)
	switch {
	case isDir && surelyMatch(s.skipDirs, name), !isDir && surelyMatch(s.skipFiles, name):
		return false
	case included:
		return true
	case !isDir && (len(s.include) > 0 || len(s.types) > 0 && !s.types.mayMatch(name, inPath)):
		return false
	case !s.ripgrep || rules.negated.mayMatch(name, inPath):
		return true
	case !s.ignored && rules.hide(name, isDir):
		return false
	}
	return name[0] != '.' || s.hidden || !isDir && len(s.types) > 0
}

// ignores are the lines of ripgrep's ignore files that are simple enough to rely on.
type ignores struct {
	inRepository bool // .gitignore counts only there
	lines        []ignoreLine
	negated      outlines // these bring a file back, even a hidden one
}

// ignoreLine is a glob from the folder at hand, or with anywhere from each folder below it too.
type ignoreLine struct {
	// first is for a name in that folder. A deep line goes on with rest, and is about something further down.
	first, rest              string
	anywhere, deep, onlyDirs bool
}

func (r ignores) hide(name string, isDir bool) bool {
	return slices.ContainsFunc(r.lines, func(l ignoreLine) bool {
		return !l.deep && (isDir || !l.onlyDirs) && surelyMatch([]string{l.first}, name)
	})
}

// ignoresAbove gathers the rules of the folders that hold dir. Only ripgrep has any.
func (c *confiner) ignoresAbove(dir string) ignores {
	if dir == "/" || !c.search.ripgrep {
		return ignores{}
	}
	parent := path.Dir(dir)
	rules := c.addIgnores(c.ignoresAbove(parent), parent, func(name string) bool {
		kind, _ := kindOf(join(parent, name))
		return kind != pathname.Missing
	})
	// Several versions of ripgrep misapply a path from above the folder that they search.
	rules.lines = slices.DeleteFunc(rules.lines, func(l ignoreLine) bool { return l.deep || !l.anywhere })
	return rules
}

func (c *confiner) addIgnores(rules ignores, dir string, has func(name string) bool) ignores {
	if has(".git") {
		rules = ignores{inRepository: true, negated: rules.negated}
	}
	for _, name := range []string{".gitignore", ".ignore", ".rgignore", ".git/info/exclude"} {
		if first, _, _ := strings.Cut(name, "/"); has(first) {
			text := c.text(join(dir, name))
			// ripgrep stops reading at a line that is not UTF-8.
			rules.add(text, strings.HasPrefix(name, ".git") && rules.inRepository && utf8.ValidString(text))
		}
	}
	return rules
}

func (r *ignores) add(text string, binding bool) {
	r.negated = slices.Clip(r.negated)
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, " \r\n")
		if glob, negated := strings.CutPrefix(strings.TrimPrefix(line, "\ufeff"), "!"); negated {
			r.negated = append(r.negated, outlineOf(glob))
			continue
		}
		// An escape or a bracket may hold a slash, which then separates nothing.
		if binding && line != "" && line[0] != '#' && portable(line) {
			r.ignore(line)
		}
	}
}

func (r *ignores) ignore(line string) {
	glob, anchored := strings.CutPrefix(line, "/")
	glob, floats := strings.CutPrefix(glob, "**/")
	name, onlyDirs := strings.CutSuffix(glob, "/")
	if floats && strings.Contains(name, "**/") { // it would multiply at each level
		return
	}
	first, rest, _ := strings.Cut(glob, "/")
	deep := strings.Contains(name, "/")
	r.lines = append(r.lines, ignoreLine{first: first, rest: rest, anywhere: floats || !anchored && !deep, deep: deep, onlyDirs: onlyDirs})
}

// inside returns the rules as they stand in a folder of the one at hand.
func (r ignores) inside(name string) ignores {
	next := ignores{inRepository: r.inRepository, negated: r.negated}
	for _, l := range r.lines {
		if l.anywhere {
			next.lines = append(next.lines, l)
		}
		if l.deep && surelyMatch([]string{l.first}, name) {
			next.ignore("/" + l.rest)
		}
	}
	return next
}
