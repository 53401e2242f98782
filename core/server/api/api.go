// Package api is the HTTP API: a translation between JSON and the router.
// The router decides what a caller may do. A body is read strictly, and an internal error is logged, never sent.
package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"approvalbot/core"
	"approvalbot/core/auth"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

// Authenticator says who sent a request with the given body.
type Authenticator func(w http.ResponseWriter, r *http.Request, body []byte) (auth.Caller, error)

// request is one authenticated HTTP request.
type request struct {
	*http.Request
	w      http.ResponseWriter
	router *core.Router
	caller auth.Caller
	body   []byte
}

// endpoint returns the answer's body, or nil if it has written the answer itself.
type endpoint struct {
	pattern string
	status  int
	serve   func(context.Context, request) (any, error)
}

func endpoints() []endpoint {
	return []endpoint{
		{"POST /v1/approvals", http.StatusCreated, create},
		{"GET /v1/approvals", http.StatusOK, list},
		{"POST /v1/approvals/deny", http.StatusOK, denyAll},
		{"GET /v1/approvals/{id}", http.StatusOK, get},
		{"POST /v1/approvals/{id}/decision", http.StatusOK, decide},
		{"POST /v1/approvals/{id}/cancel", http.StatusOK, cancel},
		{"POST /v1/approvals/{id}/redeem", http.StatusOK, redeem},
		{"POST /v1/approvals/{id}/result", http.StatusOK, result},
		{"GET /v1/unasked", http.StatusOK, listUnasked},
		{"POST /v1/exec", http.StatusOK, exec},
		{"POST /v1/tools", http.StatusOK, tool},
		{"POST /v1/sessions/events", http.StatusOK, tellSession},
		{"GET /v1/sessions", http.StatusOK, listSessions},
		{"GET /v1/sessions/{id}", http.StatusOK, getSession},
		{"PUT /v1/sessions/{id}/stop", http.StatusOK, stopSession},
		{"DELETE /v1/sessions/{id}/stop", http.StatusOK, stopSession},
		{"POST /v1/questions", http.StatusCreated, inquire},
		{"GET /v1/questions", http.StatusOK, listQuestions},
		{"GET /v1/questions/{id}", http.StatusOK, getQuestion},
		{"POST /v1/questions/{id}/reply", http.StatusOK, replyToQuestion},
		{"POST /v1/questions/{id}/cancel", http.StatusOK, cancelQuestion},
		{"POST /v1/questions/{id}/collect", http.StatusOK, collectReply},
		{"GET /v1/followups", http.StatusOK, followUps},
		{"GET /v1/events", http.StatusOK, events},
		{"GET /v1/status", http.StatusOK, status},
		{"GET /v1/grants", http.StatusOK, listGrants},
		{"POST /v1/grants", http.StatusCreated, addGrant},
		{"DELETE /v1/grants/{id}", http.StatusOK, revokeGrant},
		{"GET /v1/tokens", http.StatusOK, asAdmin(listTokens)},
		{"POST /v1/tokens", http.StatusCreated, asAdmin(createToken)},
		{"DELETE /v1/tokens/{id}", http.StatusOK, asAdmin(revokeToken)},
		{"GET /v1/people", http.StatusOK, asAdmin(listPeople)},
		{"DELETE /v1/people/{name}", http.StatusOK, asAdmin(removePerson)},
		{"POST /v1/invitations", http.StatusCreated, asAdmin(invite)},
		{"POST " + wire.JoinPath, http.StatusCreated, join},
		{"GET /v1/policy", http.StatusOK, getPolicy},
		{"PUT /v1/policy", http.StatusOK, setPolicy},
		{"PUT /v1/freeze", http.StatusOK, freeze},
		{"DELETE /v1/freeze", http.StatusOK, freeze},
	}
}

// largeBody is the size above which calls take turns, since a decoded body can take tens of times its length in memory.
const largeBody = 32 << 10

func (e endpoint) handle(c request, authenticate Authenticator, largeBodies *semaphore.Weighted) (_ any, err error) {
	c.body, err = readBody(c.w, c.Request)
	if err != nil {
		return nil, err
	}
	if e.pattern != "POST "+wire.JoinPath {
		c.caller, err = authenticate(c.w, c.Request, c.body)
		if err != nil {
			return nil, err
		}
	}
	// A GET decodes no body, and may wait for an hour.
	if size := int64(len(c.body)); size > largeBody && c.Method != http.MethodGet {
		if err := largeBodies.Acquire(c.Context(), size); err != nil {
			return nil, err
		}
		defer largeBodies.Release(size)
	}
	return e.run(c)
}

