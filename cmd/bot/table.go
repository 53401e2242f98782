package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"approvalbot/core/card"
)

// maxCell keeps one long command from widening a whole table.
const maxCell = 100

// table prints a row for each item under a tab-separated header, or says none.
func table[T any](w io.Writer, none, header string, items []T, row func(T) []string) {
	if len(items) == 0 {
		fmt.Fprintln(w, none)
		return
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, header)
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			cells[i] = card.Brief(cell, maxCell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
	fmt.Fprint(w, text.String())
}
