// Package jsonhead reads the start of a JSON object whose rest may be broken or cut off.
// It never fails: a value that it cannot reach is empty.
package jsonhead

import (
	"bytes"
	"encoding/json"
)

// String returns the first top-level member of that name, or "" if it is not a string or is out of reach.
func String(data []byte, name string) (value string) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return ""
	}
	for {
		key, err := decoder.Token()
		if key == name {
			_ = decoder.Decode(&value) // anything but a string leaves it empty
			return value
		}
		if err != nil || decoder.Decode(new(json.RawMessage)) != nil {
			return ""
		}
	}
}
