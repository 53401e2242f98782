//go:build linux

package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// visits is the record of when sandboxes ran in one project, by which a file's time of change tells whether one
// could have written it. Each line is a start and an end in nanoseconds. A start is first written with no end.
type visits struct {
	path  string
	start int64
}

func beginVisit(stateDir, root string) (visits, error) {
	v := visits{filepath.Join(stateDir, "sandbox", fmt.Sprintf("%x", sha256.Sum256([]byte(root)))), time.Now().UnixNano()}
	if err := os.MkdirAll(filepath.Dir(v.path), 0o700); err != nil {
		return v, err
	}
	return v, v.append(math.MaxInt64)
}

func (v visits) end() {
	_ = v.append(time.Now().UnixNano()) // a visit with no end only makes more cards warn
}

func (v visits) append(end int64) error {
	file, err := os.OpenFile(v.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, v.start, end)
	return errors.Join(err, file.Close())
}

// load returns a test of whether a moment falls in a visit.
func (v visits) load() func(moment int64) bool {
	ends := map[int64]int64{v.start: math.MaxInt64}
	text, _ := os.ReadFile(v.path) // this visit is known without it
	for line := range strings.Lines(string(text)) {
		var start, end int64
		if _, err := fmt.Sscan(line, &start, &end); err == nil {
			ends[start] = end
		}
	}
	return func(moment int64) bool {
		for start, end := range ends {
			if start <= moment && moment <= end {
				return true
			}
		}
		return false
	}
}
