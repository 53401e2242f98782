package core

import (
	"log/slog"
	"testing"

	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

func TestAnotherReplicasCommitCanArriveBeforeTheFirstConfig(t *testing.T) {
	t.Parallel()
	r := New(Options{Log: slog.New(slog.DiscardHandler)})
	r.Committed(store.Commit{Changes: []store.Change{
		{Event: &audit.Event{Type: audit.SessionStarted}},
		{Event: &audit.Event{Type: audit.QuestionAsked}, Question: new(store.Question)},
		{Event: &audit.Event{Type: audit.Frozen, After: audit.Snapshot(map[string]string{"reason": "an incident"})}},
	}})
	if r.Freeze() == nil {
		t.Error("the freeze was lost")
	}
}
