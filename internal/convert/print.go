package convert

import (
	"cmp"
	"fmt"
	"strings"

	"approvalbot/core/config/json5"
	"approvalbot/core/mask"
)

// place is a value and the way to it.
type place struct {
	value     *json5.Value
	parent    *place
	key, path string
}

// printer puts each value on a line of its own, so that the line of a fault names it.
type printer struct {
	comments map[*json5.Value]string
	text     []byte
	lines    int
	places   map[int]*place
}

func (c *converter) print() *printer {
	p := &printer{comments: c.comments, places: map[int]*place{}}
	p.line("", "// Written by `bot import openclaw`. Keep it private: it may hold secrets.")
	p.value("", "", &place{value: c.root}, "")
	return p
}

func (p *printer) line(indent, content string) {
	p.text = fmt.Appendf(p.text, "%s%s\n", indent, content)
	p.lines++
}

func (p *printer) value(indent, label string, at *place, comma string) {
	v := at.value
	if comment := cmp.Or(p.comments[v], explain(at.path)); comment != "" {
		p.line(indent, "// "+mask.Line(comment))
	}
	if at.parent != nil {
		p.places[p.lines+1] = at
	}
	switch {
	case len(v.Members) > 0:
		p.line(indent, label+"{")
		for _, m := range v.Members {
			p.value(indent+"  ", json5.Key(m.Key)+": ", &place{m.Value, at, m.Key, strings.TrimPrefix(at.path+"."+m.Key, ".")}, ",")
		}
		p.line(indent, "}"+comma)
	case len(v.Items) > 0:
		p.line(indent, label+"[")
		for i, item := range v.Items {
			p.value(indent+"  ", "", &place{value: item, parent: at, path: fmt.Sprintf("%s[%d]", at.path, i)}, ",")
		}
		p.line(indent, "]"+comma)
	default:
		p.line(indent, label+string(v.JSON())+comma)
	}
}

func explain(path string) string {
	switch path {
	case "gateway.auth.token":
		return `An admin token. Any secret may be written "env:NAME" or "file:PATH".`
	case "commands":
		return "The owners, and who else may use commands in a chat."
	case "channels":
		return "The chat accounts, and who may answer on each."
	case "approvals":
		return "Further chats that prompts are forwarded to."
	case "tools":
		return "What runs without a person, for every agent. Try it with `bot check`."
	case "agents":
		return "An agent's key replaces the global one, so its allowlist repeats the global entries."
	case "skills":
		return "Where autoAllowSkills looks."
	}
	return ""
}
