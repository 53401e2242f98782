package job

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"approvalbot/core/approval"
)

// marker is a file that a background job keeps locked while it lives, and in
// which it leaves its result until the gateway has it. It lets a waiter on the
// same machine tell a slow job from a dead one. A job runs without one, as nil,
// where there is no cache folder to write to.
type marker struct {
	file *os.File
	path string
}

func markerPath(id approval.ID) (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "approvalbot", "runs", url.PathEscape(string(id))+".json"), err
}

func newMarker(id approval.ID) *marker {
	path, err := markerPath(id)
	if err != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return nil
	}
	// It gets its name only once it is locked, or a waiter could take the job for dead.
	file, err := os.CreateTemp(filepath.Dir(path), ".new")
	if err != nil {
		return nil
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX) != nil || os.Rename(file.Name(), path) != nil {
		file.Close()
		_ = os.Remove(file.Name())
		return nil
	}
	return &marker{file, path}
}

// abandoned returns the marker of a job that has died on this machine, or nil.
func abandoned(id approval.ID) *marker {
	path, err := markerPath(id)
	if err != nil {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
		file.Close()
		return nil
	}
	return &marker{file, path}
}

func (m *marker) save(result approval.Result) {
	if m != nil {
		_ = json.NewEncoder(m.file).Encode(result) // a waiter reads this only if the report to the gateway fails
	}
}

func (m *marker) saved() (result approval.Result, ok bool) {
	ok = json.NewDecoder(m.file).Decode(&result) == nil
	return result, ok
}

func (m *marker) remove() {
	if m != nil {
		_ = os.Remove(m.path) // one that stays is ignored once the record has a result
	}
}

func (m *marker) release() {
	if m != nil {
		m.file.Close()
	}
}
