package server

import (
	"context"
	"testing"
	"time"

	"approvalbot/core/approval"
)

// attach opens a console, and returns what closes it.
func (w *world) attach() context.CancelFunc {
	w.t.Helper()
	ctx, detach := context.WithCancel(w.t.Context())
	_, err := w.Router.Watch(ctx, admin)
	w.must(err)
	return detach
}

func TestAConsoleThatWasOpenIsWaitedForAfterARestart(t *testing.T) {
	inWorld(t, "", func(_ *testing.T, w *world) {
		w.attach()()
		w.restart()
		w.restart()
		returned := w.expect(w.ask("while it reconnects"), approval.Pending, "")
		w.pass(5 * time.Second)
		detach := w.attach()
		w.pass(time.Minute)
		w.must(w.decide(admin, w.expect(returned, approval.Pending, ""), approval.AllowOnce))

		detach()
		w.restart()
		forsaken := w.expect(w.ask("it never comes back"), approval.Pending, "")
		w.pass(time.Minute)
		w.expect(forsaken, approval.Denied, approval.NoRoute)
		w.expect(w.ask("later"), approval.Denied, approval.NoRoute)
	})
}

func TestAConsoleThatWasClosedIsNotWaitedFor(t *testing.T) {
	inWorld(t, "", func(_ *testing.T, w *world) {
		w.attach()()
		w.pass(time.Minute)
		w.restart()
		w.expect(w.ask("make"), approval.Denied, approval.NoRoute)
	})
}
