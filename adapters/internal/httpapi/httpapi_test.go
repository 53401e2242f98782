package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"approvalbot/core/chat"
)

func TestCallClassesEachStatusAndFollowsNoRedirect(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.Header().Set("Retry-After", "1.5")
		body, _ := io.ReadAll(r.Body)
		http.Error(w, string(body), status)
	}))
	defer server.Close()
	call := func(status int, out any) error {
		return Call(t.Context(), NewClient(), http.MethodPost, fmt.Sprint(server.URL, "/", status), nil, "private", out)
	}
	var echo string
	if err := call(http.StatusCreated, &echo); err != nil || echo != "private" {
		t.Errorf("Call = %q, %v", echo, err)
	}
	for status, want := range map[int]bool{307: true, 400: true, 401: true, 408: false, 429: false, 500: false, 503: false} {
		err := call(status, nil)
		permanent, wait := chat.Classify(err)
		if err == nil || permanent != want || !want && wait != 1500*time.Millisecond || strings.Contains(err.Error(), "private") {
			t.Errorf("%d: %v, permanent %t, wait %v", status, err, permanent, wait)
		}
	}
}

func TestAWaitIsBetweenZeroAndADay(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-3": 0, "NaN": 0, "7": 7 * time.Second, "1e300": 24 * time.Hour,
		"Mon, 02 Jan 2006 15:04:05 GMT": 0, "Fri, 01 Jan 2100 00:00:00 GMT": 24 * time.Hour,
	} {
		if got := RetryAfter(http.Header{"Retry-After": {value}}); got != want {
			t.Errorf("%q: %v, want %v", value, got, want)
		}
	}
}

func TestScrubHidesURLsAndSecretsAndKeepsTheClass(t *testing.T) {
	inner := &url.Error{Op: "Post", URL: "https://a.example/ticket", Err: context.Canceled}
	outer := &url.Error{Op: "Post", URL: "https://b.example/ticket", Err: inner}
	err := Scrub(chat.RetryAfter(fmt.Errorf("1:a or 1%%3Aa: %w", outer), time.Second), "", "1:a")
	_, wait := chat.Classify(err)
	_, reachable := errors.AsType[*url.Error](err)
	if err.Error() != "*** or ***: context canceled" || wait != time.Second || reachable || !errors.Is(err, context.Canceled) {
		t.Errorf("%q, wait %v, the URL reachable: %t", err, wait, reachable)
	}
}

func TestReadEventTakesOnlyABoundedPost(t *testing.T) {
	for _, c := range []struct {
		method       string
		size, status int
	}{
		{http.MethodPost, MaxEvent, http.StatusOK},
		{http.MethodPost, MaxEvent + 1, http.StatusRequestEntityTooLarge},
		{http.MethodGet, 0, http.StatusMethodNotAllowed},
	} {
		w := httptest.NewRecorder()
		_, ok := ReadEvent(w, httptest.NewRequest(c.method, "/", strings.NewReader(strings.Repeat("x", c.size))))
		if w.Code != c.status || ok != (c.status == http.StatusOK) {
			t.Errorf("%+v: status %d, ok %t", c, w.Code, ok)
		}
	}
}
