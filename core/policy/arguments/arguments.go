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
	"maps"
	"slices"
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

// List writes one argument a line, as JSON, so that no value can pose as another argument.
func (v Values) List() string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(v)) {
		lines = append(lines, Text(name)+": "+Text(v[name]))
	}
	return strings.Join(lines, "\n")
}

// Walk visits every string with the key that it stands under, in the keys' order. It returns how deep the arguments are nested.
func (v Values) Walk(visit func(key, text string)) int { return walk("", map[string]any(v), visit) }

func walk(key string, value any, visit func(key, text string)) (depth int) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			depth = max(depth, walk(key, value[key], visit))
		}
		return depth + 1
	case []any:
		for _, item := range value {
			depth = max(depth, walk(key, item, visit))
		}
		return depth + 1
	case string:
		visit(key, value)
	}
	return 0
}

// Digest is equal for the same arguments, however they were spaced or ordered. It is "" for nil.
func (v Values) Digest() string {
	if v == nil {
		return ""
	}
	sum := sha256.Sum256([]byte(Text(v)))
	return hex.EncodeToString(sum[:])
}
