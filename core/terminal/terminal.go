// Package terminal makes the terminal that runs the gateway a place to answer.
package terminal

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/audit"
	"approvalbot/core/auth"
	"approvalbot/core/card"
	"approvalbot/core/inbox"
	"approvalbot/core/mask"
	"approvalbot/core/wire"
)

// Foreground reports whether f is a terminal that this process may use without being stopped.
func Foreground(f *os.File) bool {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// glance is how long after one request gave way to another a typed answer may have been meant for the first.
const glance = 2 * time.Second

type session struct {
	router *core.Router
	caller auth.Caller
	out    io.Writer
	// queue is oldest first. Its head is on the screen.
	queue []*approval.Record
	// vanished is when a request on the screen last ended elsewhere.
	vanished time.Time
}

// Attach makes the terminal a route at once. It then shows requests one at a
// time, in the background, until ctx or the input ends.
func Attach(ctx context.Context, router *core.Router, user string, in io.Reader, out io.Writer) error {
	s := &session{router: router, out: out, caller: auth.Caller{Token: auth.Token{ID: "terminal", Name: user, Scope: auth.Approve}, Via: "terminal"}}
	ctx, detach := context.WithCancel(ctx)
	updates, err := router.Watch(ctx, s.caller)
	if err != nil {
		detach()
		return err
	}
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(in); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	go func() {
		defer detach()
		for err == nil && s.serve(ctx, updates, lines) && ctx.Err() == nil {
			updates, err = router.Watch(ctx, s.caller)
		}
	}()
	return nil
}

// serve reports whether it stopped only because it fell behind the updates.
func (s *session) serve(ctx context.Context, updates <-chan core.Update, lines <-chan string) bool {
	s.reload(ctx)
	for {
		select {
		case update, open := <-updates:
			if !open {
				s.vanished = time.Now()
				return true
			}
			s.follow(update)
		case line, open := <-lines:
			if !open {
				fmt.Fprintln(s.out, "\nThe input has ended, so this terminal takes no more requests.")
				return false
			}
			s.answer(ctx, strings.Fields(line))
		}
	}
}

func (s *session) reload(ctx context.Context) {
	s.queue = nil
	for q := (wire.Query{Status: approval.Pending, Limit: wire.MaxPage}); ; {
		page, err := s.router.List(ctx, s.caller, q)
		if err != nil {
			fmt.Fprintln(s.out, "Cannot list the pending requests:", err)
		}
		s.queue = append(s.queue, page.Items...)
		if q.Cursor = page.NextCursor; q.Cursor == "" {
			break
		}
	}
	slices.Reverse(s.queue)
	s.show()
}

func (s *session) follow(update core.Update) {
	record := update.Approval
	if record == nil {
		return
	}
	at := slices.IndexFunc(s.queue, func(r *approval.Record) bool { return r.ID == record.ID })
	switch {
	case update.Type == audit.Requested && at < 0 && !core.Ended(record):
		if s.queue = append(s.queue, record); len(s.queue) == 1 {
			s.show()
		}
	case update.Type == audit.Resolved && at == 0:
		s.vanished = time.Now()
		fmt.Fprintln(s.out)
		s.finish(record)
	case update.Type == audit.Resolved && at > 0:
		s.queue = slices.Delete(s.queue, at, at+1)
	}
}

func (s *session) finish(record *approval.Record) {
	fmt.Fprintf(s.out, "%s: %s\n", record.ID.Short(), card.Outcome(record))
	s.queue = s.queue[1:]
	s.show()
}

func (s *session) show() {
	if len(s.queue) == 0 {
		return
	}
	fmt.Fprintf(s.out, "\n%s\n", card.Text(s.queue[0]))
	s.prompt()
}

func (s *session) prompt() {
	keys := map[approval.Decision]string{approval.AllowOnce: "[y] allow once", approval.AllowAlways: "[a] allow always", approval.Deny: "[n] deny, or n REASON"}
	var choices []string
	for _, decision := range s.queue[0].AllowedDecisions {
		choices = append(choices, keys[decision])
	}
	if len(s.queue) > 1 {
		choices = append(choices, fmt.Sprintf("[s] skip (%d more)", len(s.queue)-1))
	}
	fmt.Fprintf(s.out, "%s > ", strings.Join(choices, "  "))
}

func (s *session) answer(ctx context.Context, words []string) {
	if len(s.queue) == 0 {
		fmt.Fprintln(s.out, "Nothing is waiting.")
		return
	}
	if len(words) == 1 && (strings.EqualFold(words[0], "s") || strings.EqualFold(words[0], "skip")) {
		s.queue = append(s.queue[1:], s.queue[0])
		s.show()
		return
	}
	answer, err := inbox.ParseAnswer(words)
	switch {
	case err != nil:
		fmt.Fprintln(s.out, "Type one of the letters, then Enter. A grant takes terms: a --for 30m --scope prefix")
	case time.Since(s.vanished) < glance:
		s.vanished = time.Time{}
		fmt.Fprintln(s.out, "The request changed as you typed. Read it, and answer again.")
	default:
		outcome, err := s.router.Decide(ctx, s.caller, s.queue[0].ID, answer)
		if err == nil {
			s.finish(outcome.Approval)
			return
		}
		fmt.Fprintln(s.out, mask.Line(err.Error()))
	}
	s.prompt()
}
