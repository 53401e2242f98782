package audit_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"approvalbot/core/approval"
	"approvalbot/core/store/audit"
)

func export(t *testing.T, format func(io.Writer) audit.Exporter, event audit.Event) []byte {
	t.Helper()
	var text bytes.Buffer
	out, body := format(&text), audit.Snapshot(event)
	if err := errors.Join(out.Write(audit.Row{Body: body, Hash: audit.Link("", string(body))}), out.Flush()); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func TestAnExportedLineCanBeHashedAgain(t *testing.T) {
	line := export(t, audit.JSONLines, audit.Event{Seq: 1, Command: "echo \"<é>\"\n}"})
	var got struct{ Command, Hash string }
	if err := json.Unmarshal(line, &got); err != nil {
		t.Fatal(err)
	}
	body := bytes.Replace(line, []byte(`,"hash":"`+got.Hash+"\"}\n"), []byte("}"), 1)
	if got.Command != "echo \"<é>\"\n}" || audit.Link("", string(body)) != got.Hash {
		t.Errorf("got %s", line)
	}
}

func TestAnEntryStoredWithRawControlsIsEscapedAndCanStillBeHashed(t *testing.T) {
	const command = "a\u202eb\u009b"
	line := export(t, audit.JSONLines, audit.Event{Seq: 1, Command: command})
	var got struct {
		Command, Hash string
		Stored        []byte
	}
	err := json.Unmarshal(line, &got)
	if err != nil || bytes.ContainsAny(line, "\u202e\u009b") || got.Command != command || audit.Link("", string(got.Stored)) != got.Hash {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestCSVChangesOnlyWhatASpreadsheetWouldMisread(t *testing.T) {
	for command, want := range map[string]string{
		`ls -l "a, b"; X=1 make`: `ls -l "a, b"; X=1 make`,
		"=1+1":                   "'=1+1",
		" @SUM(A1)":              "' @SUM(A1)",
		"true;-2+3":              "true;'-2+3",
		"a\n=1\x1b[2J":           `a\n=1\x1B[2J`,
	} {
		rows, err := csv.NewReader(bytes.NewReader(export(t, audit.CSV, audit.Event{Command: command}))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		if got := rows[1][slices.Index(rows[0], "command")]; got != want {
			t.Errorf("%q became %q, want %q", command, got, want)
		}
	}
}

func TestCSVKeepsTheOrderAndStopsAtARowThatCannotBeRead(t *testing.T) {
	const total, broken = 500, 432
	var text bytes.Buffer
	out, padding := audit.CSV(&text), strings.Repeat("x", 500)
	var body []byte // reused, as the store does
	var err error
	for seq := int64(1); seq <= total && err == nil; seq++ {
		body = append(body[:0], audit.Snapshot(audit.Event{Seq: seq, Command: padding})...)
		if seq == broken {
			body = body[:len(body)/2]
		}
		err = out.Write(audit.Row{Seq: seq, Body: body})
	}
	err = errors.Join(err, out.Flush())
	if !errors.Is(err, audit.ErrBroken) || !strings.Contains(err.Error(), strconv.Itoa(broken)) {
		t.Errorf("got %v", err)
	}
	rows, err := csv.NewReader(&text).ReadAll()
	if err != nil || len(rows) != broken {
		t.Fatalf("%d lines, %v", len(rows), err)
	}
	for i, row := range rows[1:] {
		if row[0] != strconv.Itoa(i+1) {
			t.Fatalf("entry %s is in place %d", row[0], i+1)
		}
	}
}

func FuzzNoCellIsAFormula(f *testing.F) {
	for _, seed := range []string{"=1", "+1", "-1", "@a", "\t=1", "\r=1", `";"=1`, "＝1", "\u00a0=1", "a,=1"} {
		f.Add(seed)
	}
	formula := regexp.MustCompile(`(^|;)[\s"]*[-=+@＝]|[\r\n\t]`)
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := csv.NewReader(bytes.NewReader(export(t, audit.CSV, audit.Event{
			Command: text, Cwd: text, Rule: text, Reason: text, Agent: approval.AgentID(text),
			By: &approval.Actor{Channel: "chat", User: approval.UserID(text), Name: text}, After: audit.Snapshot(text),
		}))).ReadAll()
		if err != nil || len(rows) != 2 {
			t.Fatalf("%d rows, %v", len(rows), err)
		}
		if i := slices.IndexFunc(rows[1], formula.MatchString); i >= 0 {
			t.Errorf("%s is %q", rows[0][i], rows[1][i])
		}
	})
}