// run serves a call. One that waits ends as soon as its token is revoked, and then gets no answer.
func (e endpoint) run(c request) (any, error) {
	if !strings.Contains(c.URL.RawQuery, "wait=") {
		return e.serve(c.Context(), c)
	}
	ctx, stop := c.router.WhileValid(c.Context(), c.caller)
	defer stop()
	answer, err := e.serve(ctx, c)
	if cause := context.Cause(ctx); fault.CodeOf(cause) == fault.Unauthorized && (answer != nil || err != nil) {
		return nil, cause
	}
	return answer, err
}

// Handler serves everything under /v1/.
func Handler(router *core.Router, authenticate Authenticator) http.Handler {
	mux := http.NewServeMux()
	largeBodies := semaphore.NewWeighted(wire.MaxRequestBytes)
	for _, e := range endpoints() {
		mux.HandleFunc(e.pattern, func(w http.ResponseWriter, r *http.Request) {
			answer, err := e.handle(request{Request: r, w: w, router: router}, authenticate, largeBodies)
			if err != nil {
				Fail(w, router.Log, err)
			} else if answer != nil {
				Respond(w, e.status, answer)
			}
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		Fail(w, router.Log, fault.New(fault.NotFound, "the API has no %s on that path; /openapi.json lists its calls", r.Method))
	})
	return mux
}

// writeTimeout bounds how long a client may take to read an answer.
const writeTimeout = 30 * time.Second

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := func() error {
		return fault.New(fault.TooLarge, "the request is larger than 1 MiB; put the long part in a file")
	}
	if r.ContentLength == 0 {
		return nil, nil
	}
	if r.ContentLength > wire.MaxRequestBytes {
		return nil, tooLarge()
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxRequestBytes))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "the body did not arrive whole: %v", err)
	}
	return body, nil
}

func decode[T any](body []byte) (value T, err error) {
	if err := Unmarshal(body, &value); err != nil {
		return value, fault.New(fault.Invalid, "the body is not the JSON object that this call takes: %.200s", err.Error())
	}
	return value, nil
}

// Unmarshal reads JSON strictly, so that a misspelt field is not silently ignored. Blank data sets nothing.
func Unmarshal(data []byte, value any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	// The decoder would turn bad bytes into U+FFFD, and a person would approve other text than was sent.
	if !utf8.Valid(data) {
		return errors.New("it is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:], "it"), mismatch.Value)
	} else if err != nil {
		return err
	}
	if _, end := decoder.Token(); !errors.Is(end, io.EOF) {
		return errors.New("there is more after the first value")
	}
	return nil
}

// Read decodes a request's body as the API's own calls do.
func Read[T any](w http.ResponseWriter, r *http.Request) (value T, err error) {
	body, err := readBody(w, r)
	if err != nil {
		return value, err
	}
	return decode[T](body)
}

// Respond writes a JSON answer.
func Respond(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err) // answers are plain data
	}
	body = mask.JSON(body)
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)+1))
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = write(w, append(body, '\n')) // the client has gone
}

// write gives up on a client that does not read.
func write(w http.ResponseWriter, data []byte) error {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout)) // only a test's recorder cannot
	_, err := w.Write(data)
	return err
}

// Refusal returns err as a caller may see it. An internal cause goes to the log instead.
func Refusal(log *slog.Logger, err error) *fault.Error {
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal
	}
	if errors.Is(err, context.Canceled) {
		return &fault.Error{Code: fault.Unavailable, Message: "the gateway is stopping; try again"}
	}
	log.Error("a call failed", "err", err)
	return &fault.Error{Code: fault.Unavailable, Message: "the gateway cannot use its store; its log says why"}
}

// Fail writes an error answer.
func Fail(w http.ResponseWriter, log *slog.Logger, err error) {
	refusal := Refusal(log, err)
	status := refusal.Code.Status()
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	Respond(w, status, wire.Failure{Error: refusal})
}
