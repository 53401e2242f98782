package pathname

import (
	"errors"
	"path"
	"slices"
	"strings"
)

// ErrLongPattern refuses a pattern of more than MaxPath bytes, which could still match a short name.
var ErrLongPattern = errors.New("the pattern is too long to check")

// Glob finds every path that some shell, in some locale, might put in a pattern's place, and may find more.
type Glob struct {
	// Hidden lets a wildcard match a name's leading dot.
	Hidden bool
	// Open resolves folder from dir and lists it. What is no folder has no entries, and the path "".
	// It has to bound the work, by failing once it has been called too often or has listed too much.
	Open func(dir, folder string) (resolved string, entries []Entry, err error)
	// Visit is called for each match. A part after the last wildcard need not exist.
	Visit func(Match) error
}

// Match is one path that a pattern stands for.
type Match struct {
	// Dir has no links in it. Folder is how the pattern spells it: empty, or ending in a slash.
	Dir, Folder string
	// Name is the rest of the path.
	Name string
	// Plain is set if Name is known to be an entry of Dir, and no link.
	Plain bool
}

// Expand visits the matches of a pattern from dir, which has no links in it. It stops at the first error.
func (g *Glob) Expand(dir, pattern string) error { return g.expand(dir, "", pattern) }

func (g *Glob) expand(dir, spelled, pattern string) error {
	if len(spelled)+len(pattern) > MaxPath {
		return ErrLongPattern
	}
	meta := IndexUnescaped(pattern, "*?[")
	if meta < 0 {
		return g.Visit(Match{Dir: dir, Folder: spelled, Name: Unescape(pattern)})
	}
	start := strings.LastIndexByte(pattern[:meta], '/') + 1
	part, rest, deeper := strings.Cut(pattern[start:], "/")
	folder := Unescape(pattern[:start])
	dir, entries, err := g.Open(dir, folder)
	if err != nil || dir == "" {
		return err
	}
	spelled += folder
	wild := widen(part)
	if wild[0] == '.' { // dash and older bash match these, and they lead elsewhere as links do
		entries = slices.Concat([]Entry{{".", Link}, {"..", Link}}, entries)
	}
	hidden := g.Hidden || wild[0] == '.' || part[0] == '['
	for _, entry := range entries {
		switch {
		case !hidden && strings.HasPrefix(entry.Name, ".") || !matches(wild, entry.Name):
		case !deeper:
			err = g.Visit(Match{dir, spelled, entry.Name, entry.Kind != Link})
		case entry.Kind == Link:
			err = g.expand(dir, spelled, Escape(entry.Name)+"/"+rest)
		case entry.Kind == Folder:
			err = g.expand(path.Join(dir, entry.Name), spelled+entry.Name+"/", strings.TrimLeft(rest, "/"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// widen rewrites one part of a pattern with only * and ? as special characters, since shells and locales
// disagree about what is in [...]. It matches all that the part does.
func widen(part string) string {
	wild := make([]byte, 0, len(part))
	last := strings.LastIndexByte(part, ']')
	for i := 0; i < len(part); i++ {
		c := part[i]
		switch {
		case c == '[' && i < last:
			set, _, _ := strings.Cut(part[i+1:], "]")
			if strings.TrimLeft(set, "!^") != "" && !strings.ContainsAny(set, `[\`) {
				c, i = '?', i+1+len(set)
			} else { // it may not end at the first ]
				c, i = '*', last
			}
		case c == '\\' && i+1 < len(part):
			i++
			c = part[i]
			if c == '*' {
				c = '?'
			}
		}
		if c == '[' || c == '\\' {
			c = '?'
		}
		if c != '*' || len(wild) == 0 || wild[len(wild)-1] != '*' {
			wild = append(wild, c)
		}
	}
	return string(wild)
}

func matches(wild, name string) bool {
	if len(wild) > 2*len(name)+1 { // at most every other byte is a star
		return false
	}
	if !ASCII(name) {
		wild = strings.ReplaceAll(wild, "?", "*") // a byte or a character, by the locale
	}
	ok, _ := path.Match(wild, name) // widen leaves nothing that can be malformed
	return ok
}
