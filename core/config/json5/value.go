// Package json5 parses JSON5 into a tree that remembers where each value was
// written, so that errors can name a line and edits can keep comments.
// A document's size and depth are bounded, and no number is rounded.
package json5

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
)

// Kind is the type of a Value.
type Kind int

// The types of JSON.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "true or false", "a number", "text", "a list", "an object"}[k]
}

// Value is one node of a document.
type Value struct {
	Kind Kind
	// Text is a string's content, or any other scalar as it was written.
	Text  string
	Items []*Value
	// Members are in the order written, repeats included.
	Members []Member
	// Start and End are byte offsets into the source.
	Start, End int
}

// Member is one key of an object. Start is the offset of the key.
type Member struct {
	Key   string
	Start int
	Value *Value
}

// Member returns the last member with the given key, or nil. v may be nil.
func (v *Value) Member(key string) *Member {
	if v == nil {
		return nil
	}
	for i := len(v.Members) - 1; i >= 0; i-- {
		if v.Members[i].Key == key {
			return &v.Members[i]
		}
	}
	return nil
}

// Get follows keys down from v. It returns nil if one is absent.
func (v *Value) Get(keys ...string) *Value {
	for _, key := range keys {
		m := v.Member(key)
		if m == nil {
			return nil
		}
		v = m.Value
	}
	return v
}

// JSON returns v as plain JSON, with no number rounded. What JSON cannot write
// as a number becomes a string: Infinity, NaN, and +15551234567, a phone number.
func (v *Value) JSON() []byte {
	var entries [][]byte
	switch v.Kind {
	case String:
		return []byte(Quote(v.Text))
	case Number:
		return []byte(jsonNumber(v.Text))
	case Array:
		for _, item := range v.Items {
			entries = append(entries, item.JSON())
		}
		return fmt.Appendf(nil, "[%s]", bytes.Join(entries, []byte(",")))
	case Object:
		for _, m := range v.Members {
			entries = append(entries, fmt.Appendf(nil, "%s:%s", Quote(m.Key), m.Value.JSON()))
		}
		return fmt.Appendf(nil, "{%s}", bytes.Join(entries, []byte(",")))
	}
	return []byte(v.Text)
}

func jsonNumber(text string) string {
	if text[0] == '+' || strings.ContainsAny(text, "IN") {
		return Quote(text)
	}
	if strings.ContainsAny(text, "xX") {
		n, _ := new(big.Int).SetString(text, 0) // the parser checked it
		return n.String()
	}
	whole, fraction, dotted := strings.Cut(text, ".")
	if !dotted {
		return text
	}
	if whole == "" || whole == "-" {
		whole += "0"
	}
	if fraction == "" || !isDigit(fraction[0]) {
		return whole + fraction
	}
	return whole + "." + fraction
}

// Quote returns text as a string literal.
func Quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}

// Key returns an object's key as it is written: in quotes only if it needs them.
func Key(key string) string {
	if IsBareKey(key) {
		return key
	}
	return Quote(key)
}

// SyntaxError is a fault at a byte offset. It quotes at most one character, since the text may be a secret.
type SyntaxError struct {
	Offset  int
	Problem string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("byte %d: %s", e.Offset, e.Problem) }
