package mask

import (
	"iter"
	"regexp"
	"strings"
	"sync"

	"approvalbot/core/policy/programs"
)

// lineNumber matches what cat -n and grep -n put before a line.
var lineNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^( *\d+(\t|→)|(\S*?[:-])?\d+[:-])`) })

// valueBelow finds a YAML value that is not on its key's line, and reports whether the value is such a one.
// The key's colon ends at from.
func (f *finder) valueBelow(key, from int) bool {
	header, _, _ := strings.Cut(restOfLine(f.text, from), `\n`)
	header, _, _ = strings.Cut(header, " #")
	header = strings.TrimSpace(header)
	if tag, rest, found := strings.Cut(header, " "); found && (tag[0] == '!' || tag[0] == '&') { // a tag or an anchor
		header = rest
	}
	switch {
	case header == "":
		f.plainBelow(key, from)
	case (header[0] == '|' || header[0] == '>') && strings.Trim(header[1:], "+-123456789") == "":
		for start, end := range f.block(key, from) {
			f.spans = append(f.spans, span{start: start, end: end, input: true})
		}
	default:
		return false
	}
	return true
}

// plainBelow finds a value that stands alone on the next line. A mapping, a sentence or a statement there is none.
func (f *finder) plainBelow(key, from int) {
	text := f.text
	if before, _ := f.beforeKey(key, from); strings.ContainsAny(strings.TrimLeft(before, " +-"), " \t") {
		return // as in "if token:"
	}
	for start, end := range f.block(key, from) {
		line, _, _ := strings.Cut(text[start:end], " #")
		item := strings.TrimPrefix(line, "- ")
		start += len(line) - len(item)
		item = strings.TrimRight(item, " \r")
		switch {
		case at(item, 0) == '#':
			continue
		case strings.HasPrefix(item, "value:"):
			f.siblingValue(start)
		case isQuote(at(item, 0)) && !strings.Contains(item, item[:1]+":"):
			f.afterScheme(start+1, item[0])
		case !strings.ContainsAny(item, " \t") && !programs.EndsIn(item, ":", ";", ",") && !isCode(text[key:from], item) && !isStatement(item):
			f.afterScheme(start, 0)
		}
		return
	}
}

// laterLines records the rest of a value that starts with first: the lines of a long string, or the items of a list.
func (f *finder) laterLines(key, from int, first span) {
	text, quote := f.text, enclosingQuote(f.text, first.start)
	open := quote != 0 && strings.IndexByte(restOfLine(text, first.end), quote) < 0
	for start, end := range f.block(key, from) {
		line, _, _ := strings.Cut(text[start:end], " #")
		line = strings.TrimRight(line, " \r")
		item := strings.TrimPrefix(line, "- ")
		switch {
		case start <= first.start || !open && at(line, 0) == '#':
			continue
		case open:
		case quote != 0 && item == line, strings.Contains(item+" ", ": "), strings.ContainsAny(item, "(){};`"): // a mapping, or code
			return
		}
		f.spans = append(f.spans, span{start: start + len(line) - len(item), end: start + len(line), input: true})
	}
}

// escapesNewlines reports whether the line at i ends in \n, as in JSON or in the format of printf.
func (f *finder) escapesNewlines(i int) bool { return strings.Contains(restOfLine(f.text, i), `\n`) }

// beforeKey returns what stands before a key on its line, less any line number.
func (f *finder) beforeKey(key, from int) (before string, numbered bool) {
	before = lineBefore(f.text, key)
	if f.escapesNewlines(from) {
		before = strings.ReplaceAll(before, `\n`, "\n")
		before = before[strings.LastIndexAny(before, "\n'\"")+1:]
	}
	number := lineNumber().FindString(before)
	return before[len(number):], number != ""
}

// block yields the start and end of every line that is indented below a key, less its indentation.
func (f *finder) block(key, from int) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		text, newline := f.text, "\n"
		if from < f.blockEnd {
			return
		}
		if f.escapesNewlines(from) {
			newline = `\n`
		}
		lineEnd := func(text string, i int) int {
			for i < len(text) && text[i] != '\n' && (newline == "\n" || !isQuote(text[i]) && !strings.HasPrefix(text[i:], newline)) {
				i++
			}
			return i
		}
		before, numbered := f.beforeKey(key, from)
		for end := lineEnd(ahead(text, from), from); strings.HasPrefix(text[end:], newline); {
			line := end + len(newline)
			end = lineEnd(text, line)
			if numbered {
				line += len(lineNumber().FindString(text[line:end]))
			}
			start := line
			if at(text, start) == '+' || at(text, start) == '-' {
				start++
			}
			start = skip(text, start, func(c byte) bool { return c == ' ' || c == '\r' })
			if start == end {
				continue
			}
			if start-line <= len(before) {
				return
			}
			f.blockEnd = end
			if !yield(start, end) {
				return
			}
		}
	}
}

// everyValue records all the values below a key. A line with no key of its own is part of a block scalar.
func (f *finder) everyValue(key, from int) {
	for start, end := range f.block(key, from) {
		line := f.text[start:end]
		if colon := strings.Index(line, ": "); colon >= 0 {
			f.value("", skip(f.text, start+colon+1, isBlank), 0)
		} else if !hasAnyPrefix(line, "#", "{{") && !programs.EndsIn(line, ":", ":\r") {
			f.spans = append(f.spans, span{start: start, end: end, input: true})
		}
	}
}
