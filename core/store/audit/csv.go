package audit

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"io"
	"runtime"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
)

const header = "seq,at,type,approvalId,kind,agentId,command,cwd,rule,grants,status,decision,reason,channel,user,name,person,before,after,hash\n"

// batchBytes is how much of the log one goroutine formats.
const batchBytes = 256 << 10

// CSV exports a line for each row, in which no cell is a formula to a spreadsheet.
// Formatting costs more than reading the store, so batches are formatted side by side.
func CSV(w io.Writer) Exporter {
	t := &table{out: w}
	_, t.err = io.WriteString(w, header)
	return t
}

type table struct {
	out io.Writer
	// err is the first failure. Nothing is written after it.
	err error

	rows   []Row
	bodies []byte
	// started holds the batches that are not yet written, oldest first.
	started []chan formatted
}

// formatted is the lines of a batch, up to a row that cannot be read.
type formatted struct {
	text []byte
	err  error
}

func (t *table) Write(row Row) error {
	t.bodies = append(t.bodies, row.Body...)
	row.Body = t.bodies[len(t.bodies)-len(row.Body):]
	if t.rows = append(t.rows, row); len(t.bodies) >= batchBytes {
		t.advance(runtime.GOMAXPROCS(0))
	}
	return t.err
}

func (t *table) Flush() error {
	t.advance(0)
	return t.err
}

// advance starts on the rows in hand, and writes out all but the given number of batches.
func (t *table) advance(keep int) {
	rows, done := t.rows, make(chan formatted, 1)
	go func() { done <- format(rows) }()
	t.rows, t.bodies = make([]Row, 0, len(rows)), make([]byte, 0, cap(t.bodies))
	for t.started = append(t.started, done); len(t.started) > keep; t.started = t.started[1:] {
		if batch := <-t.started[0]; t.err == nil {
			_, err := t.out.Write(batch.text)
			t.err = cmp.Or(err, batch.err)
		}
	}
}

func format(rows []Row) formatted {
	text := bytes.NewBuffer(make([]byte, 0, batchBytes))
	out := csv.NewWriter(text)
	var err error
	for i := 0; i < len(rows) && err == nil; i++ {
		err = writeLine(out, rows[i])
	}
	out.Flush()
	return formatted{text.Bytes(), err}
}

func writeLine(out *csv.Writer, row Row) error {
	e, err := row.Event()
	if err != nil {
		return err
	}
	by := cmp.Or(e.By, &approval.Actor{})
	var user string
	if by.User != "" {
		// A spreadsheet would round a long id that is all digits.
		user = string(by.Channel) + ":" + string(by.User)
	}
	grants := make([]string, len(e.Grants))
	for i, id := range e.Grants {
		grants[i] = string(id)
	}
	cells := []string{
		strconv.FormatInt(e.Seq, 10), e.At.Format(time.RFC3339Nano), string(e.Type), string(e.Approval), string(e.Kind), string(e.Agent),
		e.Command, e.Cwd, e.Rule, strings.Join(grants, " "), string(e.Status), string(e.Decision), e.Reason,
		string(by.Channel), user, by.Name, string(by.Person), string(e.Before), string(e.After), row.Hash,
	}
	for i, cell := range cells {
		if cell != "" {
			cells[i] = inert(cell)
		}
	}
	return out.Write(cells)
}

// inert escapes control characters and puts an apostrophe before what could start a formula.
// That includes what follows a semicolon, where many locales' spreadsheets start a new cell.
func inert(cell string) string {
	cell = mask.Line(cell)
	if !strings.Contains(cell, ";") {
		return defuse(cell)
	}
	parts := strings.Split(cell, ";")
	for i, part := range parts {
		parts[i] = defuse(part)
	}
	return strings.Join(parts, ";")
}

func defuse(text string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, func(r rune) bool { return r == '"' || unicode.IsSpace(r) }))
	switch first {
	case '=', '+', '-', '@', '＝', '＋', '－', '＠':
		return "'" + text
	}
	return text
}
