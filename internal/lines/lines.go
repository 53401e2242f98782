// Package lines reads line-based input in bounded memory, and carries on after a line that is too long.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// ErrTooLong reports a line that was skipped.
var ErrTooLong = errors.New("line too long")

// Reader yields each line as soon as it is complete.
type Reader struct {
	in    *bufio.Reader
	limit int
}

// NewReader returns a Reader of lines of at most limit bytes.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{bufio.NewReaderSize(r, 64<<10), limit}
}

// Next returns a line without its LF or CRLF, or io.EOF after the last one.
// With ErrTooLong it returns only the line's start.
func (r *Reader) Next() ([]byte, error) {
	var line []byte
	for {
		part, err := r.in.ReadSlice('\n')
		if len(line) <= r.limit+len("\r\n") {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil && (!errors.Is(err, io.EOF) || len(line) == 0) {
			return nil, err
		}
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if len(line) > r.limit {
			return line[:r.limit], ErrTooLong
		}
		return line, nil
	}
}
