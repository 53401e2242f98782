// Package callback serves the HTTP calls by which a platform reports events.
// A body is bounded, and the cause of a failure goes to the log, never to the caller.
package callback

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"time"

	"golang.org/x/time/rate"

	"approvalbot/adapters/internal/httpapi"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Window is how far an event's time may be from ours. Within it, core drops a
// replayed event by its id.
const Window = 5 * time.Minute

// Path checks the webhook path under a config key. An empty value means base,
// followed by the account's id unless that is the default one.
func Path(s chat.Setup, key, value, base string) (string, error) {
	if value == "" {
		value = base
		if s.Account.ID != approval.DefaultAccount {
			value += "/" + string(s.Account.ID)
		}
	}
	if value == "/" || path.Clean("/"+value) != value || (&url.URL{Path: value}).EscapedPath() != value {
		return "", s.Config.Errorf(key, "%q must be a plain path with no trailing slash, such as %q", value, base)
	}
	return value, nil
}

type refusal struct {
	status int
	error
}

// Refuse marks err as the caller's fault, to be answered with status.
func Refuse(status int, err error) error { return &refusal{status, err} }

// Decode reads an event, or refuses it.
func Decode(body []byte, into any) error {
	if err := json.Unmarshal(body, into); err != nil {
		return Refuse(http.StatusBadRequest, fmt.Errorf("malformed event: %w", err))
	}
	return nil
}

// Fresh refuses an event whose time is outside the Window.
func Fresh(at time.Time) error {
	if time.Since(at).Abs() > Window {
		return Refuse(http.StatusUnauthorized, fmt.Errorf(
			"the event is dated %s: it is a replay, or a clock is more than %s out", at.UTC().Format(time.RFC3339), Window))
	}
	return nil
}

// Rejecter returns a function that answers a call which failed. An error that is no
// refusal asks the platform to call again. The cause goes to the log, and not to a
// caller who may be anybody.
func Rejecter(log *slog.Logger) func(http.ResponseWriter, error) {
	sometimes := &rate.Sometimes{First: 20, Interval: 10 * time.Second} // strangers must not fill the log
	return func(w http.ResponseWriter, err error) {
		status := http.StatusServiceUnavailable
		if refused, ok := errors.AsType[*refusal](err); ok {
			status = refused.status
		}
		sometimes.Do(func() { log.Warn("callback not taken", "status", status, "error", fmt.Sprintf("%.300s", err)) })
		http.Error(w, http.StatusText(status)+"; the gateway's log says why", status)
	}
}

// Handler passes take the bounded body of each POST, and answers with what it
// returns, as JSON. An error goes to a Rejecter.
func Handler(log *slog.Logger, take func(r *http.Request, body []byte) (any, error)) http.Handler {
	reject := Rejecter(log)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := httpapi.ReadEvent(w, r)
		if !ok {
			return
		}
		answer, err := take(r, body)
		if err != nil {
			reject(w, err)
			return
		}
		if answer == nil {
			answer = struct{}{}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // the event is stored whether or not the caller hears it
	})
}
