package shell

import (
	"errors"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"approvalbot/core/policy/exchange"
)

// maxFrames is more stack than the parser needs for MaxNesting levels of any construct.
const maxFrames = 4000

// shallowReader stops the parser, which has no limit of its own, once it has recursed too far.
// The parser asks for a kilobyte at a time, and the first two cannot take it far.
type shallowReader struct {
	text  *strings.Reader
	reads int
}

func (r *shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	r.reads++
	if r.reads > 2 && r.text.Len() > 0 && runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, exchange.ErrTooDeep
	}
	return r.text.Read(p)
}

// parse reads text as bash does. Where the parser alone would not, it is given a copy of the same
// length with the bytes that mislead it replaced.
func parse(text string) (*syntax.File, error) {
	// To bash a carriage return is an ordinary character.
	text = strings.ReplaceAll(text, "\r", "\x01")
	file, err := parseAsIs(text)
	if err != nil || !strings.Contains(text, "\\\n") || !strings.Contains(text, "#") {
		return file, err
	}
	// To bash a backslash does not continue a comment.
	patched, changed := endComments(text, file)
	if !changed {
		return file, nil
	}
	file, err = parseAsIs(patched)
	if err != nil {
		return nil, err
	}
	_, changed = endComments(patched, file)
	if changed {
		return nil, errors.New("a comment ends with a backslash")
	}
	return file, nil
}

func parseAsIs(text string) (*syntax.File, error) {
	return syntax.NewParser(syntax.KeepComments(true)).Parse(&shallowReader{text: strings.NewReader(text)}, "")
}

// endComments blanks the backslash at the end of each comment.
func endComments(text string, file *syntax.File) (string, bool) {
	patched := []byte(text)
	syntax.Walk(file, func(node syntax.Node) bool {
		if comment, ok := node.(*syntax.Comment); ok {
			start := min(int(comment.Hash.Offset()), len(text))
			if n := strings.IndexByte(text[start:], '\n'); n > 0 && text[start+n-1] == '\\' {
				patched[start+n-1] = ' '
			}
		}
		return true
	})
	return string(patched), string(patched) != text
}
