package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"approvalbot/core/approval/wording"
	"approvalbot/core/mask"
)

// output prints a command's data as JSON or for people.
type output struct {
	cmd  *cobra.Command
	json bool
}

// withOutput gives cmd the --json flag.
func withOutput(cmd *cobra.Command) *output {
	o := &output{cmd: cmd}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return o
}

// print writes value if --json was given, and otherwise calls text.
func (o *output) print(value any, text func(io.Writer)) error {
	if !o.json {
		text(o.cmd.OutOrStdout())
		return nil
	}
	encoder := jsonLines(o.cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// line is print for a text of one line.
func (o *output) line(value any, format string, args ...any) error {
	return o.print(value, func(w io.Writer) { fmt.Fprintf(w, format+"\n", args...) })
}

// jsonLines writes each value on a line of its own, unbuffered.
func jsonLines(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(mask.JSONWriter(w))
	encoder.SetEscapeHTML(false)
	return encoder
}

// maxCell keeps one long command from widening a whole table.
const maxCell = 100

// table is how items are listed for people.
type table[T any] struct {
	// header is tab-separated, and none is printed in its place if there are no rows.
	header, none string
	row          func(T) []string
	// lines are the rows so far.
	lines []string
}

func newTable[T any](none, header string, row func(T) []string) table[T] {
	return table[T]{header: header, none: none, row: row}
}

func (t *table[T]) add(cells []string) {
	for i, cell := range cells {
		cells[i] = wording.Brief(cell, maxCell)
	}
	t.lines = append(t.lines, strings.Join(cells, "\t"))
}

// print writes the rows so far, and one for each item.
func (t table[T]) print(w io.Writer, items []T) {
	for _, item := range items {
		t.add(t.row(item))
	}
	if len(t.lines) == 0 {
		fmt.Fprintln(w, t.none)
		return
	}
	var text bytes.Buffer
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(columns, "%s\n%s\n", t.header, strings.Join(t.lines, "\n"))
	columns.Flush()
	fmt.Fprint(w, &text)
}

// list prints up to limit records, or with zero all, as a table or a JSON array. JSON is written as it arrives.
func (t table[T]) list(out *output, records iter.Seq2[T, error], limit int) error {
	w := bufio.NewWriter(out.cmd.OutOrStdout())
	var item bytes.Buffer
	encoder := jsonLines(&item)
	encoder.SetIndent("  ", "  ")
	listed, separator := 0, "["
	for record, err := range records {
		if err != nil {
			return err
		}
		if out.json {
			item.Reset()
			if err := encoder.Encode(record); err != nil {
				return err
			}
			fmt.Fprintf(w, "%s\n  %s", separator, bytes.TrimSpace(item.Bytes()))
		} else {
			t.add(t.row(record))
		}
		listed++
		separator = ","
		if listed == limit {
			break
		}
	}
	switch {
	case !out.json:
		t.print(w, nil)
	case listed == 0:
		fmt.Fprintln(w, "[]")
	default:
		fmt.Fprintln(w, "\n]")
	}
	return w.Flush()
}
