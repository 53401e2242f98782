package pathname

import (
	"errors"
	"path"
	"strings"
)

const maxLinks = 40

// ErrLoop means that a path leads through more links than the kernel follows.
var ErrLoop = errors.New("too many links")

// Look describes a path that has no link before its last part. The target is that of a Link.
type Look func(path string) (kind Kind, target string, err error)

// Resolve follows name from dir, which has no links in it, as the kernel would. Past a part that is missing
// or a loop of links it goes by the names alone, and found is false. An error from look ends it, with no path.
func Resolve(dir, name string, look Look) (resolved string, found bool, err error) {
	p, done := name, 0 // p[:done] is resolved
	if !path.IsAbs(name) {
		dir = strings.TrimSuffix(dir, "/")
		p, done = dir+"/"+name, len(dir)
	}
	found = true
	for missingAt, links := -1, 0; done < len(p); {
		end := len(p)
		if i := strings.IndexByte(p[done+1:], '/'); i >= 0 {
			end = done + 1 + i
		}
		switch part := p[done+1 : end]; {
		case part == "" || part == ".":
			p = p[:done] + p[end:]
		case part == "..":
			done = max(strings.LastIndexByte(p[:done], '/'), 0)
			p = p[:done] + p[end:]
			if done <= missingAt {
				missingAt = -1
			}
		case missingAt >= 0:
			done = end
		default:
			kind, target, lookErr := look(p[:end])
			switch {
			case lookErr != nil:
				return "", false, lookErr
			case kind == Link && links < maxLinks:
				links++
				if path.IsAbs(target) {
					p, done = target+p[end:], 0
				} else {
					p = p[:done+1] + target + p[end:]
				}
				continue
			case kind == Link:
				err = ErrLoop
				fallthrough
			case kind == Missing, kind != Folder && end < len(p):
				missingAt, found = done, false
			}
			done = end
		}
	}
	if p == "" {
		p = "/"
	}
	return p, found, err
}
