package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"approvalbot/core/approval"
	"approvalbot/core/mask"
)

// Exporter writes rows in one format. Flush ends the export.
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
	open, ok := bytes.CutSuffix(row.Body, []byte("}"))
	if !ok {
		return row.unreadable()
	}
	line := append(append(j.out.AvailableBuffer(), open...), `,"hash":"`...)
	_, err := j.out.Write(append(append(line, row.Hash...), "\"}\n"...))
	return err
}

func (j jsonLines) Flush() error { return j.out.Flush() }

// CSV exports a line for each row, in which no cell is a formula to a spreadsheet.
func CSV(w io.Writer) Exporter {
	out := csv.NewWriter(bufio.NewWriterSize(w, exportBuffer))
	_ = out.Write(strings.Fields("seq at type approvalId kind agentId command cwd rule grants " +
		"status decision reason channel user name person before after hash")) // Flush reports it
	return table{out}
}

type table struct{ out *csv.Writer }

func (t table) Write(row Row) error {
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
		cells[i] = inert(cell)
	}
	return t.out.Write(cells)
}

func (t table) Flush() error {
	t.out.Flush()
	return t.out.Error()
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
	if strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + text
	}
	return text
}
