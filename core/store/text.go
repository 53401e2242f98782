package store

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// PostgreSQL's text holds neither NUL nor invalid UTF-8, so both stores write
// such a byte as escapeMark and two hex digits. JSON never needs it.
const escapeMark = "\x01"

func plain(s string) bool {
	return !strings.Contains(s, "\x00") && !strings.Contains(s, escapeMark) && utf8.ValidString(s)
}

// escapeArgs makes every string storable, in place.
func escapeArgs(args []any) []any {
	for i, arg := range args {
		if s, ok := arg.(string); ok && !plain(s) {
			args[i] = escape(s)
		}
	}
	return args
}

func escape(s string) string {
	var out strings.Builder
	for s != "" {
		_, size := utf8.DecodeRuneInString(s)
		if plain(s[:size]) {
			out.WriteString(s[:size])
		} else {
			out.WriteString(escapeMark + hex.EncodeToString([]byte{s[0]}))
		}
		s = s[size:]
	}
	return out.String()
}

// unescape restores a text column that is not JSON.
func unescape(s string) string {
	parts := strings.Split(s, escapeMark)
	for i, part := range parts[1:] {
		if b, err := hex.DecodeString(part[:min(2, len(part))]); err == nil {
			parts[i+1] = string(b) + part[2*len(b):]
		}
	}
	return strings.Join(parts, "")
}
