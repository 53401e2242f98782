//go:build linux

package soak

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"approvalbot/core/approval"
)

// verdict is how a request stands. By is the person who decided it, where that is known.
type verdict struct {
	status approval.Status
	by     string
}

// verdictOf tells operators apart by their reasons, since they share a token.
func verdictOf(record *approval.Record) verdict {
	v := verdict{status: record.Status}
	if record.Cause == approval.ByUser {
		v.by = record.Comment()
		if v.by == "" {
			v.by = string(record.ResolvedBy.User)
		}
	}
	return v
}

func (r *request) statusAfter(decision approval.Decision) approval.Status {
	if r.role == asQuestion {
		return answeredStatus
	}
	if decision == approval.Deny {
		return approval.Denied
	}
	return approval.Allowed
}

// statusIn returns the ending that a chat message states, if any.
func statusIn(text string) approval.Status {
	for words, status := range map[string]approval.Status{
		"Allowed once by": approval.Allowed, "Denied by": approval.Denied,
		"The request expired": approval.Expired, "Withdrawn by": approval.Cancelled,
		"Answered by": answeredStatus, "Closed: the agent is no longer waiting": approval.Cancelled,
	} {
		if strings.Contains(text, words) {
			return status
		}
	}
	return ""
}

// input is an attempt to end the request, or a redemption under a claim, or else a read.
type input struct {
	end   verdict
	claim string
}

type output struct {
	// answered is false for a call that may take effect at any later time, or never.
	answered bool
	told     verdict
	// applied is whether the caller's own answer won, if it was told.
	applied *bool
	mayRun  bool
}

type state struct {
	verdict
	claim string
}

// model is one request: the first ending stands, and one claim redeems an allow.
var model = porcupine.Model{
	Init: func() any { return state{verdict: verdict{status: approval.Pending}} },
	Step: func(before, call, result any) (bool, any) {
		s, in, out := before.(state), call.(input), result.(output)
		if in.claim != "" {
			if s.status == approval.Allowed && s.claim == "" {
				s.claim = in.claim
			}
			return !out.answered || out.mayRun == (s.claim == in.claim), s
		}
		applies := in.end.status != "" && s.status == approval.Pending
		if applies {
			s.verdict = in.end
		}
		truthful := out.told.status == s.status && (out.told.by == "" || out.told.by == s.by) &&
			(out.applied == nil || *out.applied == applies)
		return !out.answered || truthful, s
	},
}

// record adds a call that has just ended to the request's history.
func (r *request) record(began int64, in input, out output) {
	op := porcupine.Operation{Input: in, Output: out, Call: began, Return: math.MaxInt64}
	if out.answered {
		op.Return = r.now()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// Only the first of several like calls can take effect, and each open one doubles the search.
	if out.answered || !slices.ContainsFunc(r.history, func(o porcupine.Operation) bool {
		return o.Input == op.Input && o.Output == op.Output && o.Call <= began
	}) {
		r.history = append(r.history, op)
	}
}

func describe(history []porcupine.Operation) string {
	var text strings.Builder
	for _, op := range history {
		out := op.Output.(output)
		fmt.Fprintf(&text, "\n  from %d µs %+v: ", op.Call/1000, op.Input)
		if !out.answered {
			text.WriteString("no answer")
			continue
		}
		fmt.Fprintf(&text, "by %d µs told %v, may run %t", op.Return/1000, out.told, out.mayRun)
		if out.applied != nil {
			fmt.Fprintf(&text, ", applied %t", *out.applied)
		}
	}
	return text.String()
}
