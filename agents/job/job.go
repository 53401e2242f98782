// Package job takes a command or a tool call through the gate: it asks and waits, and
// for a command it runs what was approved and tells the gateway how that went.
//
// Only what the gateway bound is run, and only after its allowance was redeemed. A background run always
// gets a result: its own, or one that a waiter on the same machine reports once the run's process has died.
package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"approvalbot/agents/runner"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/host"
	"approvalbot/core/wire"
)

// The statuses of an allowed command that has none of its own. The last two are a shell's.
const (
	statusLost      = 75
	statusRefused   = 77
	statusCannotRun = 126
	statusNotFound  = 127
)

// Job is a command that was put to the gateway. Run it only after Await has returned nil.
type Job struct {
	*client.Ticket
	gateway *client.Client
}

// Submit puts a command to policy, which may ask a person.
func Submit(ctx context.Context, gateway *client.Client, machine exchange.Host, request wire.Exec) (*Job, error) {
	request.Command.Launcher = exchange.ByBot
	if err := request.Command.Validate(); err != nil {
		return nil, fault.New(fault.Invalid, "%v", err)
	}
	request.Facts = host.Survey(request.Command, machine)
	ticket, err := gateway.Exec(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Job{ticket, gateway}, nil
}

// Run runs what was approved. If nothing ran, the result's Error says why.
func (j *Job) Run(ctx context.Context, o runner.Options) approval.Result {
	if j.Binding == nil {
		return approval.Result{ExitCode: statusRefused, Error: "the gateway did not say what may run"}
	}
	o.Unset = j.SecretEnv
	status, err := runner.Run(ctx, j.Binding, o)
	if err == nil {
		return approval.Result{ExitCode: status}
	}
	result := approval.Result{ExitCode: statusCannotRun, Error: mask.Secrets(err.Error())}
	if _, changed := errors.AsType[*exchange.ChangedError](err); changed {
		result.ExitCode = statusRefused
	} else if errors.Is(err, runner.ErrNotFound) {
		result.ExitCode = statusNotFound
	}
	return result
}

// Report stores how the run ended, if the gateway keeps a record of it.
func (j *Job) Report(ctx context.Context, result approval.Result) error {
	if j.Approval == nil {
		return nil
	}
	if err := j.gateway.Report(ctx, j.Approval.ID, wire.Progress{Result: result}); err != nil {
		return fmt.Errorf("the result was not recorded: %w", err)
	}
	return nil
}

// Folder returns the absolute path of a working folder whose name may be relative to base, or empty.
func Folder(base, name string) (string, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(base, name)
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return "", fault.New(fault.Invalid, "the current folder is gone (%v); change to one that exists", err)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fault.New(fault.Invalid, "%s is not a folder; name one that exists as the working folder", path)
	}
	return path, nil
}
