package callback_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"approvalbot/adapters/internal/callback"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

func TestEachAccountHasItsOwnDefaultPath(t *testing.T) {
	for id, want := range map[approval.AccountID]string{approval.DefaultAccount: "/hook", "work": "/hook/work"} {
		if got, err := callback.Path(chat.Setup{Account: chat.Account{ID: id}}, "webhookPath", "", "/hook"); got != want || err != nil {
			t.Errorf("account %s: %q, %v", id, got, err)
		}
	}
}

func TestTheCauseOfARefusalIsLoggedAndNotToldOrFlooded(t *testing.T) {
	var log strings.Builder
	handler := callback.Handler(slog.New(slog.NewTextHandler(&log, nil)), func(*http.Request, []byte) (any, error) {
		return nil, callback.Refuse(http.StatusUnauthorized, errors.New("the config says 42"))
	})
	for range 1000 {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/", nil))
		if answer.Code != http.StatusUnauthorized || strings.Contains(answer.Body.String(), "42") {
			t.Fatalf("answered %d %q", answer.Code, answer.Body)
		}
	}
	if n := strings.Count(log.String(), "the config says 42"); n == 0 || n > 30 {
		t.Errorf("logged %d times", n)
	}
}
