// Package inline helps adapters answer a press or a command in time.
// Such an event is delivered only once, so a failure becomes a reply that asks the person to try again.
package inline

import (
	"context"
	"log/slog"
	"time"

	"approvalbot/core/chat"
)

const (
	// holdAfter leaves a second for the acknowledgement to travel.
	holdAfter = 2 * time.Second
	// answerTimeout bounds showing a reply. Listen waits for those, so one that
	// hangs would put off a reconnection.
	answerTimeout = 10 * time.Second
)

// Ask hands sink an event that the platform delivers once and wants acknowledged
// within three seconds. If sink is slow it calls hold meanwhile, to acknowledge
// without an answer, and reports so. A sink error becomes a reply that asks the
// person to try again.
func Ask(ctx context.Context, log *slog.Logger, sink chat.Sink, event chat.Event, hold func()) (reply chat.Message, held bool) {
	holdDone := make(chan struct{})
	timer := time.AfterFunc(holdAfter, func() {
		defer close(holdDone)
		hold()
	})
	answer, err := sink(ctx, event)
	held = !timer.Stop()
	if held {
		<-holdDone
	}
	if err != nil {
		log.Error("could not store an answer", "event", event.ID, "error", err)
		return chat.Message{Blocks: []chat.Block{{Text: "That could not be saved. Please try again."}}}, held
	}
	return answer.Message, held
}

// Show makes the call that shows a reply. The event's effect stands even if that fails.
func Show(ctx context.Context, log *slog.Logger, call func(context.Context) error) {
	bounded, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if err := call(bounded); err != nil && ctx.Err() == nil {
		log.Warn("could not show a private answer", "error", err)
	}
}
