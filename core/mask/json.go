package mask

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"approvalbot/core/mask/visible"
)

// JSON is Visible for encoded JSON. It writes what a terminal would hide or obey as \u escapes,
// so the text decodes to the same value. It returns data itself if there is nothing to escape.
func JSON(data []byte) []byte {
	var out []byte
	copied := 0
	for i := 0; i < len(data); {
		// An encoder has already escaped the control characters below this one.
		if data[i] < unicode.MaxASCII {
			i++
			continue
		}
		r, size := utf8.DecodeRune(data[i:])
		if visible.Unseen(r) {
			out = append(out, data[copied:i]...)
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return data
	}
	return append(out, data[copied:]...)
}

// JSONWriter applies JSON to each write, which must hold whole characters as an encoder's writes do.
func JSONWriter(w io.Writer) io.Writer { return jsonWriter{w} }

type jsonWriter struct{ w io.Writer }

func (j jsonWriter) Write(data []byte) (int, error) {
	if _, err := j.w.Write(JSON(data)); err != nil {
		return 0, err
	}
	return len(data), nil
}
