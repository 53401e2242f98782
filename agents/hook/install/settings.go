package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"approvalbot/agents/hook"
	"approvalbot/core/config/json5"
)

// settings is a JSON file with a list of hooks for each event, under the key "hooks".
type settings struct{ agent hook.Name }

func (s settings) parse(text string) (*document, error) {
	return parseDocument(text, s.agent == hook.Gemini)
}

// place is where one of our handlers stands.
type place struct {
	event   hook.Event
	command []string
	// chain leads from the root to the handler, or to its group if it has that to itself.
	chain []*json5.Value
	// shared is set if the user put other handlers in the same group.
	shared bool
}

func (s settings) places(d *document) []place {
	hooks := d.root.Get("hooks")
	if hooks == nil {
		return nil
	}
	var found []place
	for _, event := range hooks.Members {
		for _, item := range event.Value.Items {
			handlers, group := []*json5.Value{item}, item.Get("hooks")
			if group != nil {
				handlers = group.Items
			}
			for _, h := range handlers {
				p := place{event: hook.Event(event.Key), chain: []*json5.Value{d.root, hooks, event.Value, item}, shared: len(handlers) > 1}
				if p.shared {
					p.chain = append(p.chain, group, h)
				}
				if text := h.Get("command"); text != nil {
					p.command = parseShellText(s.agent, text.Text)
				}
				if p.command != nil {
					found = append(found, p)
				}
			}
		}
	}
	return found
}

func (s settings) command(content []byte) ([]string, error) {
	d, err := s.parse(string(content))
	if err != nil {
		return nil, err
	}
	if places := s.places(d); len(places) > 0 {
		return places[0].command, nil
	}
	return nil, nil
}

func (s settings) gates(content []byte, command []string) bool {
	d, err := s.parse(string(content))
	if err != nil {
		return false
	}
	places := s.places(d)
	for _, wanted := range gatingEntries(s.agent, command) {
		holds := func(p place) bool {
			return p.event == wanted.event && sameJSON(p.chain[len(p.chain)-1].JSON(), wanted.json)
		}
		if !slices.ContainsFunc(places, holds) {
			return false
		}
	}
	return true
}

func (s settings) with(content []byte, command []string) ([]byte, error) {
	wanted := entries(s.agent, command)
	// Each step is parsed afresh, which also proves that the result is sound before it is written.
	for text := string(content); ; {
		d, err := s.parse(text)
		if err != nil {
			return nil, err
		}
		next, err := s.step(d, wanted)
		switch {
		case err != nil:
			return nil, err
		case next != "":
			text = next
		case text == string(content):
			return content, nil
		default:
			return []byte(text), nil
		}
	}
}

// step returns the text one edit closer to holding the wanted entries, or "" if it holds just those.
func (s settings) step(d *document, wanted []entry) (string, error) {
	missing := slices.Clone(wanted)
	for _, p := range s.places(d) {
		i := slices.IndexFunc(missing, func(e entry) bool { return e.event == p.event })
		if i < 0 || p.shared {
			return s.without(d, p)
		}
		// It is replaced where it stands, because Codex trusts the user's other hooks by their position.
		if item := p.chain[len(p.chain)-1]; !sameJSON(item.JSON(), missing[i].json) {
			return d.replaced(item, missing[i].json), nil
		}
		missing = slices.Delete(missing, i, i+1)
	}
	if len(missing) == 0 {
		return "", nil
	}
	event, hooks := string(missing[0].event), d.root.Get("hooks")
	switch list := hooks.Get(event); {
	case s.agent == hook.Cursor && d.root.Get("version") == nil:
		return d.added(d.root, "version", []byte("1")), nil
	case hooks == nil:
		return d.added(d.root, "hooks", []byte("{}")), nil
	case hooks.Kind == json5.Null:
		return d.replaced(hooks, []byte("{}")), nil
	case hooks.Kind != json5.Object:
		return "", fmt.Errorf(`"hooks" is %s where the agent expects an object`, hooks.Kind)
	case list == nil:
		return d.added(hooks, event, []byte("[]")), nil
	case list.Kind == json5.Null:
		return d.replaced(list, []byte("[]")), nil
	case list.Kind != json5.Array:
		return "", fmt.Errorf(`"hooks.%s" is %s where the agent expects a list`, event, list.Kind)
	default:
		return d.added(list, "", missing[0].json), nil
	}
}

// without removes a handler, and then the event and the "hooks" key if that left them empty.
func (s settings) without(d *document, p place) (string, error) {
	text := d.removed(p.chain[len(p.chain)-2], p.chain[len(p.chain)-1])
	if predatesHook(d, p.event) {
		return text, nil
	}
	for _, keys := range [][]string{{"hooks", string(p.event)}, {"hooks"}} {
		d, err := s.parse(text)
		if err != nil {
			return "", err
		}
		// Cursor's file is not valid without "hooks".
		v := d.root.Get(keys...)
		if d.isEmpty(v) && (s.agent != hook.Cursor || len(keys) > 1) {
			text = d.removed(d.root.Get(keys[:len(keys)-1]...), v)
		}
	}
	return text, nil
}

// predatesHook reports whether an event's list was there before the hook, so that it stays even if empty.
// Installing appends the lists that gate, then the prompt's, then the rest, so another before the prompt's is the user's.
func predatesHook(d *document, event hook.Event) bool {
	if event == hook.PreToolUse || event == hook.PermissionRequest || event == hook.BeforeTool {
		return false
	}
	prompt := cmp.Or(d.root.Get("hooks", string(hook.UserPromptSubmit)), d.root.Get("hooks", string(hook.BeforeAgent)))
	return prompt != nil && d.root.Get("hooks", string(event)).Start < prompt.Start
}

// sameJSON ignores the order of keys, which agents change when they save their settings.
func sameJSON(a, b []byte) bool {
	var x, y any
	return bytes.Equal(a, b) || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
