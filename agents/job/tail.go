package job

import (
	"strings"
	"sync"

	"approvalbot/core/mask"
)

const (
	// maxOutput is how much of a background run's output is kept, from the end.
	maxOutput = 64 << 10
	// longestSecret bounds what a cut can leave of a secret that masking then fails to recognise.
	longestSecret = 16 << 10
	window        = maxOutput + longestSecret
	cutNotice     = "[earlier output left out]\n"
)

// tail is a writer that keeps the end of its input. It is safe for concurrent use.
type tail struct {
	mu    sync.Mutex
	kept  []byte
	total int64
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total += int64(len(p))
	t.kept = append(t.kept, p[max(0, len(p)-window):]...)
	if len(t.kept) > 2*window {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-window:]...)
	}
	return len(p), nil
}

// text masks first and cuts afterwards, so that the result never starts inside a secret.
func (t *tail) text(masker *mask.Masker) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.ToValidUTF8(masker.Secrets(string(t.kept[max(0, len(t.kept)-window):])), "\uFFFD")
	if t.total <= window && len(text) <= maxOutput {
		return text
	}
	cut := len(text) - (maxOutput - len(cutNotice))
	if t.total > window {
		cut = max(cut, longestSecret)
	}
	// The gateway knows more secrets by value, and finds only whole ones.
	text = text[min(cut, len(text)):]
	for _, boundary := range []string{"\n", " \t\r\","} {
		if i := strings.IndexAny(text, boundary); i >= 0 && i < len(text)-1 {
			return cutNotice + text[i+1:]
		}
	}
	return cutNotice
}
