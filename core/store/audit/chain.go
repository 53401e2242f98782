package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// Row is an entry as the store holds it.
type Row struct {
	Seq int64
	// At is in Unix milliseconds.
	At int64
	// Body is the Event as JSON: the bytes that Hash covers.
	Body []byte
	Hash string
}

// Event decodes the row.
func (r Row) Event() (event Event, err error) {
	if err := json.Unmarshal(r.Body, &event); err != nil {
		return event, r.unreadable()
	}
	return event, nil
}

func (r Row) unreadable() error {
	return fmt.Errorf("%w: entry %d cannot be read", ErrBroken, r.Seq)
}

// Mark is a point of the chain. The zero Mark comes before the first entry.
type Mark struct {
	Seq  int64  `json:"seq"`
	Hash string `json:"hash"`
}

// ErrBroken wraps every sign that the log is not as it was written.
var ErrBroken = errors.New("the log has been altered")

// Summary describes a chain that holds.
type Summary struct {
	Entries int64 `json:"entries"`
	// Pruned counts the older entries that retention removed.
	Pruned int64 `json:"pruned"`
	// Head is the last entry's hash.
	Head string `json:"head"`
}

// Verifier checks rows, given in order, in constant memory.
type Verifier struct {
	// Known, if set, is an earlier head that the chain must pass through.
	Known string

	// first waits for the end, when the last prune has said what came before it.
	first      Row
	base, last Mark
	passed     bool
	prefix     []byte
}

// Add checks the next row. It keeps no reference to its Body.
func (v *Verifier) Add(row Row) error {
	switch {
	case v.first.Body == nil:
		v.first = row
		v.first.Body = append([]byte{}, row.Body...)
	case row.Seq != v.last.Seq+1:
		return missing(v.last.Seq+1, row.Seq-1)
	case Link(v.last.Hash, string(row.Body)) != row.Hash:
		return mismatch(row.Seq)
	}
	// A body starts with its columns, and comparing bytes is far quicker than decoding.
	v.prefix = strconv.AppendInt(append(v.prefix[:0], `{"seq":`...), row.Seq, 10)
	v.prefix = time.UnixMilli(row.At).UTC().AppendFormat(append(v.prefix, `,"at":"`...), time.RFC3339Nano)
	v.prefix = append(v.prefix, `","type":"`...)
	rest, ok := bytes.CutPrefix(row.Body, v.prefix)
	if !ok {
		return fmt.Errorf("%w: the number or time of entry %d differs from its content", ErrBroken, row.Seq)
	}
	if bytes.HasPrefix(rest, []byte(Pruned+`"`)) {
		if event, err := row.Event(); err != nil || json.Unmarshal(event.After, &v.base) != nil {
			return row.unreadable()
		}
	}
	v.last = Mark{row.Seq, row.Hash}
	v.passed = v.passed || row.Hash == v.Known
	return nil
}

// End checks both ends of the chain, given where the store says that it ends.
func (v *Verifier) End(head Mark) (Summary, error) {
	var err error
	switch {
	case v.last.Seq < head.Seq:
		err = missing(v.last.Seq+1, head.Seq)
	case v.first.Body == nil:
		err = errors.New("the log is empty, so there is nothing to verify; check --state-dir and store.url")
	case v.last != head:
		err = fmt.Errorf("%w: it does not end where the store says, at entry %d", ErrBroken, head.Seq)
	case v.first.Seq > v.base.Seq+1:
		err = missing(v.base.Seq+1, v.first.Seq-1)
	case Link(v.base.Hash, string(v.first.Body)) != v.first.Hash:
		err = mismatch(v.first.Seq)
	case v.Known != "" && !v.passed && v.Known != v.base.Hash:
		err = errors.New("no entry has the given head: since it was noted, the log has been rewritten, restored from an older backup, or pruned past it")
	}
	return Summary{Entries: v.last.Seq - v.base.Seq, Pruned: v.base.Seq, Head: v.last.Hash}, err
}

func missing(from, through int64) error {
	if from == through {
		return fmt.Errorf("%w: entry %d is missing", ErrBroken, from)
	}
	return fmt.Errorf("%w: entries %d to %d are missing", ErrBroken, from, through)
}

func mismatch(seq int64) error {
	return fmt.Errorf("%w: entry %d does not match its hash", ErrBroken, seq)
}
