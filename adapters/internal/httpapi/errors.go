package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"approvalbot/core/chat"
)

// StatusError is an answer that was not 2xx. Its text leaves the body out, since
// a proxy's error page may repeat the request.
type StatusError struct {
	Status int
	Body   []byte
}

func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status)))
}

// Failure classes err by the status that came with it: a 3xx or 4xx is permanent,
// apart from those that ask for another try. The header may be nil.
func Failure(err error, status int, header http.Header) error {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
	default:
		if status >= 300 && status < 500 {
			return chat.Permanent(err)
		}
	}
	return chat.RetryAfter(err, RetryAfter(header))
}

// RetryAfter reads that header, as seconds or as a date. It is zero when there is none.
func RetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return Seconds(time.Until(at).Seconds())
	}
	seconds, _ := strconv.ParseFloat(value, 64)
	return Seconds(seconds)
}

// Seconds is a wait that a platform named, kept between zero and a day.
func Seconds(seconds float64) time.Duration {
	if seconds > 0 {
		return time.Duration(min(seconds, 24*60*60) * float64(time.Second))
	}
	return 0
}

// Scrub takes the request's URL and the given secrets out of err. The result keeps
// its class and answers errors.Is, but cannot be unwrapped to the text that it hides.
func Scrub(err error, secrets ...chat.Secret) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for e, ok := errors.AsType[*url.Error](err); ok; e, ok = errors.AsType[*url.Error](e.Err) {
		text = strings.ReplaceAll(text, e.Error(), e.Err.Error())
	}
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, string(secret), secret.String())
			text = strings.ReplaceAll(text, url.QueryEscape(string(secret)), secret.String())
		}
	}
	permanent, wait := chat.Classify(err)
	return &chat.Error{Err: &scrubbed{text, err}, Permanent: permanent, RetryAfter: wait}
}

type scrubbed struct {
	text  string
	cause error
}

func (e *scrubbed) Error() string        { return e.text }
func (e *scrubbed) Is(target error) bool { return errors.Is(e.cause, target) }
