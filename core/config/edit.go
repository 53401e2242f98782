package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"approvalbot/core/config/json5"
)

// Set returns a config file with the value at path replaced or added, along with
// any missing parents. A step into a list is an index, and the list's length
// appends. Comments and layout stay; the result is UTF-8.
func Set(data []byte, path []string, valueJSON5 string) ([]byte, error) {
	value, err := json5.Parse(valueJSON5)
	if err != nil {
		return nil, fmt.Errorf("the new value of %s: %w", strings.Join(path, "."), err)
	}
	valueJSON5 = valueJSON5[value.Start:value.End]
	if valueJSON5 == "" {
		return nil, errors.New("the new value is empty")
	}
	src, err := parseSource("", data)
	if err != nil {
		return nil, err
	}
	text := src.text
	if src.root.Start == src.root.End { // nothing but comments
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += src.newline()
		}
		return Set([]byte(text+"{"+src.newline()+"}"+src.newline()), path, valueJSON5)
	}
	v := src.root
	for depth, step := range path {
		var next *json5.Value
		index, notIndex := strconv.Atoi(step)
		switch {
		case v.Kind == json5.Null:
			return []byte(text[:v.Start] + nested(path[depth:], valueJSON5) + text[v.End:]), nil
		case v.Kind == json5.Object:
			next = v.Get(step)
			if next == nil {
				return src.add(v, json5.Key(step)+": "+nested(path[depth+1:], valueJSON5)), nil
			}
		case v.Kind == json5.Array && notIndex == nil && index == len(v.Items):
			return src.add(v, nested(path[depth+1:], valueJSON5)), nil
		case v.Kind == json5.Array && notIndex == nil && index >= 0 && index < len(v.Items):
			next = v.Items[index]
		default:
			return nil, &Error{Line: src.line(v.Start), Key: strings.Join(path[:depth], "."), Err: fmt.Errorf("cannot set %q in %s", step, v.Kind)}
		}
		v = next
	}
	return []byte(text[:v.Start] + valueJSON5 + text[v.End:]), nil
}

func nested(path []string, value string) string {
	for _, key := range slices.Backward(path) {
		value = "{ " + json5.Key(key) + ": " + value + " }"
	}
	return value
}

func (s *source) newline() string {
	if strings.Contains(s.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// lineStart returns the offset of the line that holds offset, and whether only blanks lie between.
func (s *source) lineStart(offset int) (start int, blank bool) {
	start = strings.LastIndexByte(s.text[:offset], '\n') + 1
	return start, strings.Trim(s.text[start:offset], " \t") == ""
}

// add puts an entry last in an object or list: on its own line if the closing bracket has one.
func (s *source) add(parent *json5.Value, entry string) []byte {
	text, closer := s.text, parent.End-1
	lastStart, lastEnd := -1, -1
	if n := len(parent.Members); n > 0 {
		lastStart, lastEnd = parent.Members[n-1].Start, parent.Members[n-1].Value.End
	} else if n := len(parent.Items); n > 0 {
		lastStart, lastEnd = parent.Items[n-1].Start, parent.Items[n-1].End
	}
	line, ownLine := s.lineStart(closer)
	switch {
	case !ownLine && lastEnd >= 0:
		return []byte(text[:lastEnd] + ", " + entry + text[lastEnd:])
	case !ownLine && parent.Kind == json5.Object:
		return []byte(strings.TrimRight(text[:closer], " ") + " " + entry + " " + text[closer:])
	case !ownLine:
		return []byte(text[:closer] + entry + text[closer:])
	}
	head, indent := text[:line], text[line:closer]+"  "
	if lastEnd >= 0 {
		if start, blank := s.lineStart(lastStart); blank {
			indent = text[start:lastStart]
		}
		// What follows the last entry is blanks and comments, and perhaps a comma.
		if _, err := json5.Parse(text[lastEnd:closer]); err == nil {
			head = text[:lastEnd] + "," + text[lastEnd:line]
		}
	}
	return []byte(head + indent + entry + "," + s.newline() + text[line:])
}
