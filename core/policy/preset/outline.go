package preset

import (
	"path"
	"slices"
	"strings"
)

// An outline stands in for a glob whose dialects differ: whatever the glob matches has a name
// that ends in the suffix, and a path that holds each piece.
type outline struct {
	suffix string
	pieces []string
}

type outlines []outline

func outlineOf(glob string) outline {
	o := outline{suffix: literalSuffix(glob)}
	if !strings.ContainsAny(glob, `?[]{}\`) {
		o.pieces = strings.FieldsFunc(fold(glob), func(r rune) bool { return r == '*' || r == '/' || r <= ' ' || r > '~' })
		o.pieces = slices.DeleteFunc(o.pieces, func(piece string) bool { return piece == "." || piece == ".." })
	}
	return o
}

func literalSuffix(glob string) string {
	glob = strings.TrimRight(glob, "/ \t\r")
	return fold(glob[strings.LastIndexAny(glob, `*?]}\/`)+1:])
}

func (list outlines) mayMatch(name string, inPath func(string) bool) bool {
	name = strings.TrimRight(fold(name), " \t\r")
	return slices.ContainsFunc(list, func(o outline) bool {
		return strings.HasSuffix(name, o.suffix) && !slices.ContainsFunc(o.pieces, func(piece string) bool { return !inPath(piece) })
	})
}

// surelyMatch reports whether a glob matches a base name in every dialect.
func surelyMatch(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := path.Match(glob, name)
		return ok && portable(glob)
	})
}

// portable reports whether a glob has no wildcards but * and sets of plain letters, such as [Bb].
func portable(glob string) bool {
	inSet := false
	for _, c := range []byte(glob) {
		switch {
		case c == '[' && !inSet, c == ']' && inSet:
			inSet = !inSet
		case c == '?', c == '{', c == '\\', inSet && (c|' ' < 'a' || c|' ' > 'z'):
			return false
		}
	}
	return !inSet
}
