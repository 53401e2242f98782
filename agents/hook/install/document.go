package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"approvalbot/core/config/json5"
)

// document is a JSON file that is edited as text, so that whatever is not touched keeps its every byte.
type document struct {
	text string
	// bare is text with its byte-order mark and comments blanked, so offsets are the same in both.
	bare     string
	root     *json5.Value
	comments bool
}

func parseDocument(text string, comments bool) (*document, error) {
	d := &document{text: text, comments: comments}
	bare := []byte(text)
	if bom := "\ufeff"; strings.HasPrefix(text, bom) {
		blank(bare[:len(bom)])
	}
	if comments {
		blankComments(bare)
	}
	d.bare = string(bare)
	if strings.TrimSpace(d.bare) == "" {
		if strings.Trim(text, "\ufeff") != "" && !strings.HasSuffix(text, "\n") {
			text += d.newline()
		}
		return parseDocument(text+"{}"+d.newline(), comments)
	}
	err := json.Unmarshal(bare, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(bare[:max(syntax.Offset-1, 0)], []byte("\n"))
		return nil, fmt.Errorf("line %d is not JSON that the agent can read (%w); correct it and try again", line, err)
	}
	d.root, err = json5.Parse(d.bare)
	if err != nil {
		return nil, err
	}
	if d.root.Kind != json5.Object {
		return nil, fmt.Errorf("it holds %s where the agent expects an object", d.root.Kind)
	}
	return d, nil
}

func blank(text []byte) {
	for i, c := range text {
		if c != '\n' && c != '\r' {
			text[i] = ' '
		}
	}
}

func blankComments(text []byte) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case quoted && rest[0] == '\\':
			i++
		case rest[0] == '"':
			quoted = !quoted
		case quoted:
		case bytes.HasPrefix(rest, []byte("//")):
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			blank(line)
		case bytes.HasPrefix(rest, []byte("/*")):
			inside, _, closed := bytes.Cut(rest[2:], []byte("*/"))
			if !closed {
				return
			}
			blank(rest[:len(inside)+len("/**/")])
		}
	}
}

func (d *document) newline() string {
	if strings.Contains(d.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// indentAt returns the blanks that start the line that holds offset.
func (d *document) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// step is one level of the file's own indentation.
func (d *document) step() string {
	if entries := spans(d.root); len(entries) > 0 && d.indentAt(entries[0].start) != "" {
		return d.indentAt(entries[0].start)
	}
	return "  "
}

func (d *document) layOut(value []byte, indent string) string {
	var out bytes.Buffer
	_ = json.Indent(&out, value, indent, d.step()) // value is our own
	return strings.ReplaceAll(out.String(), "\n", d.newline())
}

type span struct{ start, end int }

// spans locates the members of an object or the items of a list.
func spans(v *json5.Value) []span {
	var list []span
	for _, m := range v.Members {
		list = append(list, span{m.Start, m.Value.End})
	}
	for _, item := range v.Items {
		list = append(list, span{item.Start, item.End})
	}
	return list
}

const blanks = " \t\r\n"

// replaced returns the text with v replaced.
func (d *document) replaced(v *json5.Value, value []byte) string {
	return d.text[:v.Start] + d.layOut(value, d.indentAt(v.Start)) + d.text[v.End:]
}

// added returns the text with a last entry in parent. The key is empty for a list.
func (d *document) added(parent *json5.Value, key string, value []byte) string {
	outer, closer := d.indentAt(parent.Start), parent.End-1
	indent := outer + d.step()
	// The entry goes after any comment that follows the last one, and the comma before it.
	at := len(strings.TrimRight(d.text[:closer], blanks))
	head, tail := d.text[:at], d.text[at:]
	if entries := spans(parent); len(entries) > 0 {
		last := entries[len(entries)-1]
		head = head[:last.end] + "," + head[last.end:]
		if own := d.indentAt(last.start); len(own) > len(outer) {
			indent = own
		}
	} else if !strings.Contains(d.text[at:closer], "\n") {
		tail = d.newline() + outer + d.text[closer:]
	}
	if key != "" {
		key = json5.Quote(key) + ": "
	}
	return head + d.newline() + indent + key + d.layOut(value, indent) + tail
}

// removed returns the text without the entry of parent whose value is v. Comments around it stay.
func (d *document) removed(parent, v *json5.Value) string {
	entries := spans(parent)
	i := 0
	for entries[i].end != v.End {
		i++
	}
	head, tail := d.text[:entries[i].start], d.text[v.End:]
	switch {
	case i > 0:
		comma := strings.LastIndexByte(d.bare[:len(head)], ',')
		head = head[:comma] + head[comma+1:]
	case len(entries) > 1:
		comma := strings.IndexByte(d.bare[v.End:], ',')
		tail = tail[:comma] + tail[comma+1:]
	case strings.Trim(d.text[parent.Start+1:len(head)]+d.text[v.End:parent.End-1], blanks) == "":
		return d.text[:parent.Start+1] + d.text[parent.End-1:]
	}
	// The line break before the entry goes too, unless a comment needs it to end.
	trimmed := strings.TrimRight(head, blanks)
	lastLine := trimmed[strings.LastIndexByte(trimmed, '\n')+1:]
	if d.comments && strings.Contains(lastLine, "//") && !strings.HasPrefix(strings.TrimLeft(tail, " \t\r"), "\n") {
		return head + tail
	}
	return trimmed + tail
}

// isEmpty reports whether an object or list holds nothing, not even a comment.
func (d *document) isEmpty(v *json5.Value) bool {
	return v != nil && v.Kind >= json5.Array && strings.Trim(d.text[v.Start+1:v.End-1], blanks) == ""
}
