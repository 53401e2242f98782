package mcpgate

import (
	"errors"

	"approvalbot/agents/job"
	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/client"
)

// status is a request's status, or one of the stages of an allowed command.
type status string

const (
	running  status = "running"
	finished status = "finished"
	failed   status = "failed"
)

const callWait = "Call wait_for_result with this id."

// outcome is what every tool returns. It is an object because some clients refuse a bare string.
type outcome struct {
	ID       approval.ID `json:"id,omitempty"`
	Status   status      `json:"status" jsonschema:"pending, running, finished, failed, allowed, denied, expired or cancelled; for a question pending, answered or closed"`
	Message  string      `json:"message"`
	ExitCode *int        `json:"exitCode,omitempty"`
	Output   string      `json:"output,omitempty" jsonschema:"the end of stdout and stderr, with secrets masked"`
	Answer   string      `json:"answer,omitempty" jsonschema:"the options that the person picked, or their own words"`
	Choices  []string    `json:"choices,omitempty" jsonschema:"the options that the person picked"`

	// failed is set when what was asked for did not happen.
	failed bool
}

// requestOutcome is the outcome of a request, or of its refusal. Any other error is the tool's own.
func requestOutcome(r *approval.Record, err error) (outcome, error) {
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		return refused(refusal), nil
	}
	if err != nil {
		return outcome{}, err
	}
	return outcomeOf(r), nil
}

func outcomeOf(r *approval.Record) outcome {
	o := outcome{ID: r.ID, Status: status(r.Status)}
	switch {
	case r.Status == approval.Pending:
		o.Message = "Not allowed yet. Asked " + job.Asked(r) + ". " + callWait
	case r.Status != approval.Allowed:
		return refused(&client.Refusal{Approval: r})
	case r.Result != nil && r.Result.Error != "":
		o.Status, o.Message, o.failed = failed, r.Result.Error, true
	case r.Result != nil:
		o.Status, o.Message, o.ExitCode, o.Output = finished, "The command ran.", &r.Result.ExitCode, r.Result.Output
	case r.Kind == approval.Exec && r.Async:
		o.Status, o.Message = running, "The command is allowed and has not finished. "+callWait
	default:
		o.Message = wording.Outcome(r)
	}
	return o
}

func refused(r *client.Refusal) outcome {
	o := outcome{Status: status(approval.Denied), Message: r.Error(), failed: true}
	if r.Approval != nil {
		o.ID, o.Status = r.Approval.ID, status(r.Approval.Status)
	}
	return o
}
