package job

import (
	"context"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/client"
	"approvalbot/core/wire"
)

const (
	// connectTimeout covers a restart that is under way when a wait begins.
	connectTimeout = 3 * time.Second
	// redeemTimeout is how long an allowed run may go unredeemed while the gateway is up.
	redeemTimeout = 15 * time.Second
	// pollInterval is how often a waiter checks that the job is still alive.
	pollInterval = time.Second
)

// Wait returns a request once it has ended and, for an allowed background run,
// once it has a Result. A run that nobody is left to finish gets a Result that
// says so. With an error, the record is the last one seen, or nil.
func Wait(ctx context.Context, gateway *client.Client, id approval.ID) (*approval.Record, error) {
	record, err := client.Persist(ctx, time.Now().Add(connectTimeout), func() (*approval.Record, error) {
		return gateway.Get(ctx, id, 0)
	})
	if err != nil {
		return nil, err
	}
	for unredeemed := time.Duration(0); !settled(record); {
		if dead := abandoned(record.ID); dead != nil {
			return finishAbandoned(ctx, gateway, record, dead)
		}
		if record.Status == approval.Allowed && record.RedeemedAt.IsZero() {
			unredeemed += pollInterval
			if unredeemed > redeemTimeout {
				record.Result = &approval.Result{ExitCode: statusLost, Error: "it was allowed, but its requester has not come back to run it; ask again"}
				break
			}
		}
		get := gateway.Get
		if record.Async {
			get = gateway.GetRun
		}
		next, err := client.Persist(ctx, time.Now().Add(outageTimeout), func() (*approval.Record, error) {
			return get(ctx, record.ID, pollInterval)
		})
		if err != nil {
			return record, err
		}
		record = next
	}
	return record, nil
}

// settled reports whether there is nothing more to wait for. Only a background run promises a result.
func settled(r *approval.Record) bool {
	owesResult := r.Status == approval.Allowed && r.Kind == approval.Exec && r.Async && r.Result == nil
	return r.Status != approval.Pending && !owesResult
}

// finishAbandoned does what a dead job left undone: it withdraws the request, or reports the result.
func finishAbandoned(ctx context.Context, gateway *client.Client, last *approval.Record, dead *marker) (*approval.Record, error) {
	defer dead.release()
	// The job may have ended in good order since the last look.
	record, err := client.Persist(ctx, time.Now().Add(outageTimeout), func() (*approval.Record, error) {
		record, err := gateway.Get(ctx, last.ID, 0)
		if err != nil || record.Status != approval.Pending {
			return record, err
		}
		outcome, err := gateway.Cancel(ctx, last.ID, approval.Withdrawn)
		return outcome.Approval, err
	})
	if err != nil {
		return last, err
	}
	if !settled(record) {
		result, ok := dead.saved()
		if !ok {
			result = approval.Result{ExitCode: statusLost, Error: "the background process was killed before it ran the command; ask again"}
			if !record.RedeemedAt.IsZero() {
				// An Error would say that nothing ran.
				result.Error, result.Output = "", "bot: the background process was killed, so what became of the command is unknown\n"
			}
		}
		record.Result = &result
		if gateway.Report(ctx, record.ID, wire.Progress{Result: result}) != nil {
			return record, nil // the marker keeps the result for the next waiter
		}
	}
	dead.remove()
	return record, nil
}
