package openclaw

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"approvalbot/core/approval"
	"approvalbot/core/fault"
	"approvalbot/core/server/api"
	"approvalbot/core/wire"
	"approvalbot/internal/jsonhead"
)

// ignored is a parameter that OpenClaw's clients may send and that means nothing here.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

type request struct {
	Type        string          `json:"type"`
	ID          string          `json:"id"`
	Method      string          `json:"method"`
	Params      json.RawMessage `json:"params"`
	Traceparent ignored         `json:"traceparent"`
}

type response struct {
	Type    string   `json:"type"`
	ID      string   `json:"id"`
	OK      bool     `json:"ok"`
	Payload any      `json:"payload,omitempty"`
	Error   *failure `json:"error,omitempty"`
}

type event struct {
	Type    string `json:"type"`
	Event   string `json:"event"`
	Payload any    `json:"payload"`
	Seq     int64  `json:"seq,omitempty"`
}

type tick struct {
	Nonce string `json:"nonce,omitempty"`
	TS    int64  `json:"ts"`
}

// parseRequest always returns an id to answer to.
func parseRequest(data []byte) (r request, err error) {
	if len(data) > wire.MaxRequestBytes {
		err = errors.New("the request is larger than 1 MiB; put the long part in a file")
	} else {
		err = api.Unmarshal(data, &r)
	}
	if err == nil && (r.Type != "req" || r.ID == "" || r.Method == "") {
		err = errors.New(`it needs "type": "req", an id and a method`)
	}
	if err != nil {
		return request{ID: cmp.Or(jsonhead.String(data, "id"), "invalid")}, invalid("", "invalid request frame: %.200s", err.Error())
	}
	return r, nil
}

// decode reads the parameters, and refuses unknown ones.
func (r *request) decode(params any) error {
	if err := api.Unmarshal(r.Params, params); err != nil {
		return r.badParams("%.200s", err.Error())
	}
	return nil
}

func (r *request) badParams(format string, args ...any) error {
	return invalid("", "invalid %s params: %s", r.Method, fmt.Sprintf(format, args...))
}

// failure is an error as the protocol words it. Clients match on its message too.
type failure struct {
	Code         fault.Code `json:"code"`
	Message      string     `json:"message"`
	Details      details    `json:"details,omitzero"`
	Retryable    bool       `json:"retryable,omitempty"`
	RetryAfterMs int        `json:"retryAfterMs,omitempty"`
}

type details struct {
	Code             string              `json:"code,omitempty"`
	Reason           string              `json:"reason,omitempty"`
	ExpectedProtocol int                 `json:"expectedProtocol,omitempty"`
	MissingScope     scope               `json:"missingScope,omitempty"`
	RequiredScopes   []scope             `json:"requiredScopes,omitempty"`
	AllowedDecisions []approval.Decision `json:"allowedDecisions,omitempty"`
}

func (f *failure) Error() string { return f.Message }

func invalid(reason, format string, args ...any) *failure {
	return &failure{Code: fault.Invalid, Message: fmt.Sprintf(format, args...), Details: details{Reason: reason}}
}

// failureOf fits a refusal into the three codes that OpenClaw's clients know.
func (s *Server) failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	refusal := api.Refusal(s.router.Log, err)
	f := &failure{Code: fault.Invalid, Message: refusal.Message}
	switch refusal.Code {
	case fault.Unauthorized:
		f.Message, f.Details.Code = "unauthorized: "+f.Message, "AUTH_TOKEN_MISMATCH"
	case fault.RateLimited:
		f.Details.Code, f.Retryable, f.RetryAfterMs = "AUTH_RATE_LIMITED", true, 1000
	case fault.Forbidden:
		f.Code = fault.Forbidden
	case fault.Unavailable, fault.TooManyPending:
		f.Code, f.Retryable, f.RetryAfterMs = fault.Unavailable, true, 1000
	}
	return f
}
