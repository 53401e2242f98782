package mask

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"approvalbot/core/policy/arguments"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/preset"
	"approvalbot/core/policy/programs"
)

// Arguments returns a tool call's decoded arguments as they may be shown and stored. credential is the path
// of one that the call is known to touch, or "". The arguments may name one too.
func Arguments(values arguments.Values, credential string) arguments.Values {
	return (*Masker)(nil).Arguments(values, credential)
}

// Arguments is the function Arguments, and hides the known literals too.
func (m *Masker) Arguments(values arguments.Values, credential string) arguments.Values {
	named := credentialIn(values)
	return m.object(place{credential: cmp.Or(named, credential), named: named != ""}, values)
}

// credentialIn returns the first credential among the paths in some arguments, or "".
func credentialIn(values arguments.Values) (path string) {
	values.Walk(func(key, text string) {
		if path == "" && programs.PathName(key) && !strings.Contains(text, "\n") && preset.Credential(text) {
			path = text
		}
	})
	return path
}

// place says where a value stands in a call's arguments.
type place struct {
	// key is what the value is called, and parent is the key above that.
	parent, key string
	// credential is the one that the call touches. named means that the arguments give its own name, and not a link's.
	credential string
	named      bool
	// content means that the value is part of the credential's text.
	content bool
}

func (m *Masker) value(p place, value any) any {
	name := member(p.parent, p.key)
	switch value := value.(type) {
	case map[string]any:
		return m.object(p, value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = m.value(p, item)
		}
		if header, ok := headerName(p.key, value); ok {
			items[1] = m.value(place{key: header}, items[1])
		}
		hideInArgv("", items)
		return items
	case json.Number:
		if p.content || m.Env(name, value.String()) != value.String() {
			return Hidden
		}
	case string:
		switch {
		case isCommandName(p.key):
			return m.Secrets(value)
		case p.content:
			value = Values(p.credential, value)
		case p.credential != "": // any other argument may be content too, or something to run
			value = Values(scriptCredential, value)
		}
		return m.Text(Env(name, value))
	}
	return value
}

func (m *Masker) object(p place, object map[string]any) map[string]any {
	// In a list of files, a credential must not hide what the others are given.
	if path, ok := object["path"].(string); ok && p.named && p.key == "files" && !preset.Credential(path) {
		p.credential = ""
	}
	shown := make(map[string]any, len(object))
	for i, key := range slices.Sorted(maps.Keys(object)) {
		name := nameOf(key, object)
		inner := p
		inner.parent, inner.key = p.key, name[max(0, len(name)-maxLookahead):]
		inner.content = p.credential != "" && (isContent(key) || p.content && !programs.PathName(key))
		// Keys that are masked alike get a number, or one's value would take the place of another's.
		label := m.Secrets(key)
		for label != key && (hasKey(object, label) || hasKey(shown, label)) {
			label = fmt.Sprintf("%s (%d)", label, i+1)
		}
		shown[label] = m.value(inner, object[key])
	}
	if program, ok := shown["command"].(string); ok {
		args, _ := shown["args"].([]any)
		hideInArgv(program, args)
	}
	return shown
}

// headerName returns the name in a list such as ["X-Api-Key", "…"], if that is one of a call's headers.
func headerName(key string, list []any) (string, bool) {
	if len(list) != 2 || !programs.EndsIn(key, "headers") {
		return "", false
	}
	name, ok := list[0].(string)
	return name, ok && len(name) <= maxLookahead && !strings.Contains(name, ":")
}

func hasKey(object map[string]any, key string) bool {
	_, found := object[key]
	return found
}

// nameOf returns what an object's member is called: its key, NAME for the value in {"name": NAME, "value": …},
// or "password" for what a browser is to type into a field that is named like a secret.
func nameOf(key string, object map[string]any) string {
	isValue := strings.EqualFold(key, "value")
	for _, sibling := range [...]string{"selector", "element", "label"} {
		if field, ok := object[sibling].(string); ok && (isValue || key == "text") {
			words := strings.FieldsFunc(field, func(r rune) bool { return r == ' ' || r == '-' })
			if programs.SecretName(field) || slices.ContainsFunc(words, programs.SecretName) {
				return "password"
			}
		}
	}
	for _, sibling := range [...]string{"name", "Name", "key", "Key"} {
		if name, ok := object[sibling].(string); ok && isValue {
			return name
		}
	}
	return key
}

// isContent reports whether an argument is named like one that holds a file's text.
func isContent(key string) bool {
	return programs.EndsIn(key, "content", "contents", "text", "string", "_str", "edits", "data", "new_source", "body", "lines",
		"repl", "replace", "replacement", "patch", "diff", "instruction")
}

func isCommandName(key string) bool { return key == "command" || key == "cmd" }

// hideInArgv hides the strings of a list that are secret as words of a command line, as the one after --password is.
func hideInArgv(program string, items []any) {
	var line strings.Builder
	line.WriteString(program)
	words := make([]span, len(items))
	for i, item := range items {
		if text, ok := item.(string); ok {
			line.WriteString(" ")
			words[i].start = line.Len()
			line.WriteString(exchange.Quote(text, false))
			words[i].end = line.Len()
		}
	}
	text := line.String()
	secret := find(text, false).secretBytes()
	for i, word := range words {
		if part := secret[word.start:word.end]; slices.Contains(part, true) {
			items[i] = strings.Trim(without(text[word.start:word.end], part), "'")
		}
	}
}
