//go:build linux

package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"approvalbot/core/fault"
	"approvalbot/core/wire"
	"approvalbot/internal/bottest"
)

// errNoAnswer says that a call may or may not have taken effect.
var errNoAnswer = errors.New("no answer")

var httpClient = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: inFlight}}

// call makes exactly one attempt, which core/client does not offer. A refusal is a *fault.Error.
func call(ctx context.Context, g *bottest.Gateway, route, key string, body, answer any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	method, path, _ := strings.Cut(route, " ")
	if method == http.MethodGet {
		data = nil
	}
	request, err := http.NewRequestWithContext(ctx, method, g.URL+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.GetBody = nil // or net/http would repeat a call that has a key
	request.Header.Set("Authorization", "Bearer "+bottest.AdminToken)
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return errNoAnswer
	}
	defer response.Body.Close()
	var failure wire.Failure
	if response.StatusCode >= http.StatusBadRequest {
		answer = &failure
	}
	switch err := json.NewDecoder(response.Body).Decode(answer); {
	case err != nil || response.StatusCode == http.StatusServiceUnavailable:
		return errNoAnswer
	case failure.Error != nil:
		return failure.Error
	}
	return nil
}

func refused(err error, code fault.Code) bool {
	refusal, ok := errors.AsType[*fault.Error](err)
	return ok && refusal.Code == code
}
