package hook

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var errAgentGone = errors.New("the agent is no longer waiting")

// UntilAbandoned returns a context that ends when this process is told to stop, its parent dies or
// nobody reads its output any more. The last is what shows the death of an agent that started the
// hook through a shell.
func UntilAbandoned(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	ctx, cancel := context.WithCancelCause(ctx)
	parent := os.Getppid()
	go watch(ctx, unread, func() { cancel(errAgentGone) })
	go watch(ctx, func() bool { return os.Getppid() != parent }, func() { cancel(errors.New("the process that started the hook has ended")) })
	return ctx, stop
}

func unread() bool {
	stdout := []unix.PollFd{{Fd: int32(unix.Stdout), Events: unix.POLLOUT}}
	_, err := unix.Poll(stdout, 0)
	return err == nil && stdout[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}

// watch calls then once happened reports true, unless ctx ends first.
func watch(ctx context.Context, happened func() bool, then func()) {
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if happened() {
			then()
			return
		}
	}
}
