// Package wording says in plain words what became of a request or a question. Cards, the command
// line and the Go client all use it, so it knows nothing of chats. What it returns is one line, with
// hidden characters escaped.
package wording

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/mask/visible"
)

const (
	// Ellipsis marks a cut.
	Ellipsis = "…"
	// MaxName bounds the names that requesters and chat users choose.
	MaxName = 40
)

// Outcome says in one line how a request ended, by whom and how soon, or how far it has got.
func Outcome(rec *approval.Record) string {
	text := Ending(rec)
	if rec.Status == approval.Allowed && rec.Granted != nil {
		if offer, ok := rec.Offer(rec.Granted.Scope); ok {
			text += "; covers " + visible.Line(offer.Summary)
		}
	}
	return text + Comment(rec)
}

// Ending is the part of Outcome that gives nothing of the request away. Its times
// are relative, since the gateway does not know the reader's time zone.
func Ending(rec *approval.Record) string {
	if rec.Status == approval.Pending {
		return cmp.Or(Progress(rec), "Waiting for an answer") + ". " + ExpiresIn(rec.CreatedAt, rec.ExpiresAt)
	}
	after, by := " after "+Roughly(rec.ResolvedAt.Sub(rec.CreatedAt)), ""
	if rec.Status == approval.Allowed && len(rec.Votes) > 1 {
		by = " by " + voters(rec)
	} else if rec.ResolvedBy != nil {
		by = " by " + Who(*rec.ResolvedBy)
	}
	switch rec.Cause {
	case approval.AtTerminal:
		return "Closed" + after + ": answered at the terminal"
	case approval.Withdrawn:
		return "Withdrawn by the requester" + after
	case approval.ByPolicy:
		return verdict(rec) + " by policy"
	case approval.ByGrant:
		return "Allowed" + after + " by a grant" + strings.Replace(by, " by ", " from ", 1)
	case approval.NoRoute:
		if rec.Terms.Named() {
			return verdict(rec) + ": its approvers cannot be asked" + aside(rec.Problem)
		}
		return verdict(rec) + " by askFallback: there was nobody to ask" + aside(rec.Problem)
	case approval.Undeliverable:
		return verdict(rec) + after + ": the prompt could not be delivered" + aside(rec.Problem)
	case approval.Repeated:
		return verdict(rec) + ": the same request was just denied" + by
	case approval.Frozen:
		return verdict(rec) + ": approvals are frozen" + by
	case approval.Stopped:
		return verdict(rec) + ": the session was stopped" + by
	}
	if rec.Status == approval.Expired {
		return verdict(rec) + after + " with no decision"
	}
	return verdict(rec) + by + after
}

func verdict(rec *approval.Record) string {
	switch {
	case rec.Status == approval.Denied:
		return "Denied"
	case rec.Status == approval.Expired:
		return "The request expired"
	case rec.Status != approval.Allowed:
		return "Cancelled"
	case rec.Decision == approval.AllowAlways:
		return "Allowed" + cmp.Or(Lifetime(rec.Granted), " always")
	case rec.Cause == approval.ByPolicy || rec.Cause == approval.NoRoute:
		return "Allowed"
	}
	return "Allowed once"
}

func aside(text string) string {
	if text == "" {
		return ""
	}
	return " (" + visible.Line(text) + ")"
}

// Comment completes an ending with the reason that was given, if any.
func Comment(rec *approval.Record) string {
	if rec.Comment() == "" {
		return ""
	}
	if rec.Cause == approval.ByGrant { // the reason names the grant
		return ": " + visible.Line(rec.Comment())
	}
	return ". Reason: " + visible.Line(rec.Comment())
}

// Progress counts the votes of a request that needs several, and is otherwise empty.
func Progress(rec *approval.Record) string {
	if rec.Terms == nil || rec.Terms.Quorum < 2 && len(rec.Terms.Demands) < 2 {
		return ""
	}
	missing := max(1, rec.Terms.Quorum-len(rec.Votes))
	text := fmt.Sprintf("%d of %d approvals", len(rec.Votes), len(rec.Votes)+missing)
	if len(rec.Votes) > 0 {
		text += " (" + voters(rec) + ")"
	}
	return text + "; waiting for " + cmp.Or(visible.Line(rec.Awaits()), strconv.Itoa(missing)+" more")
}

func voters(rec *approval.Record) string {
	names := make([]string, len(rec.Votes))
	for i, vote := range rec.Votes {
		names[i] = Who(vote.By)
	}
	return strings.Join(names, ", ")
}

// Who names an actor: "Ana (telegram:42)". The id is always there, since anyone can take any name.
func Who(a approval.Actor) string {
	id := visible.Line(strings.Trim(string(a.Channel)+":"+string(a.User), ":"))
	if name := cmp.Or(string(a.Person), a.Name); name != "" && name != string(a.User) {
		return Shorten(visible.Line(name), MaxName) + " (" + id + ")"
	}
	return id
}

// Lifetime is " for 1 hour in this session", or empty for a grant with no limit.
func Lifetime(terms *approval.GrantTerms) (text string) {
	if terms != nil && terms.For != 0 {
		text = " for " + spoken(time.Duration(terms.For))
	}
	if terms != nil && terms.Session {
		text += " in this session"
	}
	return text
}

// spoken writes a length of time in the largest unit that measures it exactly.
func spoken(d time.Duration) string {
	unit, name := time.Second, "second"
	switch {
	case d < time.Second:
		return d.String()
	case d%(24*time.Hour) == 0:
		unit, name = 24*time.Hour, "day"
	case d%time.Hour == 0:
		unit, name = time.Hour, "hour"
	case d%time.Minute == 0:
		unit, name = time.Minute, "minute"
	}
	if d/unit != 1 {
		name += "s"
	}
	return strconv.FormatInt(int64(d/unit), 10) + " " + name
}

// Roughly writes a length of time in its largest unit, rounded: "3 minutes".
func Roughly(d time.Duration) string {
	switch {
	case d >= 36*time.Hour:
		return spoken(d.Round(24 * time.Hour))
	case d >= 90*time.Minute:
		return spoken(d.Round(time.Hour))
	case d >= 90*time.Second:
		return spoken(d.Round(time.Minute))
	}
	return spoken(max(d.Round(time.Second), time.Second))
}

// ExpiresIn counts from now, since a card can be sent long after it was asked for.
func ExpiresIn(created, expires time.Time) string {
	return "Expires in " + Roughly(min(time.Until(expires), expires.Sub(created)))
}

// Shorten cuts text to at most limit characters, and marks the cut.
func Shorten(text string, limit int) string {
	count, last := 0, 0
	for i := range text {
		if count == limit {
			return text[:last] + Ellipsis
		}
		count, last = count+1, i
	}
	return text
}

// Brief is text as one line of at most limit characters, for a list.
func Brief(text string, limit int) string { return Shorten(visible.Line(Shorten(text, limit)), limit) }
