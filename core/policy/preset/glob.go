package preset

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"approvalbot/core/policy/pathname"
)

// expand returns every path that a shell might put in a pattern's place. Shells and locales disagree
// about ? and [...], so both are widened to *.
func (c *confiner) expand(pattern string) ([]string, error) {
	if strings.Contains(pattern, "**") {
		return nil, errors.New("** searches every folder in some shells")
	}
	matches := []string{""}
	for rest, last := pattern, false; !last; {
		part, after, more := strings.Cut(rest, "/")
		rest, last = after, !more
		var next []string
		for _, prefix := range matches {
			names, err := c.match(prefix, part)
			if err != nil {
				return nil, err
			}
			for _, name := range names {
				if more {
					name += "/"
				}
				next = append(next, prefix+name)
			}
		}
		matches = next
	}
	return matches, c.spend(len(matches))
}

// match lists the names in a folder that one part of a pattern may stand for.
func (c *confiner) match(folder, part string) ([]string, error) {
	if !strings.ContainsAny(part, "*?[") {
		return []string{pathname.Unescape(part)}, nil
	}
	dir, err := c.resolve(c.Dir, folder)
	if err != nil {
		return nil, err
	}
	if c.Root == "" || !pathname.Within(dir, c.Root) {
		return nil, fmt.Errorf("the pattern looks in %s, outside the project", dir)
	}
	entries, err := c.list(dir)
	glob := pathname.Unescape(part)
	dotted := glob[0] == '.' || glob[0] == '['
	if open, end := strings.IndexByte(glob, '['), strings.LastIndexByte(glob, ']'); open >= 0 && end > open {
		glob = glob[:open] + "*" + glob[end+1:]
	}
	glob = strings.NewReplacer("?", "*", "[", "*", `\`, "*").Replace(glob)
	var names []string
	try := func(name string) {
		if ok, _ := path.Match(glob, name); ok {
			names = append(names, name)
		}
	}
	if glob[0] == '.' {
		try("..") // dash and older bash match it
	}
	for _, entry := range entries {
		if dotted || entry.Name()[0] != '.' {
			try(entry.Name())
		}
	}
	return names, err
}
