// Package terminal makes the terminal that runs the gateway a place to answer.
package terminal

import (
	"bufio"
	"container/list"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"approvalbot/core"
	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat/card"
	"approvalbot/core/chat/inbox"
	"approvalbot/core/mask"
	"approvalbot/core/store/audit"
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
	// queue holds records, oldest first. Its head is on the screen.
	queue  list.List
	queued map[approval.ID]*list.Element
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
	s.queue.Init()
	s.queued = map[approval.ID]*list.Element{}
	for q := (wire.Query{Status: approval.Pending, Limit: wire.MaxPage}); ; {
		page, err := s.router.List(ctx, s.caller, q)
		if err != nil {
			fmt.Fprintln(s.out, "Cannot list the pending requests:", err)
		}
		for _, record := range page.Items {
			s.queued[record.ID] = s.queue.PushFront(record)
		}
		if q.Cursor = page.NextCursor; q.Cursor == "" {
			break
		}
	}
	s.show()
}

func (s *session) follow(update core.Update) {
	record := update.Approval
	if record == nil {
		return
	}
	switch place := s.queued[record.ID]; {
	case place == nil:
		if update.Type == audit.Requested && !core.Ended(record) {
			if s.queued[record.ID] = s.queue.PushBack(record); s.queue.Len() == 1 {
				s.show()
			}
		}
	case update.Type != audit.Resolved:
	case place == s.queue.Front():
		s.vanished = time.Now()
		fmt.Fprintln(s.out)
		s.finish(record)
	default:
		s.remove(record.ID)
	}
}

func (s *session) head() *approval.Record { return s.queue.Front().Value.(*approval.Record) }

func (s *session) remove(id approval.ID) {
	s.queue.Remove(s.queued[id])
	delete(s.queued, id)
}

func (s *session) finish(record *approval.Record) {
	fmt.Fprintf(s.out, "%s: %s\n", record.ID.Short(), card.Outcome(record))
	s.remove(record.ID)
	s.show()
}

func (s *session) show() {
	if s.queue.Len() == 0 {
		return
	}
	fmt.Fprintf(s.out, "\n%s\n", card.Text(s.head()))
	s.prompt()
}

func (s *session) prompt() {
	keys := map[approval.Decision]string{approval.AllowOnce: "[y] allow once", approval.AllowAlways: "[a] allow always", approval.Deny: "[n] deny, or n REASON"}
	var choices []string
	for _, decision := range s.head().AllowedDecisions {
		choices = append(choices, keys[decision])
	}
	if s.queue.Len() > 1 {
		choices = append(choices, fmt.Sprintf("[s] skip (%d more)", s.queue.Len()-1))
	}
	fmt.Fprintf(s.out, "%s > ", strings.Join(choices, "  "))
}

func (s *session) answer(ctx context.Context, words []string) {
	if s.queue.Len() == 0 {
		fmt.Fprintln(s.out, "Nothing is waiting.")
		return
	}
	if len(words) == 1 && (strings.EqualFold(words[0], "s") || strings.EqualFold(words[0], "skip")) {
		s.queue.MoveToBack(s.queue.Front())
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
		outcome, err := s.router.Decide(ctx, s.caller, s.head().ID, answer)
		if err == nil {
			s.finish(outcome.Approval)
			return
		}
		fmt.Fprintln(s.out, mask.Line(err.Error()))
	}
	s.prompt()
}
