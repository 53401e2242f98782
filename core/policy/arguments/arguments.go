// Package arguments reads the arguments of a tool call, and tests them against the JSON Schemas of a rule.
//
// JSON Schema alone passes what it does not apply to: "maximum" accepts any string, and a missing property passes
// everything. Here such a test has a third result, Unknown, so that a rule never allows, or fails to deny, by accident.
package arguments

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
)

// Values are a call's arguments by name. Numbers are json.Number, so that none is rounded.
type Values map[string]any

// Parse reads a JSON object. For no text or null it returns nil.
func Parse(text []byte) (Values, error) {
	if len(text) == 0 {
		return nil, nil
	}
	var values Values
	if err := decoder(text).Decode(&values); err != nil {
		return nil, errors.New("arguments must be a JSON object")
	}
	// Programs disagree on which of two equal keys counts, so a rule could test one value and the tool use the other.
	if countTokens(text) != countTokens([]byte(Text(values))) {
		return nil, errors.New("arguments have the same key twice; send each once")
	}
	return values, nil
}

func decoder(text []byte) *json.Decoder {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	return d
}

func countTokens(text []byte) int {
	d := decoder(text)
	for n := 0; ; n++ {
		if _, err := d.Token(); err != nil {
			return n
		}
	}
}

// Text writes a decoded value as JSON on one line, with its keys in order.
func Text(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // what was decoded can be encoded
	return strings.TrimSuffix(text.String(), "\n")
}

// Digest is equal for the same arguments, however they were spaced or ordered. It is "" for nil.
func (v Values) Digest() string {
	if v == nil {
		return ""
	}
	sum := sha256.Sum256([]byte(Text(v)))
	return hex.EncodeToString(sum[:])
}
