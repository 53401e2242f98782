package card

import (
	"cmp"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/mask/visible"
	"approvalbot/core/policy/exchange"
)

// Session names a session in a list: its id and asker, and below them what it is about.
func Session(s *approval.Session) string {
	c := textBlock(joinNames(visible.Line(string(s.ID)), asker(s.Agent, s.Host, s.Project)))
	c.identify(approval.Context{Title: wording.Shorten(s.Title, maxStake), Task: s.Task, Branch: s.Branch})
	return plainText(c)
}

// identify says which session is meant. One that has no title is known by its task.
func (c *content) identify(about approval.Context) {
	if about.Title == "" {
		c.line("Task", wording.Shorten(sentence(about.Task), maxStake))
	}
	c.session(about)
}

// SessionState says what a session was last known to be doing, and since when.
func SessionState(s *approval.Session) string {
	// quiet is how long a working session can go without a call before that is worth saying.
	const quiet = 5 * time.Minute
	ago := wording.Roughly(time.Since(s.UpdatedAt)) + " ago"
	switch {
	case s.State == approval.SessionEnded:
		return "Ended " + ago
	case s.Stopped != nil:
		return "Stopped by " + wording.Who(s.Stopped.By) + " " + wording.Roughly(time.Since(s.Stopped.At)) + " ago"
	case s.State == approval.SessionFailed:
		return "Its turn failed"
	case s.State == approval.SessionWaiting:
		return "Waiting for a prompt"
	case time.Since(s.UpdatedAt) > quiet:
		return "Working when last heard from, " + ago
	}
	return "Working for " + wording.Roughly(time.Since(s.TurnStartedAt))
}

// Gist is a question as one line of at most limit characters, for a list.
func Gist(q *approval.Question, limit int) string {
	return wording.Brief(strings.Join(strings.Fields(wording.Shorten(q.Text, 4*limit)), " "), limit)
}

// Covers says in words what a grant covers.
func Covers(g approval.Grant) string {
	switch {
	case g.Leave:
		return "outside the sandbox: " + cmp.Or(g.Summary, g.Pattern)
	case g.Summary != "":
		return g.Summary
	case g.Scope == approval.Prefix || g.Scope == approval.Program:
		return exchange.Command{Argv: append([]string{g.Pattern}, g.Args...)}.Display() + " …"
	case g.ArgPattern != "":
		return g.Pattern + " with arguments matching " + g.ArgPattern
	}
	return g.Pattern
}

// Grant describes a grant in two lines, with at most limit characters of what it covers.
func Grant(g approval.Grant, limit int) string {
	agent := wording.Brief(string(g.Agent), wording.MaxName)
	if g.Agent == approval.EveryAgent {
		agent = "every agent"
	}
	var session, left string
	if g.Session != "" {
		session = "one session"
	}
	if !g.ExpiresAt.IsZero() {
		left = wording.Roughly(time.Until(g.ExpiresAt)) + " left"
	}
	lasts := cmp.Or(joinNames(session, left), "no end")
	return joinNames(visible.Line(string(g.ID)), agent, pathTail(visible.Line(g.Dir)), lasts) + "\nCovers: " + wording.Brief(Covers(g), limit)
}
