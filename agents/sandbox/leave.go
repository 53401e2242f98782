//go:build linux

package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"approvalbot/agents/job"
	"approvalbot/agents/runner"
	"approvalbot/agents/sandbox/inside"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/wire"
)

// serveLeaving runs commands outside for bot run inside. It returns once they have all ended.
func (l *launcher) serveLeaving(ctx context.Context, listener net.Listener) {
	var commands sync.WaitGroup
	defer commands.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		commands.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			l.serveCommand(ctx, conn.(*net.UnixConn))
		})
	}
}

func (l *launcher) serveCommand(ctx context.Context, conn *net.UnixConn) {
	stdio, err := inside.ReceiveFiles(conn, 3)
	for _, file := range stdio {
		defer file.Close()
	}
	var request inside.Request
	decoder := json.NewDecoder(io.LimitReader(conn, 2*wire.MaxRequestBytes))
	if err != nil || len(stdio) != 3 || decoder.Decode(&request) != nil {
		return
	}

	// The first signal withdraws a request that still waits, and a caller that has gone also ends its command.
	ctx, callerGone := context.WithCancel(ctx)
	defer callerGone()
	waiting, withdraw := context.WithCancelCause(ctx)
	defer withdraw(nil)
	signals := make(chan os.Signal, 8)
	go func() {
		defer callerGone()
		for {
			var s syscall.Signal
			if decoder.Decode(&s) != nil {
				return
			}
			withdraw(interruption(s))
			select {
			case signals <- s:
			default:
			}
		}
	}()

	o := runner.Options{Environ: os.Environ(), Signals: signals, Tethered: true}
	o.Stdout, o.Stderr = outputs(stdio[1], stdio[2])
	if carriesInput(stdio[0]) {
		o.Stdin = stdio[0]
	}
	j, err := l.askToLeave(waiting, request, o)
	err = cmp.Or(context.Cause(waiting), err)
	if err != nil {
		_ = json.NewEncoder(conn).Encode(approval.Result{ExitCode: l.statusOf(err), Error: err.Error()}) // the caller may have gone
		return
	}
	result := j.Run(ctx, o)
	reporting, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	if err := j.Report(reporting, result); err != nil {
		say(o.Stderr, err.Error())
	}
	_ = json.NewEncoder(conn).Encode(result) // the caller may have gone
}

// interruption is a signal that reached bot run while it waited.
type interruption syscall.Signal

func (interruption) Error() string { return "interrupted; what was still waiting will not run" }

func (l *launcher) statusOf(err error) int {
	if signal, ok := errors.AsType[interruption](err); ok {
		return 128 + int(signal)
	}
	return l.ExitStatus(err)
}

// say writes a line to a stream that the inside chose, and does not wait long for one that nobody reads.
func say(w io.Writer, text string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fmt.Fprintln(w, "bot:", mask.Line(text))
	}()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}

// outputs puts a pipe in front of a terminal, since a pager would read its keys from the terminal that it writes to.
// Two terminals share one pipe, which keeps their lines in order.
func outputs(stdout, stderr *os.File) (out, errs io.Writer) {
	type piped struct{ io.Writer }
	out, errs = stdout, stderr
	screen := stderr
	if term.IsTerminal(int(stdout.Fd())) {
		out, screen = piped{stdout}, stdout
	}
	if term.IsTerminal(int(stderr.Fd())) {
		errs = piped{screen}
	}
	return out, errs
}

// carriesInput reports whether a command's input is a pipe or a file. A terminal is not
// passed on, since whatever is inside could type on it after the card was answered.
func carriesInput(stdin *os.File) bool {
	info, err := stdin.Stat()
	return err == nil && (info.Mode().IsRegular() || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0)
}

// askToLeave returns a job once it may run outside.
func (l *launcher) askToLeave(ctx context.Context, request inside.Request, o runner.Options) (*job.Job, error) {
	command := request.Command
	command.Launcher = exchange.ByBot
	if err := command.Validate(); err != nil {
		return nil, fault.New(fault.Invalid, "%v", err)
	}
	if !l.plan.inWorkspace(trace(command.Cwd).real) {
		return nil, fault.New(fault.Invalid, "%s is not shared with the outside; run this from the project's folder", command.Cwd)
	}
	before := l.review(command)
	exec := wire.Exec{Caller: l.Caller, Options: l.Terms, Command: command, Asking: exchange.Asking{Way: exchange.Leave, NeedsPerson: before.warning(o.Stdin != nil)}}
	exec.TimeoutMs = cmp.Or(request.TimeoutMs, exec.TimeoutMs)
	j, err := job.Submit(ctx, l.Gateway, l.Host(), exec)
	if err != nil {
		return nil, err
	}
	defer l.cleanup.noteTicket(j.Ticket)()
	if record := j.Approval; record != nil && record.Status == approval.Pending {
		say(o.Stderr, fmt.Sprintf("this runs outside the sandbox, without the sandbox's variables and /tmp. It needs approval: asked %s; id %s", job.Asked(record), record.ID.Short()))
	}
	if err := j.Await(ctx); err != nil {
		return nil, err
	}
	// The binding pins programs and scripts, but not a Makefile or a link among the arguments.
	if after := l.review(command); !slices.Equal(before.entries, after.entries) || !slices.Equal(before.links, after.links) ||
		len(before.changed) == 0 && len(after.changed) > 0 {
		return nil, &client.Refusal{Reason: "what this would run was changed in the sandbox while the request waited, so nothing was run; run it again to ask afresh"}
	}
	return j, nil
}
