package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"approvalbot/core/client"
	"approvalbot/core/server/terminal"
)

// interruptible returns a context that Ctrl-C and SIGTERM end, so that the command can tidy up.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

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
	return terminal.Foreground(tty)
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

// surviveBrokenPipes turns a reader that has left into a write error, so that requests are still withdrawn.
func surviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
