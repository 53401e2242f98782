package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"approvalbot/core/config/json5"
	"approvalbot/core/mask"
)

// Error is a fault in a config file. Line is zero, and Key empty, where there is none to name.
type Error struct {
	File string
	Line int
	Key  string
	Err  error
}

func (e *Error) Error() string {
	where := e.File
	if e.Line > 0 {
		where += ":" + strconv.Itoa(e.Line)
	}
	parts := slices.DeleteFunc([]string{where, e.Key, e.Err.Error()}, func(s string) bool { return s == "" })
	return mask.Line(strings.Join(parts, ": "))
}

func (e *Error) Unwrap() error { return e.Err }

// source is a parsed file.
type source struct {
	name string
	text string
	root *json5.Value
}

func parseSource(name string, data []byte) (*source, error) {
	text, err := toText(data)
	if err != nil {
		return nil, &Error{File: name, Err: err}
	}
	src := &source{name: name, text: text}
	src.root, err = json5.Parse(text)
	if syntax, ok := errors.AsType[*json5.SyntaxError](err); ok {
		return nil, &Error{File: name, Line: src.line(syntax.Offset), Err: errors.New(syntax.Problem)}
	}
	if err != nil {
		return nil, &Error{File: name, Err: err}
	}
	return src, nil
}

func (s *source) line(offset int) int {
	before := s.text[:offset]
	return 1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
}

// Tree returns a JSON5 file as it was written, unchecked. The name is for errors.
func Tree(name string, data []byte) (*json5.Value, error) {
	src, err := parseSource(name, data)
	if err != nil {
		return nil, err
	}
	return src.root, nil
}

// ToJSON is Tree as plain JSON. It refuses a repeated key, of which a JSON decoder would silently drop one.
func ToJSON(name string, data []byte) ([]byte, error) {
	src, err := parseSource(name, data)
	if err != nil {
		return nil, err
	}
	root := node{loader: &loader{src: src}, value: src.root}
	if err := root.walk(refuseRepeats); err != nil {
		return nil, err
	}
	return src.root.JSON(), nil
}

// node is a place in the file. It implements chat.Config.
type node struct {
	*loader
	// value is nil where the file has nothing. Then offset is that of the nearest parent.
	value  *json5.Value
	key    string
	offset int
}

func (n node) member(m *json5.Member) node {
	return node{n.loader, m.Value, strings.TrimPrefix(n.key+"."+m.Key, "."), m.Start}
}

func (n node) child(key string) node {
	return n.member(cmp.Or(n.value.Member(key), &json5.Member{Key: key, Start: n.offset}))
}

func (n node) item(i int) node {
	item := node{n.loader, nil, fmt.Sprintf("%s[%d]", n.key, i), n.offset}
	if n.value != nil && i >= 0 && i < len(n.value.Items) {
		item.value, item.offset = n.value.Items[i], n.value.Items[i].Start
	}
	return item
}

// at follows a dotted key such as "rules[0].name".
func (n node) at(key string) node {
	for step := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '.' || r == '[' }) {
		step, indexed := strings.CutSuffix(step, "]")
		if i, err := strconv.Atoi(step); err == nil && indexed {
			n = n.item(i)
		} else {
			n = n.child(step)
		}
	}
	return n
}

func (n node) absent() bool { return n.value == nil || n.value.Kind == json5.Null }

// Errorf implements chat.Config.
func (n node) Errorf(key, format string, args ...any) error { return n.at(key).errorf(format, args...) }

func (n node) errorf(format string, args ...any) error {
	problem := mask.New(n.resolved...).Secrets(fmt.Sprintf(format, args...))
	return &Error{File: n.src.name, Line: n.src.line(n.offset), Key: n.key, Err: errors.New(problem)}
}

func (n node) warnf(format string, args ...any) {
	n.cfg.Warnings = append(n.cfg.Warnings, n.errorf(format, args...).Error())
}

// unknown refuses a name, and offers the nearest of those that are known.
func unknown[T ~string](n node, what string, name T, known []T) error {
	if len(known) == 0 {
		return n.errorf("unknown %s; none is defined", what)
	}
	const longest = 64 // bounds the quadratic comparison
	typed := strings.ToLower(string(name[:min(len(name), longest)]))
	distance := func(candidate T) int { return levenshtein.ComputeDistance(typed, strings.ToLower(string(candidate))) }
	nearest := slices.MinFunc(known, func(a, b T) int { return cmp.Or(distance(a)-distance(b), cmp.Compare(a, b)) })
	return n.errorf("unknown %s; did you mean %q?", what, nearest)
}
