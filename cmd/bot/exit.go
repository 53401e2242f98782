package main

import (
	"errors"
	"fmt"

	"approvalbot/core/client"
	"approvalbot/core/config"
	"approvalbot/core/fault"
)

// The statuses of sysexits.h.
const (
	exitFailure     = 1
	exitUsage       = 64
	exitUnreachable = 69
	exitUnanswered  = 75
	exitDenied      = 77
	exitConfig      = 78
)

// exitError ends the program with a status, in silence if it has no cause.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

// exitWith ends the program in silence with another program's status.
func exitWith(status int) error {
	if status == 0 {
		return nil
	}
	return &exitError{status: status}
}

func usage(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

func exitStatus(err error) int {
	if err == nil {
		return 0
	}
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.status
	}
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		if refusal.Unanswered() {
			return exitUnanswered
		}
		return exitDenied
	}
	if _, ok := errors.AsType[*client.NoReply](err); ok {
		return exitUnanswered
	}
	if _, ok := errors.AsType[*config.Error](err); ok {
		return exitConfig
	}
	if client.Unreachable(err) {
		return exitUnreachable
	}
	switch fault.CodeOf(err) {
	case fault.Invalid, fault.TooLarge, fault.NotOffered, fault.Ambiguous:
		return exitUsage
	case fault.Unauthorized, fault.Forbidden, fault.Frozen:
		return exitDenied
	case fault.Expired, fault.TooManyPending, fault.RateLimited:
		return exitUnanswered
	}
	return exitFailure
}
