package host

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/programs"
)

const (
	// maxSavedSize is the largest file that a checkpoint holds.
	maxSavedSize = 64 << 20
	maxWalked    = 100_000
)

// Unsaved implements exchange.Host. It goes by the project's ignore files alone, so a file that is
// tracked in spite of them counts as unsaved too. Caches, which tools make again, do not.
func (o OS) Unsaved(d exchange.Deletion) (string, error) {
	if o.Unconfined {
		return "", exchange.ErrNotSurveyed
	}
	if !pathname.Within(d.Path, d.Project) {
		return "", errors.New("it is not in the project")
	}
	w := unsavedWalk{only: d.Path}
	return w.visit(d.Project, nil, false)
}

// unsavedWalk goes from a project's top down to one path, and through everything below that.
type unsavedWalk struct {
	only string
	seen int
}

// visit returns the first unsaved file in a folder.
func (w *unsavedWalk) visit(dir string, rules []ignoreRule, ignored bool) (string, error) {
	entries, err := pathname.ReadDir(dir, maxWalked-w.seen+1)
	w.seen += len(entries)
	if err != nil || w.seen > maxWalked {
		return "", cmp.Or(err, errors.New("it holds too many files to check"))
	}
	if slices.ContainsFunc(entries, func(e pathname.Entry) bool { return e.Name == ".git" }) {
		_, common := GitFolders(dir)
		rules = readIgnores(nil, dir, common+"/info/exclude") // a repository inside another has its own rules
	}
	rules = readIgnores(rules, dir, dir+"/.gitignore")
	for _, entry := range entries {
		name := dir + "/" + entry.Name
		if !pathname.Within(name, w.only) && !pathname.Within(w.only, name) || entry.Name == ".git" || programs.IsCache(entry.Name) {
			continue
		}
		folder := entry.Kind == pathname.Folder
		left := ignored || ignores(rules, name, folder)
		if !folder && (left || tooLarge(name)) {
			return name, nil
		}
		if folder {
			if found, err := w.visit(name, rules, left); found != "" || err != nil {
				return found, err
			}
		}
	}
	return "", nil
}

func tooLarge(file string) bool {
	info, err := os.Lstat(file)
	return err == nil && info.Size() > maxSavedSize
}

// ignoreRule is a line of an ignore file, as gitignore(5) describes it.
type ignoreRule struct {
	dir, glob            string
	negated, onlyFolders bool
}

// readIgnores appends the rules of a file whose patterns are relative to dir.
func readIgnores(rules []ignoreRule, dir, file string) []ignoreRule {
	rules = slices.Clip(rules)
	for line := range strings.Lines(strings.TrimPrefix(smallFile(file), "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		if trimmed := strings.TrimRight(line, " "); !strings.HasSuffix(trimmed, `\`) {
			line = trimmed
		}
		if line == "" || line[0] == '#' {
			continue
		}
		rule := ignoreRule{dir: dir}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.onlyFolders = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		} else if strings.HasSuffix(line, "/**") {
			line += "/*" // to git, a/** is what is inside a, and not a itself
		}
		rule.glob = strings.NewReplacer("{", `\{`, "}", `\}`).Replace(strings.TrimPrefix(line, "/"))
		rules = append(rules, rule)
	}
	return rules
}

// ignores goes by the last rule that matches.
func ignores(rules []ignoreRule, name string, folder bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (folder || !rule.onlyFolders) && doublestar.MatchUnvalidated(rule.glob, name[len(rule.dir)+1:]) {
			return !rule.negated
		}
	}
	return false
}
