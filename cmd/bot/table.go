package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"approvalbot/core/approval/wording"
)

// maxCell keeps one long command from widening a whole table.
const maxCell = 100

// table prints a row for each item under a tab-separated header, or says none.
func table[T any](w io.Writer, none, header string, items []T, row func(T) []string) {
	rows := newGrid(none, header)
	for _, item := range items {
		rows.add(row(item))
	}
	rows.print(w)
}

// grid is a table that is filled row by row.
type grid struct {
	text    bytes.Buffer
	columns *tabwriter.Writer
	// none is printed in place of a header with no rows.
	none   string
	filled bool
}

func newGrid(none, header string) *grid {
	g := &grid{none: none}
	g.columns = tabwriter.NewWriter(&g.text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(g.columns, header)
	return g
}

func (g *grid) add(cells []string) {
	for i, cell := range cells {
		cells[i] = wording.Brief(cell, maxCell)
	}
	fmt.Fprintln(g.columns, strings.Join(cells, "\t"))
	g.filled = true
}

func (g *grid) print(w io.Writer) {
	if !g.filled {
		fmt.Fprintln(w, g.none)
		return
	}
	g.columns.Flush()
	fmt.Fprint(w, &g.text)
}
