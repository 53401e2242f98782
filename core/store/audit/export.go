package audit

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"io"

	"approvalbot/core/mask"
)

// Exporter writes rows in one format, and keeps no reference to their Body. Flush ends the export.
type Exporter interface {
	Write(Row) error
	Flush() error
}

const exportBuffer = 64 << 10

// JSONLines exports each row's stored bytes with its hash as one more member,
// so that the chain can be checked from the export alone.
func JSONLines(w io.Writer) Exporter { return jsonLines{bufio.NewWriterSize(w, exportBuffer)} }

type jsonLines struct{ out *bufio.Writer }

func (j jsonLines) Write(row Row) error {
	shown := mask.JSON(row.Body)
	members, ok := bytes.CutSuffix(shown, []byte("}"))
	if !ok {
		return row.unreadable()
	}
	line := append(j.out.AvailableBuffer(), members...)
	if len(shown) != len(row.Body) {
		// Format 3 stored such characters raw, and the hash covers them so.
		line = append(line, `,"stored":"`...)
		line = append(base64.StdEncoding.AppendEncode(line, row.Body), '"')
	}
	line = append(line, `,"hash":"`...)
	_, err := j.out.Write(append(append(line, row.Hash...), "\"}\n"...))
	return err
}

func (j jsonLines) Flush() error { return j.out.Flush() }
