// Package terminal makes the terminal that runs the gateway a place to answer.
//
// It is an operator UI like the console, with the rights of an approve token. It shows one request
// or question at a time. A line typed just after the item on the screen was replaced answers
// nothing, since it may have been meant for the earlier one.
package terminal

import (
	"bufio"
	"cmp"
	"container/list"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"approvalbot/core"
	"approvalbot/core/auth"
	"approvalbot/core/chat/inbox"
	"approvalbot/core/fault"
	"approvalbot/core/mask"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// Foreground reports whether f is a terminal that this process may use without being stopped.
func Foreground(f *os.File) bool {
	group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// rereadWindow is how long after the item on the screen was replaced a typed answer is ignored.
const rereadWindow = 2 * time.Second

// screen is the terminal, as an operator UI.
type screen struct {
	router *core.Router
	caller auth.Caller
	out    io.Writer
	// queue holds items, oldest first. Its head is on the screen.
	queue  list.List
	queued map[itemID]*list.Element
	// replacedAt is when a request on the screen last ended elsewhere.
	replacedAt time.Time
}

// Attach makes the terminal a route at once. It then shows requests and questions one at a
// time, in the background, until ctx or the input ends.
func Attach(ctx context.Context, router *core.Router, user string, in io.Reader, out io.Writer) error {
	s := &screen{router: router, out: out, caller: auth.Caller{Token: auth.Token{ID: auth.TerminalID, Name: user, Scope: auth.Approve}, Via: "terminal"}}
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
func (s *screen) serve(ctx context.Context, updates <-chan core.Update, lines <-chan string) bool {
	s.reload(ctx)
	for {
		select {
		case update, open := <-updates:
			if !open {
				s.replacedAt = time.Now()
				return true
			}
			s.follow(update)
		case line, open := <-lines:
			if !open {
				fmt.Fprintln(s.out, "\nThe input has ended, so this terminal takes no more requests.")
				return false
			}
			s.answer(ctx, line)
		}
	}
}

func (s *screen) reload(ctx context.Context) {
	s.queue.Init()
	s.queued = map[itemID]*list.Element{}
	if err := cmp.Or(s.loadRequests(ctx), s.loadQuestions(ctx)); err != nil {
		fmt.Fprintln(s.out, "Cannot list what is waiting:", err)
	}
	s.show()
}

func (s *screen) loadRequests(ctx context.Context) error {
	for a, err := range s.router.Pending(ctx, s.caller, "") {
		if err != nil {
			return err
		}
		it := item{request: &a.Record}
		s.queued[it.id()] = s.queue.PushFront(it)
	}
	return nil
}

func (s *screen) loadQuestions(ctx context.Context) error {
	page, err := s.router.Questions(ctx, core.ViewerOf(s.caller), wire.QuestionQuery{Open: true, Paging: wire.Paging{Limit: wire.MaxPage}})
	for _, q := range page.Items {
		if it := (item{question: q}); it.waiting() {
			s.queued[it.id()] = s.queue.PushFront(it)
		}
	}
	return err
}

func (s *screen) follow(update core.Update) {
	it := item{update.Approval, update.Question}
	if it == (item{}) {
		return
	}
	switch place := s.queued[it.id()]; {
	case place == nil:
		if it.waiting() && (update.Type == audit.Requested || update.Type == audit.QuestionAsked) {
			s.queued[it.id()] = s.queue.PushBack(it)
			if s.queue.Len() == 1 {
				s.show()
			}
		}
	case it.waiting():
	case place == s.queue.Front():
		s.replacedAt = time.Now()
		fmt.Fprintln(s.out)
		s.finish(it)
	default:
		s.remove(it)
	}
}

func (s *screen) head() item { return s.queue.Front().Value.(item) }

func (s *screen) remove(it item) {
	s.queue.Remove(s.queued[it.id()])
	delete(s.queued, it.id())
}

func (s *screen) finish(it item) {
	fmt.Fprintln(s.out, it.outcome())
	s.remove(it)
	s.show()
}

func (s *screen) show() {
	if s.queue.Len() == 0 {
		return
	}
	fmt.Fprintf(s.out, "\n%s\n", s.head().text())
	s.prompt()
}

func (s *screen) prompt() {
	choices := s.head().keys()
	if s.queue.Len() > 1 {
		choices = append(choices, fmt.Sprintf("[s] skip (%d more)", s.queue.Len()-1))
	}
	fmt.Fprintf(s.out, "%s > ", strings.Join(choices, "  "))
}

func (s *screen) answer(ctx context.Context, line string) {
	if s.queue.Len() == 0 {
		fmt.Fprintln(s.out, "Nothing is waiting.")
		return
	}
	line = strings.TrimSpace(line)
	if strings.EqualFold(line, "s") || strings.EqualFold(line, "skip") {
		s.queue.MoveToBack(s.queue.Front())
		s.show()
		return
	}
	if time.Since(s.replacedAt) < rereadWindow {
		s.replacedAt = time.Time{}
		fmt.Fprintln(s.out, "The request changed as you typed. Read it, and answer again.")
		s.prompt()
		return
	}
	answered, err := s.submit(ctx, s.head(), line)
	if err != nil {
		fmt.Fprintln(s.out, mask.Line(err.Error()))
		s.prompt()
		return
	}
	s.finish(answered)
}

// submit answers an item with a typed line, and returns it as it then stands.
func (s *screen) submit(ctx context.Context, it item, line string) (item, error) {
	if it.question != nil {
		reply, err := inbox.ParseReply(it.question, line)
		if err != nil {
			return it, err
		}
		outcome, err := s.router.Reply(ctx, core.ViewerOf(s.caller), it.question.ID, reply)
		return item{question: outcome.Question}, err
	}
	answer, err := inbox.ParseAnswer(strings.Fields(line))
	if err != nil {
		return it, fault.New(fault.Invalid, "Type one of the letters, then Enter. A grant takes terms: a --for 30m --scope prefix")
	}
	outcome, err := s.router.Decide(ctx, s.caller, it.request.ID, answer)
	return item{request: outcome.Approval}, err
}
