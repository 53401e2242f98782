//go:build linux

package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// visit is one sandbox's entry in the log of when sandboxes ran in a project, by which a file's time of change tells
// whether one could have written it. Each line is a start and an end in nanoseconds. A start is first written with no end.
type visit struct {
	Log   string
	Start int64
	// running has a shared lock on the log.
	running *os.File
}

const noEnd = math.MaxInt64

func beginVisit(stateDir, root string) (v visit, err error) {
	v.Log = filepath.Join(stateDir, "sandbox", fmt.Sprintf("%x", sha256.Sum256([]byte(root))))
	if err := os.MkdirAll(filepath.Dir(v.Log), 0o700); err != nil {
		return v, err
	}
	v.running, err = os.OpenFile(v.Log, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return v, err
	}
	alone := unix.Flock(int(v.running.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
	v.Start = time.Now().UnixNano()
	// With no sandbox running, a visit that has no end was cut short, as by a power failure.
	for start, end := range v.all() {
		if alone && end == noEnd {
			_ = v.append(start, v.Start) // the append below fails too
		}
	}
	return v, cmp.Or(unix.Flock(int(v.running.Fd()), unix.LOCK_SH), v.append(v.Start, noEnd))
}

func (v visit) end() {
	_ = v.append(v.Start, time.Now().UnixNano()) // a visit with no end only makes more cards warn
	v.running.Close()
}

func (v visit) append(start, end int64) error {
	file, err := os.OpenFile(v.Log, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, start, end)
	return cmp.Or(err, file.Close())
}

// visits has the end of each visit, by its start.
type visits map[int64]int64

// all returns the visits in the log.
func (v visit) all() visits {
	ends := visits{}
	text, _ := os.ReadFile(v.Log) // the user may have deleted it
	for line := range strings.Lines(string(text)) {
		var start, end int64
		if _, err := fmt.Sscan(line, &start, &end); err == nil {
			ends[start] = end
		}
	}
	return ends
}

// cover reports whether a moment falls in one of the visits.
func (all visits) cover(moment int64) bool {
	for start, end := range all {
		if start <= moment && moment <= end {
			return true
		}
	}
	return false
}
