package mcpgate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"approvalbot/agents/toolpath"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/preset"
)

// indented is how many levels get lines of their own. Indenting them all could make the text sixty times the input.
const indented = 4

// arguments is a tool call's input as a person and as policy need it.
type arguments struct {
	// text is indented JSON with needless escapes undone, so that they hide nothing.
	// Order, repeated keys and the digits of numbers are kept.
	text bytes.Buffer
	// paths are the strings that seem to name files.
	paths []string

	in   *json.Decoder
	out  *json.Encoder
	home string
	// hideContent keeps the text of a credential off the card.
	hideContent bool
}

func readArguments(data json.RawMessage, home string) (*arguments, error) {
	a, err := copyArguments(data, home, false)
	if err == nil && slices.ContainsFunc(a.paths, preset.Credential) {
		return copyArguments(data, home, true)
	}
	return a, err
}

func copyArguments(data json.RawMessage, home string, hideContent bool) (*arguments, error) {
	a := &arguments{in: json.NewDecoder(bytes.NewReader(data)), home: home, hideContent: hideContent}
	a.in.UseNumber()
	a.out = json.NewEncoder(&a.text)
	a.out.SetEscapeHTML(false)
	if err := a.value("", 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return a, nil
}

// value copies the next value, which stands under key.
func (a *arguments) value(key string, depth int) error {
	token, err := a.in.Token()
	if err != nil {
		return err
	}
	open, nested := token.(json.Delim)
	if !nested {
		if text, ok := token.(string); ok {
			a.paths = append(a.paths, toolpath.Guess(key, text, a.home)...)
			if a.hideContent && mask.IsContent(key) {
				token = mask.Hidden
			}
		}
		return a.scalar(token)
	}
	if depth == exchange.MaxNesting {
		return fmt.Errorf("the arguments are nested more than %d levels deep", exchange.MaxNesting)
	}
	a.text.WriteString(open.String())
	inside, outside := " ", " "
	if depth < indented {
		outside = "\n" + strings.Repeat("  ", depth)
		inside = outside + "  "
	}
	separator := ""
	for ; a.in.More(); separator = "," {
		a.text.WriteString(separator + inside)
		if open == '{' {
			name, err := a.in.Token()
			err = errors.Join(err, a.scalar(name))
			if err != nil {
				return err
			}
			key, _ = name.(string)
			a.text.WriteString(": ")
		}
		if err := a.value(key, depth+1); err != nil {
			return err
		}
	}
	if separator != "" {
		a.text.WriteString(outside)
	}
	closing, err := a.in.Token()
	fmt.Fprint(&a.text, closing)
	return err
}

func (a *arguments) scalar(token json.Token) error {
	if err := a.out.Encode(token); err != nil {
		return err
	}
	a.text.Truncate(a.text.Len() - len("\n"))
	return nil
}
