// Package inline serves platforms that deliver a press or a command once, and
// want it acknowledged within three seconds.
package inline

import (
	"context"
	"log/slog"
	"time"

	"approvalbot/core/chat"
)

// holdAfter leaves a second for the acknowledgement to travel.
const holdAfter = 2 * time.Second

// Ask hands event to sink. If that is slow it calls hold meanwhile, to acknowledge
// without an answer, and reports so. A sink error becomes a reply that asks the
// person to try again, since the platform will not.
func Ask(ctx context.Context, log *slog.Logger, sink chat.Sink, event chat.Event, hold func()) (reply chat.Message, held bool) {
	holdDone := make(chan struct{})
	timer := time.AfterFunc(holdAfter, func() {
		defer close(holdDone)
		hold()
	})
	answer, err := sink(ctx, event)
	if held = !timer.Stop(); held {
		<-holdDone
	}
	if err != nil {
		log.Error("could not store an answer", "event", event.ID, "error", err)
		return chat.Message{Blocks: []chat.Block{{Text: "That could not be saved. Please try again."}}}, held
	}
	return answer.Message, held
}
