package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"approvalbot/core/mask"
	"approvalbot/core/policy"
	"approvalbot/core/policy/preset"
	"approvalbot/core/wire"
)

// title names the tool and what it works on. It may be shortened, because the detail says it all again.
func (t tool) title(c call, paths []string) string {
	subject, _ := c.args.text(t.subject) // the detail shows one that is not text
	if len(paths) > 0 && t.class != policy.ToolOther {
		subject = strings.TrimPrefix(paths[0], c.cwd+"/")
	}
	if t.patch != "" && len(paths) > 1 {
		subject += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	return headline(c.name + " " + subject)
}

// headline masks before it shortens, since half a secret would no longer be recognised.
func headline(text string) string {
	const longest = 80
	text = mask.Line(mask.Secrets(strings.TrimSpace(text)))
	if utf8.RuneCountInString(text) <= longest {
		return text
	}
	return fmt.Sprintf("%.*s…", longest-1, text)
}

// detail is the whole call: a change as a diff, after whatever arguments the diff does not show.
func (t tool) detail(c call, paths, protected []string) (string, error) {
	var change string
	var shown []string
	var err error
	switch {
	case t.patch != "":
		shown = []string{t.patch}
		change, err = c.args.text(t.patch)
	case c.args.has(t.content):
		shown = []string{t.path, t.content}
		change, err = overwriting(c, paths[0], t.content, protected)
	case c.args.has(t.from) && c.args.has(t.to):
		shown = []string{t.path, t.from, t.to}
		change, err = replacing(c, paths[0], t.from, t.to)
	}
	if change == "" {
		shown = nil
	}
	return strings.TrimSuffix(c.args.list(shown...)+change, "\n"), err
}

// list writes one argument a line, as JSON, so that no value can pose as another argument.
func (a arguments) list(except ...string) string {
	var lines strings.Builder
	for _, key := range slices.Sorted(maps.Keys(a)) {
		if !slices.Contains(except, key) {
			fmt.Fprintf(&lines, "%s: %s\n", strconv.Quote(key), a[key])
		}
	}
	return lines.String()
}

func replacing(c call, path, fromKey, toKey string) (string, error) {
	from, fromErr := c.args.text(fromKey)
	to, toErr := c.args.text(toKey)
	// These are fragments, so a missing final newline is not worth a remark.
	return diff(mask.Line(path), path, from+"\n", to+"\n", strings.Count(from, "\n")+1), errors.Join(fromErr, toErr)
}

func overwriting(c call, path, contentKey string, protected []string) (string, error) {
	content, err := c.args.text(contentKey)
	old, label := present(below(c.cwd, path), c.cwd, protected)
	if label == "" {
		label = mask.Line(path)
	}
	return diff(label, path, old, content, udiff.DefaultContextLines), err
}

// present returns a file's text, or else what to call it in a diff. It reads only what the agent could
// read without asking, or asking to overwrite a file would copy it into a chat and the history.
func present(path, cwd string, protected []string) (text, label string) {
	const withheld = "(the present content is replaced, and not shown)"
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", os.DevNull
	}
	private := !within(cwd, path) || preset.Credential(path) || preset.Credential(resolve(path)) ||
		strings.Contains(resolve(path), "/.git/") || slices.ContainsFunc(protected, func(p string) bool { return within(p, path) })
	if private || err != nil || !info.Mode().IsRegular() || info.Size() > wire.MaxRequestBytes/4 {
		return "", withheld
	}
	data, err := os.ReadFile(path)
	if err != nil || !utf8.Valid(data) {
		return "", withheld
	}
	return string(data), ""
}

// diff returns "" if nothing changes or the texts cannot be compared, and the card then lists the arguments.
func diff(oldLabel, path, old, updated string, context int) string {
	text, _ := udiff.ToUnified(oldLabel, mask.Line(path), old, udiff.Lines(old, updated), context)
	return text
}
