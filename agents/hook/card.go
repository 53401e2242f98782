package hook

import (
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	"approvalbot/agents/toolpath"
	"approvalbot/core/mask"
	toolargs "approvalbot/core/policy/arguments"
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
	text = mask.Line(mask.Text(strings.TrimSpace(text)))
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
	if err != nil {
		return "", err
	}
	var credential string
	if t.patch == "" {
		credential = toolpath.Credential(c.cwd, paths...)
	}
	if credential != "" {
		change = mask.Values(credential, change)
	}
	listed, err := c.args.without(shown...).shown(credential)
	return strings.TrimSuffix(strings.TrimPrefix(listed+"\n"+change, "\n"), "\n"), err
}

// shown lists the arguments for a card. credential is the one that the call touches, if any.
func (a arguments) shown(credential string) (string, error) {
	values, err := toolargs.Parse(encode(a))
	return mask.Arguments(values, credential).List(), err
}

// without returns a copy that lacks some arguments.
func (a arguments) without(keys ...string) arguments {
	kept := maps.Clone(a)
	for _, key := range keys {
		delete(kept, key)
	}
	return kept
}
