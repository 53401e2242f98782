// Package fault defines the refusals that every interface reports by a stable code.
// A refusal's message is fit to show to the caller. Any other error is internal, and goes to the log.
package fault

import (
	"errors"
	"fmt"
	"net/http"
)

// Code classes a refusal.
type Code string

// The codes.
const (
	Invalid        Code = "INVALID_REQUEST"
	NotOffered     Code = "DECISION_NOT_OFFERED"
	Unauthorized   Code = "UNAUTHORIZED"
	Forbidden      Code = "FORBIDDEN"
	NotFound       Code = "NOT_FOUND"
	Ambiguous      Code = "AMBIGUOUS_ID"
	Conflict       Code = "CONFLICT"
	Expired        Code = "EXPIRED"
	Frozen         Code = "FROZEN"
	TooLarge       Code = "TOO_LARGE"
	TooManyPending Code = "TOO_MANY_PENDING"
	RateLimited    Code = "RATE_LIMITED"
	Unavailable    Code = "UNAVAILABLE"
)

// Status returns the HTTP status that goes with a code.
func (c Code) Status() int {
	switch c {
	case Invalid, NotOffered, Ambiguous:
		return http.StatusBadRequest
	case Unauthorized:
		return http.StatusUnauthorized
	case Forbidden:
		return http.StatusForbidden
	case NotFound:
		return http.StatusNotFound
	case Conflict, Expired, Frozen:
		return http.StatusConflict
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case TooManyPending, RateLimited:
		return http.StatusTooManyRequests
	}
	return http.StatusServiceUnavailable
}

// Error is a refusal whose Message names the cause and the way out.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of a refusal, and nothing for any other error.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}
