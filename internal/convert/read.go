package convert

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // for OpenClaw's state

	"approvalbot/core/config"
	"approvalbot/core/config/json5"
	"approvalbot/core/wire"
	"approvalbot/internal/allowlist"
)

// maxIncludes also ends a file that includes itself.
const maxIncludes = 100

// read parses a config as OpenClaw does: with its $include files, and the last of a repeated key.
func (c *converter) read(path string) (*json5.Value, error) {
	data, err := config.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	v, err := config.Tree(path, data)
	if err != nil {
		return nil, err
	}
	return c.include(v, filepath.Dir(path))
}

func (c *converter) include(v *json5.Value, dir string) (_ *json5.Value, err error) {
	for i, item := range v.Items {
		v.Items[i], err = c.include(item, dir)
		if err != nil {
			return nil, err
		}
	}
	written, at := v.Members, map[string]int{}
	v.Members = nil
	for _, m := range written {
		m.Value, err = c.include(m.Value, dir)
		if err != nil {
			return nil, err
		}
		if i, repeated := at[m.Key]; repeated {
			v.Members[i] = m
		} else {
			at[m.Key], v.Members = len(v.Members), append(v.Members, m)
		}
	}
	files := take(v, "$include")
	if files == nil {
		return v, nil
	}
	if files.Kind != json5.Array {
		files = list(files)
	}
	merged := object()
	for _, file := range files.Items {
		c.includes++
		if c.includes > maxIncludes {
			return nil, fmt.Errorf("$include leads to more than %d files; does one include itself?", maxIncludes)
		}
		included, err := c.read(absolute(dir, file.Text))
		if err != nil {
			return nil, err
		}
		merged = merge(merged, included)
	}
	if len(v.Members) > 0 {
		merged = merge(merged, v)
	}
	return merged, nil
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// merge joins objects by key and lists end to end. Otherwise over wins.
func merge(base, over *json5.Value) *json5.Value {
	if base == nil || base.Kind != over.Kind || (over.Kind != json5.Object && over.Kind != json5.Array) {
		return over
	}
	base.Items = append(base.Items, over.Items...)
	for _, m := range over.Members {
		set(base, m.Key, merge(base.Get(m.Key), m.Value))
	}
	return base
}

func (c *converter) readDocument() (document wire.Document, err error) {
	var data []byte
	c.report.Approvals = c.Approvals
	if c.Approvals != "" {
		data, err = config.ReadFile(c.Approvals)
	} else {
		c.report.Approvals, data, err = findDocument(filepath.Dir(c.Source))
	}
	if err != nil {
		return document, fmt.Errorf("cannot read %s: %w; name an exec-approvals.json with --approvals", c.report.Approvals, err)
	}
	if c.report.Approvals == "" {
		c.differs("No approvals document was found, so no allowlist was imported; name one with --approvals.")
		return document, nil
	}
	document, leftOut, err := allowlist.Read(c.report.Approvals, data)
	for _, line := range leftOut {
		c.leave("approvals document", line)
	}
	return document, err
}

// findDocument looks in OpenClaw's database, and then for the file that its earlier releases kept.
func findDocument(dir string) (path string, data []byte, err error) {
	path = filepath.Join(dir, "state", "openclaw.sqlite")
	if _, err := os.Stat(path); err == nil {
		data, err = storedDocument(path)
		if !errors.Is(err, sql.ErrNoRows) {
			return path, data, err
		}
	}
	path = filepath.Join(dir, "exec-approvals.json")
	data, err = config.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	return path, data, err
}

func storedDocument(path string) (data []byte, err error) {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(5000)"}).String())
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = db.QueryRow("SELECT name FROM sqlite_schema WHERE name = 'exec_approvals_config'").Scan(new(string))
	if err == nil {
		err = db.QueryRow("SELECT raw_json FROM exec_approvals_config").Scan(&data)
	}
	return data, err
}
