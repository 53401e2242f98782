package chat

import (
	"errors"
	"time"
)

// Error says what to do after a platform call failed. Any other error is retried.
type Error struct {
	// Err names the cause and, where there is one, the fix.
	Err error
	// Permanent means that repeating the call cannot help.
	Permanent bool
	// RetryAfter is the wait that the platform asked for.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Permanent marks err as one that a retry cannot mend.
func Permanent(err error) error { return &Error{Err: err, Permanent: true} }

// RetryAfter marks err as a request to wait.
func RetryAfter(err error, wait time.Duration) error { return &Error{Err: err, RetryAfter: wait} }

// Classify reads the marks on err.
func Classify(err error) (permanent bool, wait time.Duration) {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Permanent, e.RetryAfter
	}
	return false, 0
}
