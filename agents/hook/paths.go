package hook

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"approvalbot/agents/toolpath"
	toolargs "approvalbot/core/policy/arguments"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/shell"
)

// paths lists every file or folder that the call may touch. One too many can only make policy ask.
func (t tool) paths(c toolCall, home string) ([]string, error) {
	if t.patch != "" {
		patch, err := c.args.needed(t.patch)
		if err != nil {
			return nil, err
		}
		return patchPaths(patch)
	}
	// An unknown tool's files are guessed, so that allowing it for good does not open credentials and the bot's files to it.
	if t.class == exchange.ToolOther {
		args, err := toolargs.Parse(encode(c.args))
		if err != nil {
			return nil, err
		}
		return toolpath.InArguments(args, home)
	}
	if t.path == "" {
		return nil, nil
	}
	paths, rootErr := t.roots(c, home)
	glob, globErr := c.args.text(t.glob)
	names, err := globNames(glob)
	if err := errors.Join(rootErr, globErr, err); err != nil {
		return nil, err
	}
	for _, name := range names {
		paths = append(paths, toolpath.Absolute(paths[0], toolpath.ExpandHome(name, home)))
	}
	return paths, nil
}

// roots are the readings of the one file or folder that the call names.
func (t tool) roots(c toolCall, home string) ([]string, error) {
	read := c.args.needed
	if t.searches {
		read = c.args.text
	}
	path, err := read(t.path)
	return toolpath.Readings(cmp.Or(path, c.cwd), home), err
}

// within is pathname.Within once the links in both paths have been followed.
func within(dir, path string) bool {
	return dir == path || pathname.Within(host.RealPath(path), host.RealPath(dir))
}

// globNames turns a glob into the names that it spells out, so that policy sees
// the .env in "*.{go,env}" or ".env*", and the way out in "{src,../..}/**".
func globNames(pattern string) ([]string, error) {
	// The agents' globs have no ranges, and take braces around one choice. The added choice makes a shell read them alike.
	globs, ok := shell.Braces(loneChoice().ReplaceAllString(pattern, "{$1,$1}"))
	if !ok {
		return nil, errors.New("the search has too many or too long file patterns; split it up")
	}
	var names []string
	for _, glob := range globs {
		// Claude Code takes several patterns in one argument.
		for _, part := range strings.FieldsFunc(glob, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			if !strings.HasPrefix(part, "!") {
				names = append(names, withoutWildcards(part))
			}
		}
	}
	return toolpath.Distinct(names), nil
}

var loneChoice = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{([^{},]*)\}`) })

func withoutWildcards(glob string) string {
	var kept []string
	for i, segment := range strings.Split(glob, "/") {
		literal := strings.Map(func(r rune) rune {
			if strings.ContainsRune(`*?[]{}\`, r) {
				return -1
			}
			return r
		}, segment)
		if literal != "" || i == 0 && segment == "" {
			kept = append(kept, literal)
		}
	}
	if len(kept) == 1 && kept[0] == "" {
		return "/"
	}
	return strings.Join(kept, "/")
}

// patchPaths finds the files in apply_patch's format.
func patchPaths(patch string) ([]string, error) {
	var paths []string
	for line := range strings.Lines(patch) {
		paths = append(paths, patchHeader(line))
	}
	paths = toolpath.Distinct(paths)
	if len(paths) == 0 {
		return nil, errors.New("the patch names no file")
	}
	return paths, nil
}

// patchHeader returns the file that a line of a patch names, or "". It is laxer than the agents' own parsers, so it misses none.
func patchHeader(line string) string {
	for _, header := range []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"} {
		if path, ok := strings.CutPrefix(toolpath.Trim(line), header); ok {
			return toolpath.Trim(path)
		}
	}
	return ""
}
