package arguments

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// Tests are the schemas that a call's arguments must all pass, by the argument's name.
type Tests map[string]Schema

// Schema is a JSON Schema for one argument.
type Schema struct {
	written  map[string]any
	resolved *jsonschema.Resolved
}

// Result is how arguments fare against Tests.
type Result uint8

// The results.
const (
	Unknown Result = iota
	Fail
	Pass
)

// Check tests a call's arguments. If none fails but one cannot be tested, the result is Unknown, and why says which.
func (t Tests) Check(values Values) (result Result, why string) {
	result = Pass
	for _, name := range slices.Sorted(maps.Keys(t)) {
		value, given := values[name]
		problem := "is missing"
		if given {
			problem = misfit(t[name].written, value)
		}
		switch {
		case problem != "":
			result, why = Unknown, "the argument "+name+" "+problem
		case t[name].resolved == nil || t[name].resolved.Validate(withFloats(value)) != nil:
			return Fail, ""
		}
	}
	return result, why
}

// appliesTo returns the kind of value that a keyword tests, or "" for any. Other keywords are refused, since the
// library ignores those that it does not know, and some that it does, such as format.
func appliesTo(keyword string) (kind string, supported bool) {
	switch keyword {
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		return "a number", true
	case "pattern", "minLength", "maxLength":
		return "a string", true
	case "items", "minItems", "maxItems":
		return "a list", true
	case "properties":
		return "an object", true
	case "type", "enum", "const", "not", "anyOf", "allOf":
		return "", true
	}
	return "", false
}

func kindOf(value any) string {
	switch value.(type) {
	case json.Number:
		return "a number"
	case string:
		return "a string"
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return "a constant"
}

// misfit says why a schema does not apply to a value, or returns "".
func misfit(schema map[string]any, value any) string {
	if number, ok := value.(json.Number); ok {
		if f, err := number.Float64(); err != nil || math.Abs(f) >= 1<<53 {
			return "is too large to compare exactly"
		}
	}
	for _, keyword := range slices.Sorted(maps.Keys(schema)) {
		if kind, _ := appliesTo(keyword); kind != "" && kind != kindOf(value) {
			return "is not " + kind
		}
		for name, inner := range subschemas(keyword, schema[keyword]) {
			parts := []any{value}
			switch keyword {
			case "items":
				parts = value.([]any)
			case "properties":
				member, given := value.(map[string]any)[name]
				if !given {
					return "has no " + name
				}
				parts = []any{member}
			}
			for _, part := range parts {
				if problem := misfit(inner, part); problem != "" {
					return problem
				}
			}
		}
	}
	return ""
}

// subschemas returns the schemas inside a keyword's value, by property or position. One that is no object is nil.
func subschemas(keyword string, value any) map[string]map[string]any {
	inner := map[string]map[string]any{}
	switch keyword {
	case "items", "not":
		inner[""], _ = value.(map[string]any)
	case "anyOf", "allOf":
		list, _ := value.([]any)
		for i, item := range list {
			inner[fmt.Sprint(i)], _ = item.(map[string]any)
		}
	case "properties":
		members, _ := value.(map[string]any)
		for name, member := range members {
			inner[name], _ = member.(map[string]any)
		}
	}
	return inner
}

// withFloats returns a value as the library wants it.
func withFloats(value any) (plain any) {
	_ = json.Unmarshal([]byte(Text(value)), &plain) // a number that does not fit becomes null, which equals no number
	return plain
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Schema) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &s.written) != nil {
		s.written = nil
	}
	if err := checkKeywords(s.written); err != nil {
		return err
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		return fmt.Errorf("this is not a JSON Schema: %w", err)
	}
	var err error
	s.resolved, err = schema.Resolve(nil)
	return err
}

// MarshalJSON implements json.Marshaler.
func (s Schema) MarshalJSON() ([]byte, error) { return json.Marshal(s.written) }

func checkKeywords(schema map[string]any) error {
	if schema == nil {
		return errors.New(`a test is a JSON Schema, such as {maximum: 50} or {const: "staging"}`)
	}
	for _, keyword := range slices.Sorted(maps.Keys(schema)) {
		if _, supported := appliesTo(keyword); !supported {
			return fmt.Errorf("%q is not a keyword that a rule can use; those are type, const, enum, minimum, maximum, exclusiveMinimum, "+
				"exclusiveMaximum, multipleOf, pattern, minLength, maxLength, items, minItems, maxItems, properties, not, anyOf and allOf", keyword)
		}
		name, _ := schema[keyword].(string)
		if keyword == "type" && !slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object", "null"}, name) {
			return errors.New("type must be one of string, number, integer, boolean, array, object and null")
		}
		if schema[keyword] == nil && keyword != "const" {
			return fmt.Errorf("%s is null, and would test nothing; give it a value", keyword)
		}
		for _, inner := range subschemas(keyword, schema[keyword]) {
			if err := checkKeywords(inner); err != nil {
				return err
			}
		}
	}
	return nil
}
