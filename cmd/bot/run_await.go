package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"approvalbot/agents/job"
	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/client"
	"approvalbot/core/mask"
)

// awaitWithProgress is Ticket.Await that tells the requester who was asked and how long they have.
func awaitWithProgress(ctx context.Context, ticket *client.Ticket, w io.Writer) error {
	record := ticket.Approval
	if record == nil || record.Status != approval.Pending {
		return ticket.Await(ctx)
	}
	announce(w, record)
	stop := func() {}
	if isTerminal(w) {
		stop = countDown(w, time.Now().Add(lifetime(record)))
	}
	err := ticket.Await(ctx)
	stop()
	if err == nil {
		fmt.Fprintln(w, "bot:", mask.Line(wording.Outcome(ticket.Approval)))
	}
	return err
}

// lifetime uses the gateway's clock alone, which may differ from this machine's.
func lifetime(record *approval.Record) time.Duration {
	return record.ExpiresAt.Sub(record.CreatedAt).Round(time.Second)
}

func announce(w io.Writer, record *approval.Record) {
	if record.Why != "" {
		fmt.Fprintf(w, "bot: needs approval: %s\n", mask.Line(record.Why))
	}
	fmt.Fprintf(w, "bot: asked %s; id %s, %s left\n", job.Asked(record), mask.Line(record.ID.Short()), approval.Duration(lifetime(record)))
}

// countDown keeps the time left on the terminal's last line until stop is called.
func countDown(w io.Writer, end time.Time) (stop func()) {
	const clearLine = "\r\x1b[K"
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for tick := time.Tick(time.Second); ; {
			fmt.Fprintf(w, "%sbot: waiting, %s left (Ctrl-C withdraws)", clearLine, max(0, time.Until(end).Round(time.Second)))
			select {
			case <-tick:
			case <-quit:
				fmt.Fprint(w, clearLine)
				return
			}
		}
	}()
	return func() { close(quit); <-done }
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
