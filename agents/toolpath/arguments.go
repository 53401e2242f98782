package toolpath

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
)

// indented is how many levels get lines of their own. Indenting them all could make the text sixty times the input.
const indented = 4

// Arguments is a tool call's input as a person and as policy need it.
type Arguments struct {
	// Text is indented JSON with needless escapes undone, so that they hide nothing.
	// Order, repeated keys and the digits of numbers are kept.
	Text bytes.Buffer
	// Paths are the strings that seem to name files.
	Paths []string

	in          *json.Decoder
	out         *json.Encoder
	home        string
	hideContent bool
}

// ReadArguments reads the input of any tool. With hideContent, what is named like a file's text is left out of Text.
func ReadArguments(data json.RawMessage, home string, hideContent bool) (*Arguments, error) {
	a := &Arguments{in: json.NewDecoder(bytes.NewReader(data)), home: home, hideContent: hideContent}
	a.in.UseNumber()
	a.out = json.NewEncoder(&a.Text)
	a.out.SetEscapeHTML(false)
	if err := a.value("", 0, false); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	a.Paths = Distinct(a.Paths)
	return a, nil
}

// value copies the next value, which stands under key. All that is inside content is content too, except a path.
func (a *Arguments) value(key string, depth int, content bool) error {
	token, err := a.in.Token()
	if err != nil {
		return err
	}
	content = a.hideContent && (mask.IsContent(key) || content && !namesPaths(key))
	open, nested := token.(json.Delim)
	if !nested {
		if text, ok := token.(string); ok {
			a.Paths = append(a.Paths, guess(key, text, a.home)...)
		}
		if content {
			token = mask.Hidden
		}
		return a.scalar(token)
	}
	if depth == exchange.MaxNesting {
		return fmt.Errorf("the arguments are nested more than %d levels deep", exchange.MaxNesting)
	}
	a.Text.WriteString(open.String())
	inside, outside := " ", " "
	if depth < indented {
		outside = "\n" + strings.Repeat("  ", depth)
		inside = outside + "  "
	}
	separator := ""
	for ; a.in.More(); separator = "," {
		a.Text.WriteString(separator + inside)
		if open == '{' {
			name, err := a.in.Token()
			err = errors.Join(err, a.scalar(name))
			if err != nil {
				return err
			}
			key, _ = name.(string)
			a.Text.WriteString(": ")
		}
		if err := a.value(key, depth+1, content); err != nil {
			return err
		}
	}
	if separator != "" {
		a.Text.WriteString(outside)
	}
	closing, err := a.in.Token()
	fmt.Fprint(&a.Text, closing)
	return err
}

func (a *Arguments) scalar(token json.Token) error {
	if err := a.out.Encode(token); err != nil {
		return err
	}
	a.Text.Truncate(a.Text.Len() - len("\n"))
	return nil
}
