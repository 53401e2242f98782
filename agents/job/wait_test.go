package job

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/client"
)

// fixedGateway answers every read with one record, after the wait that was asked for.
type fixedGateway struct{ record approval.Record }

func (g fixedGateway) RoundTrip(r *http.Request) (*http.Response, error) {
	wait, _ := time.ParseDuration(r.URL.Query().Get("wait"))
	if err := chat.Pause(r.Context(), wait); err != nil {
		return nil, err
	}
	answer := httptest.NewRecorder()
	err := json.NewEncoder(answer).Encode(g.record)
	return answer.Result(), err
}

func TestWaitGivesUpOnlyOnARunThatNobodyClaims(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		wait := func(record approval.Record) (*approval.Record, error) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
			defer cancel()
			return Wait(ctx, client.Over(fixedGateway{record}, "http://gateway", ""), record.ID)
		}
		record := approval.Record{ID: "a", Subject: approval.Subject{Kind: approval.Exec}, Status: approval.Allowed}
		if got, err := wait(record); err != nil || got.Result != nil {
			t.Errorf("a request that promises no result gave %+v, %v", got, err)
		}
		record.Async = true
		if got, err := wait(record); err != nil || got.Result.ExitCode != statusLost || !strings.Contains(got.Result.Error, "ask again") {
			t.Errorf("an unclaimed run gave %+v, %v", got, err)
		}
		record.RedeemedAt = time.Now()
		defer newMarker(record.ID).release()
		if got, err := wait(record); err == nil {
			t.Errorf("a live run was given up: %+v", got.Result)
		}
	})
}
