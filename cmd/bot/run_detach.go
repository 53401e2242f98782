package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"approvalbot/agents/job"
	"approvalbot/core/approval"
	"approvalbot/core/wire"
)

// supervisorEnv marks the background copy of bot run --detach. That copy asks the
// gateway itself, so setting the variable by hand gets nothing past the gate.
const supervisorEnv = "APPROVALBOT_SUPERVISOR"

// readyFD is the pipe on which the background copy says that the caller may leave.
const readyFD = 3

// detachFlags mean nothing without --detach.
var detachFlags = []string{"json", "notify-after", "deliver", "no-deliver", "best-effort-deliver"}

type detach struct {
	on, deliver, noDeliver, bestEffort bool
	notifyAfter                        approval.Duration
	out                                *output
}

func withDetach(cmd *cobra.Command) *detach {
	d := &detach{notifyAfter: approval.Duration(job.DefaultNotifyAfter), out: withOutput(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&d.on, "detach", false, "print the id at once, and wait and run in the background")
	flags.Var(&d.notifyAfter, "notify-after", `send "Exec running" once a detached command has run this long`)
	flags.BoolVar(&d.deliver, "deliver", false, "fail unless follow-ups can go to the chat named by --channel and --to")
	flags.BoolVar(&d.noDeliver, "no-deliver", false, "keep follow-ups in the session, out of the chat")
	flags.BoolVar(&d.bestEffort, "best-effort-deliver", false, "keep follow-ups in the session if they cannot go to a chat")
	cmd.MarkFlagsMutuallyExclusive("deliver", "no-deliver")
	cmd.MarkFlagsMutuallyExclusive("best-effort-deliver", "no-deliver")
	return d
}

func (a *app) runDetached(cmd *cobra.Command, request wire.Exec, d *detach) error {
	if os.Getenv(supervisorEnv) == "" {
		return startSupervisor()
	}
	if err := os.Unsetenv(supervisorEnv); err != nil {
		return err
	}
	request.Async, request.BestEffortDeliver = true, d.bestEffort
	if d.deliver || d.noDeliver {
		request.Deliver = &d.deliver
	}
	gateway, err := a.requester()
	if err != nil {
		return err
	}
	surviveBrokenPipes()
	ctx, release := untilSignal(cmd.Context(), catchSignals())
	j, err := job.Submit(ctx, gateway, a.host(), request)
	if err != nil {
		return release(err)
	}
	background, err := j.Background()
	if err != nil {
		if j.Approval != nil {
			err = errors.Join(err, d.out.line(j.Approval, "%s", j.Approval.ID))
		}
		return release(err)
	}
	if j.Approval.Status == approval.Pending {
		announce(cmd.ErrOrStderr(), j.Approval)
	}
	// A caller that never got the id takes the run for failed, so it must not happen.
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	err = d.out.line(j.Approval, "%s", j.Approval.ID)
	if err == nil && ctx.Err() == nil {
		err = leaveCaller()
	}
	if err != nil {
		abandon()
	}
	background.Finish(ctx, time.Duration(d.notifyAfter))
	return release(err)
}

// startSupervisor starts this same command line in a session of its own. It returns
// when that process has printed the id, or as that process ends if it fails first.
func startSupervisor() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ready, childEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	child := exec.Command(self, os.Args[1:]...)
	child.Env = append(os.Environ(), supervisorEnv+"=1")
	child.Stdout, child.Stderr, child.ExtraFiles = os.Stdout, os.Stderr, []*os.File{childEnd}
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	signals := catchSignals()
	err = child.Start()
	childEnd.Close()
	if err != nil {
		return fmt.Errorf("cannot start the background process: %w", err)
	}
	go func() { _ = child.Process.Signal(<-signals) }()
	if word, _ := io.ReadAll(ready); len(word) > 0 {
		return nil
	}
	_ = child.Wait() // it has said why it failed
	return &exitError{status: max(child.ProcessState.ExitCode(), exitFailure)}
}

// leaveCaller lets go of the caller's output, so that $(bot run --detach …) ends, and lets the caller exit.
func leaveCaller() error {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	if err := errors.Join(unix.Dup2(int(null.Fd()), unix.Stdout), unix.Dup2(int(null.Fd()), unix.Stderr)); err != nil {
		return err
	}
	ready := os.NewFile(readyFD, "ready")
	defer ready.Close()
	_, err = ready.WriteString("ready")
	return err
}
