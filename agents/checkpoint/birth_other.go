//go:build !linux

package checkpoint

import "time"

// birthTime is needed only on Linux, where the sandbox takes checkpoints.
func birthTime(string) (born time.Time, known bool) { return time.Time{}, false }
