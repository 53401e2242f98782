package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"approvalbot/agents/job"
	"approvalbot/core/approval"
	"approvalbot/core/card"
	"approvalbot/core/client"
	"approvalbot/core/mask"
)

// catchSignals takes over the signals that end a program. A hang-up stays ignored under nohup.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

// forCommand returns the signals to pass on. A terminal sends Ctrl-C to the
// command itself, and many programs take a second one as an order to quit at once.
func forCommand(signals chan os.Signal) <-chan os.Signal {
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	passed := make(chan os.Signal)
	go func() {
		for s := range signals {
			if typed := s == syscall.SIGINT || s == syscall.SIGQUIT; !typed || !inForeground() {
				passed <- s
			}
		}
	}()
	return passed
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

// untilSignal returns a context that the next signal ends. Release stops reading
// signals and returns its argument, unless one came: that wins even over an allow.
func untilSignal(parent context.Context, signals <-chan os.Signal) (ctx context.Context, release func(error) error) {
	ctx, cancel := context.WithCancel(parent)
	caught := make(chan os.Signal, 1)
	go func() {
		defer close(caught)
		select {
		case s := <-signals:
			caught <- s
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func(err error) error {
		cancel()
		s, ok := (<-caught).(syscall.Signal)
		if !ok {
			return err
		}
		cause := errors.New("interrupted; what was still waiting will not run")
		if lost, ok := errors.AsType[*client.UnreachableError](err); ok {
			cause = fmt.Errorf("%w, but the request could not be withdrawn: %w", cause, lost)
		}
		return &exitError{128 + int(s), cause}
	}
}

// awaitAloud is Ticket.Await that tells the requester who was asked and how long they have.
func awaitAloud(ctx context.Context, ticket *client.Ticket, w io.Writer) error {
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
		fmt.Fprintln(w, "bot:", mask.Line(card.Outcome(ticket.Approval)))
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
