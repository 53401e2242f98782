package audit

import (
	"bufio"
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

const header = "seq,at,type,approvalId,kind,agentId,command,cwd,rule,grants,status,decision,reason,channel,user,name,person,before,after,hash\n"

// CSV exports a line for each row, in which no cell is a formula to a spreadsheet.
func CSV(w io.Writer) Exporter {
	buffer := bufio.NewWriterSize(w, exportBuffer)
	_, _ = buffer.WriteString(header) // it fits in the buffer
	return table{csv.NewWriter(buffer)}
}

type table struct{ out *csv.Writer }

func (t table) Flush() error {
	t.out.Flush()
	return t.out.Error()
}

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
		if cell != "" {
			cells[i] = inert(cell)
		}
	}
	return t.out.Write(cells)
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
