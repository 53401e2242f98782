package chat

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// Backoff is the wait after the given number of earlier failures. It stays
// short for the first minutes, because somebody is waiting for the prompt.
func Backoff(failures int) time.Duration {
	const eager = 40
	wait := 250 * time.Millisecond << min(failures, 4)
	if failures > eager {
		wait = 30 * time.Second
	}
	return wait - rand.N(wait/4)
}

// Pause waits for d, or returns ctx's error.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Recover turns a panic into *err, when deferred. A panic in one platform's
// library then does not stop the other channels.
func Recover(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}
