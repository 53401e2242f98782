package approval

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Word is an id that JSON may write as a string or as a number, never rounded.
type Word string

// UnmarshalJSON implements json.Unmarshaler.
func (w *Word) UnmarshalJSON(data []byte) error {
	if data[0] == '-' || (data[0] >= '0' && data[0] <= '9') {
		*w = Word(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(w))
}

// Duration is a length of time written as "90s", "30m", "1h30m" or "7d".
type Duration time.Duration

const day = 24 * time.Hour

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	s := strings.ToLower(strings.TrimSpace(string(text)))
	parsed, err := time.ParseDuration(s)
	if count, ok := strings.CutSuffix(s, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		parsed = time.Duration(uint16(days)) * day
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a length of time; write it like 90s, 30m, 8h or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// String returns the shortest form that UnmarshalText reads back.
func (d Duration) String() string {
	t := time.Duration(d)
	switch s := t.String(); {
	case t == 0:
		return s
	case t%day == 0:
		return fmt.Sprintf("%dd", t/day)
	case t%time.Hour == 0:
		return strings.TrimSuffix(s, "0m0s")
	case t%time.Minute == 0:
		return strings.TrimSuffix(s, "0s")
	default:
		return s
	}
}

// Set lets a Duration be a command-line flag.
func (d *Duration) Set(s string) error { return d.UnmarshalText([]byte(s)) }

// Type names the flag's type in help.
func (*Duration) Type() string { return "duration" }
