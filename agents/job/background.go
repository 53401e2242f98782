package job

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"approvalbot/agents/runner"
	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/mask"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/wire"
)

// DefaultNotifyAfter is how long a background run goes on before it is announced as running.
const DefaultNotifyAfter = 10 * time.Second

const (
	// outageTimeout is how long a result is held, or waited for, while the gateway is away.
	outageTimeout = time.Hour
	// shutdownTimeout replaces it once the process has been told to stop.
	shutdownTimeout = 3 * time.Second
)

// Background is a job that nobody watches: its output goes into its record.
type Background struct {
	job    *Job
	marker *marker
}

// Background takes charge of a job that was submitted with Options.Async. The caller must then call Finish.
func (j *Job) Background() (*Background, error) {
	if j.Approval == nil && j.Outcome == exchange.Deny {
		return nil, &client.Refusal{Reason: j.Reason}
	}
	if j.Approval == nil {
		return nil, errors.New("the gateway gave the run no id")
	}
	if status := j.Approval.Status; status != approval.Pending && status != approval.Allowed {
		return nil, &client.Refusal{Approval: j.Approval}
	}
	return &Background{j, newMarker(j.Approval.ID)}, nil
}

// Finish waits for the answer, runs the command and reports how it ended. The
// end of ctx withdraws a pending request and stops a running command.
func (b *Background) Finish(ctx context.Context, notifyAfter time.Duration) {
	defer b.marker.release()
	var result approval.Result
	switch err := b.job.Await(ctx); {
	case err == nil:
		result = b.run(ctx, notifyAfter)
	case b.job.Approval.Status == approval.Allowed:
		result = approval.Result{ExitCode: statusRefused, Error: "the command was not launched: " + err.Error()}
	case client.Unreachable(err):
		return // the marker tells a waiter to withdraw the request
	default:
		b.marker.remove()
		return
	}
	b.marker.save(result)

	reporting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownTimeout, cancel) })()
	_, err := client.Persist(reporting, time.Now().Add(outageTimeout), func() (struct{}, error) {
		return struct{}{}, b.job.Report(reporting, result)
	})
	if err == nil {
		b.marker.remove()
	}
}

func (b *Background) run(ctx context.Context, notifyAfter time.Duration) approval.Result {
	running, stop := context.WithCancel(ctx)
	announced := make(chan struct{})
	go func() {
		defer close(announced)
		select {
		case <-time.After(notifyAfter):
			// The result follows whether or not this arrives.
			_ = b.job.gateway.Report(running, b.job.Approval.ID, wire.Progress{Running: true})
		case <-running.Done():
		}
	}()
	var output tail
	result := b.job.Run(ctx, runner.Options{Stdout: &output, Stderr: &output, Environ: os.Environ()})
	stop()
	<-announced
	var command exchange.Command
	if b.job.Binding != nil {
		command = b.job.Binding.Command
	}
	masker := mask.New(append(secretValues(b.job.SecretEnv), mask.InCommand(command)...)...)
	result.Output = mask.Output(command.Display(), output.text(masker), func(path string) string { return followLink(command.Cwd, path) })
	return result
}

// followLink returns the name of the file that a link leads to, or path if it is no link.
func followLink(dir, path string) string {
	link := pathname.Join(dir, path)
	target, err := filepath.EvalSymlinks(link)
	if err != nil || filepath.Base(target) == filepath.Base(link) {
		return path
	}
	return target
}

// secretValues are the secrets that this process knows, which a command may still find in a file.
func secretValues(names []string) []string {
	values := []string{os.Getenv(client.TokenEnv), os.Getenv(client.OperatorTokenEnv)}
	for _, name := range names {
		values = append(values, os.Getenv(name))
	}
	return values
}
