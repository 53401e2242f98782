package inbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/approval/wording"
	"approvalbot/core/chat"
	"approvalbot/core/chat/card"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/fault"
	"approvalbot/core/store"
	"approvalbot/core/wire"
)

const (
	// activeFor is how long after it was last heard from a session counts as going on. Not every agent says when it quits.
	activeFor = 24 * time.Hour
	// maxSessions is how many sessions /status describes.
	maxSessions = 8
)

// activeSessions returns the sender's sessions that are going on, the most recently active first.
func (h handler) activeSessions(ctx context.Context) ([]*approval.Session, error) {
	page, err := h.router.Sessions(ctx, h.viewer(), wire.Paging{Limit: wire.MaxPage}, time.Now().Add(-activeFor))
	return slices.DeleteFunc(page.Items, func(s *approval.Session) bool { return s.State == approval.SessionEnded }), err
}

func (h handler) status(ctx context.Context) (response, error) {
	sessions, err := h.activeSessions(ctx)
	if err != nil {
		return response{}, err
	}
	gateway, err := h.router.Status(ctx)
	if err != nil {
		return response{}, err
	}
	r := listing(count(len(sessions), "session") + " in the last day.")
	if gateway.Freeze != nil {
		r.add("Frozen by " + wording.Who(gateway.Freeze.By) + ": nothing is allowed.")
	}
	for _, s := range sessions[:min(len(sessions), maxSessions)] {
		doing, err := h.doing(ctx, s)
		if err != nil {
			return response{}, err
		}
		r.add("\n" + card.Session(s) + "\n" + doing)
	}
	if len(sessions) > maxSessions {
		r.add(fmt.Sprintf("\n%d more are not shown; `bot sessions` lists them all.", len(sessions)-maxSessions))
	}
	return r, nil
}

// doing says what a session waits for, or else what it last did.
func (h handler) doing(ctx context.Context, s *approval.Session) (string, error) {
	state := card.SessionState(s)
	for request, err := range h.router.VisibleInChat(ctx, h.chatter(), store.Filter{Status: approval.Pending, Owner: &s.Owner, Agent: s.Agent, Session: string(s.Key)}) {
		if err != nil {
			return "", err
		}
		return "Waiting for approval " + request.ID.Short() + ": " + wording.Brief(request.Summary(), maxSummary), nil
	}
	questions, err := h.router.Questions(ctx, h.viewer(), wire.QuestionQuery{Open: true, Session: s.ID})
	if err != nil {
		return "", err
	}
	if len(questions.Items) > 0 {
		q := questions.Items[0]
		if q.Kind != approval.KindTurn {
			state = "Waiting for an answer to its " + string(q.Kind)
		}
		state += ". It says: " + card.Gist(q, maxSummary)
		if q.DeskOnly {
			return state, nil
		}
		return state + "\nReply with " + h.typed("answer "+string(q.ID)+" …"), nil
	}
	detail, err := h.router.Session(ctx, h.viewer(), s.ID, 1)
	if len(detail.Unasked) > 0 && detail.Unasked[0].Allowed {
		state += ". Last ran: " + wording.Brief(detail.Unasked[0].Command, maxSummary)
	}
	return state, err
}

// stop is /stop and /resume.
func (h handler) stop(ctx context.Context, text chat.Text, named string, stopped bool) (response, error) {
	id, err := h.sessionMeant(ctx, text, named, stopped)
	if err != nil {
		return response{}, err
	}
	s, err := h.router.SetStopped(ctx, h.viewer(), id, stopped)
	if err != nil {
		return response{}, err
	}
	name := fmt.Sprintf("%s (session %s)", wording.Brief(string(s.Agent), maxAgent), s.ID)
	if !stopped {
		return say(chat.Done, name+" may go on."), nil
	}
	return say(chat.Done, "Stopped "+name+". Its calls are refused until its next prompt (unless it is in a sandbox) or "+h.typed("resume "+string(s.ID))+
		". A command that is already running is not interrupted."), nil
}

// sessionMeant returns the session that a command names, or that it was typed in reply
// to, or else the only one that it could apply to.
func (h handler) sessionMeant(ctx context.Context, text chat.Text, named string, stopping bool) (approval.SessionID, error) {
	if named != "" {
		id, _ := cutWord(named)
		return approval.SessionID(bareID(id)), nil
	}
	d, err := h.repliedTo(ctx, text)
	if err != nil {
		return "", err
	}
	if d != nil && d.Session != 0 {
		shown, err := h.router.ShownBy(ctx, d)
		return shown.Session, err
	}
	if d != nil && outbox.IsCard(d) {
		return "", fault.New(fault.NotFound, "that card belongs to no session; %s stops every agent", h.typed("freeze"))
	}
	sessions, err := h.activeSessions(ctx)
	if err != nil {
		return "", err
	}
	sessions = slices.DeleteFunc(sessions, func(s *approval.Session) bool { return (s.Stopped != nil) == stopping })
	working := slices.DeleteFunc(slices.Clone(sessions), func(s *approval.Session) bool { return s.State != approval.SessionWorking })
	switch {
	case len(sessions) == 0 && stopping:
		return "", fault.New(fault.NotFound, "no session is running")
	case len(sessions) == 0:
		return "", fault.New(fault.NotFound, "no session is stopped")
	case len(sessions) == 1:
		return sessions[0].ID, nil
	case len(working) == 1 && stopping:
		return working[0].ID, nil
	}
	ids := make([]string, min(len(sessions), maxSessions))
	for i := range ids {
		ids[i] = string(sessions[i].ID)
	}
	return "", fault.New(fault.Ambiguous, "that could mean %s (%s); add the id of one, which %s describes",
		count(len(sessions), "session"), strings.Join(ids, ", "), h.typed("status"))
}

func (h handler) away(ctx context.Context, away bool) (response, error) {
	if err := h.router.SetAway(ctx, h.chatter(), away); err != nil {
		return response{}, err
	}
	if !away {
		return say(chat.Done, "Welcome back. The end of a turn is now sent only if it took long, if the agent finds nobody at the desk, or if you last steered its session from a chat."), nil
	}
	return say(chat.Done, "You are away. Each turn that your agents finish is sent to you, until "+h.typed("back")+" or your next prompt at the desk."), nil
}
