package hook

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"approvalbot/agents/toolpath"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
)

// title names the tool and what it works on. It may be shortened, because the detail says it all again.
func (t tool) title(c toolCall, paths []string) string {
	subject, _ := c.args.text(t.subject) // the detail shows one that is not text
	if len(paths) > 0 && t.class != exchange.ToolOther {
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
func (t tool) detail(c toolCall, paths []string, files workspace) (string, error) {
	var change string
	var shown []string
	var err error
	switch {
	case t.patch != "":
		shown = []string{t.patch}
		change, err = c.args.text(t.patch)
		change = files.showPatch(change)
	case c.args.has(t.content):
		shown = []string{t.path, t.content}
		change, err = t.overwriteDiff(c, paths[0], files)
	case c.args.has(t.from) && c.args.has(t.to):
		shown = []string{t.path, t.from, t.to}
		change, err = t.editDiff(c, paths[0], files)
	}
	if t.all != "" && !c.args.set(t.all) {
		shown = append(shown, t.all)
	}
	if change == "" {
		shown = nil
	}
	args := c.args
	if credential := toolpath.Credential(c.cwd, paths...); err == nil && credential != "" && t.patch == "" {
		change = mask.Values(credential, change)
		args, err = args.withoutContent()
	}
	return strings.TrimSuffix(args.list(shown...)+change, "\n"), err
}

// withoutContent hides the arguments, at any depth, whose names say that they hold a file's text.
func (a arguments) withoutContent() (hidden arguments, _ error) {
	read, err := toolpath.ReadArguments(encode(a), "", true)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(read.Text.Bytes(), &hidden)
	return hidden, err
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
