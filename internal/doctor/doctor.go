// Package doctor checks an installation, and says how to mend what is wrong with it.
// Only Fix changes the config, and only Send posts to a chat. No check opens a connection that a gateway could be holding.
package doctor

import (
	"fmt"
	"slices"
)

// Level is how a check came out.
type Level string

// The levels. Only a failure keeps requests from being answered.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
)

// Check is one finding.
type Check struct {
	Level Level `json:"level"`
	// Name is what was looked at: "config", "gateway", an account such as "telegram:default".
	Name   string `json:"name"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Report is every finding.
type Report struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// NewReport sums up checks.
func NewReport(checks []Check) Report {
	return Report{OK: !slices.ContainsFunc(checks, func(c Check) bool { return c.Level == Fail }), Checks: checks}
}

// Passed is a check that found nothing wrong.
func Passed(name, format string, args ...any) Check {
	return Check{Level: OK, Name: name, Detail: fmt.Sprintf(format, args...)}
}
