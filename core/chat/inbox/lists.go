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
	// maxListed is how many lines of a list fit the smallest platform's one message.
	maxListed = 12
	// maxAgent is the most characters of an agent's name.
	maxAgent = 40
	// maxSummary is the most characters of a command or a question in a list.
	maxSummary = 80
	// historyReach bounds the search for the requests of somebody who has few.
	historyReach = 30 * 24 * time.Hour
)

// listing starts a response that is for the sender's eyes only.
func listing(title string) response {
	r := say(chat.Done, title)
	r.private = true
	return r
}

// add appends a line to the response's last block.
func (r *response) add(line string) { r.blocks[len(r.blocks)-1].Text += "\n" + line }

func count(n int, noun string) string {
	switch n {
	case 0:
		return "No " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// waitingList is one list of /pending.
type waitingList struct {
	lines []string
	// hidden counts what this chat may not be shown, or has no room for.
	hidden int
}

func (l *waitingList) add(show bool, id string, agent approval.AgentID, since time.Time, summary string) {
	if !show {
		l.hidden++
		return
	}
	l.lines = append(l.lines, fmt.Sprintf("%s  %s  %s  %s", id, wording.Brief(string(agent), maxAgent), time.Since(since).Round(time.Second), summary))
}

func (l *waitingList) len() int { return len(l.lines) + l.hidden }

// blocks shows at most room of the lines, under a title.
func (l *waitingList) blocks(title string, room int) []chat.Block {
	blocks, shown := []chat.Block{{Text: title}}, min(len(l.lines), room)
	if shown > 0 {
		blocks = append(blocks, chat.Block{Text: strings.Join(l.lines[:shown], "\n"), Code: true})
	}
	if shown < l.len() {
		blocks = append(blocks, chat.Block{Text: fmt.Sprintf("%d not shown here. Ask in a private chat, or run `bot pending`.", l.len()-shown)})
	}
	return blocks
}

// pending lists the requests and questions that wait for the sender, and then their own requests
// that wait for others. A group is shown only the requests that it has been sent.
func (h handler) pending(ctx context.Context) (response, error) {
	var forSender, forOthers waitingList
	questions, err := h.router.Questions(ctx, h.viewer(), wire.QuestionQuery{Open: true, Paging: wire.Paging{Limit: wire.MaxPage}})
	if err != nil {
		return response{}, err
	}
	for request, err := range h.router.VisibleInChat(ctx, h.chatter(), store.Filter{Status: approval.Pending}) {
		if err != nil {
			return response{}, err
		}
		list := &forSender
		if !request.Answerable {
			list = &forOthers
		}
		list.add(h.mayShow(request.Record), request.ID.Short(), request.Agent, request.CreatedAt, wording.Brief(request.Summary(), maxSummary))
	}
	for _, q := range questions.Items {
		if q.Kind != approval.KindTurn {
			forSender.add(h.alone(), string(q.ID), q.Agent, q.CreatedAt, string(q.Kind)+": "+card.Gist(q, maxSummary))
		}
	}
	r := say(chat.Done, "Nothing is waiting for you.")
	if forSender.len() > 0 {
		r.blocks = forSender.blocks(fmt.Sprintf("%d waiting for you.", forSender.len()), maxListed)
	}
	if forOthers.len() > 0 {
		title := fmt.Sprintf("%d of your own waiting for others.", forOthers.len())
		r.blocks = append(r.blocks, forOthers.blocks(title, max(0, maxListed-len(forSender.lines)))...)
	}
	return r, nil
}

// mayShow reports whether a response may give a request away: only its sender sees it, or the request's command goes to this conversation anyway.
func (h handler) mayShow(request *approval.Record) bool {
	here := outbox.Target(h.account.Platform, h.place())
	return h.alone() || slices.ContainsFunc(request.Deliveries, func(d approval.Delivery) bool {
		return d.Style != approval.Fallback && d.Channel == here.Channel && d.Account == here.Account && d.To == here.To
	})
}

// history lists the latest requests that have ended, or those of them that hold a text.
func (h handler) history(ctx context.Context, search string) (response, error) {
	r, listed := listing("The latest requests, newest first:"), 0
	for request, err := range h.router.VisibleInChat(ctx, h.chatter(), store.Filter{Ended: true, Search: search, Since: time.Now().Add(-historyReach)}) {
		if err != nil {
			return response{}, err
		}
		r.add(fmt.Sprintf("\n%s · %s · %s ago\n%s\n%s", request.ID.Short(), wording.Brief(string(request.Agent), maxAgent),
			wording.Roughly(time.Since(request.ResolvedAt)), "│ "+wording.Brief(request.Summary(), maxSummary), wording.Brief(wording.Outcome(request.Record), 2*maxSummary)))
		listed++
		if listed == maxListed/2 {
			break
		}
	}
	if listed == 0 {
		return listing("No such request has ended in the last 30 days."), nil
	}
	return r, nil
}

// grants lists the newest grants that the sender can see.
func (h handler) grants() response {
	grants := h.router.GrantsInChat(h.chatter())
	r := listing(count(len(grants), "grant") + ".")
	if len(grants) == 0 {
		return r
	}
	r.add("Take one back with " + h.typed("revoke ID") + ".")
	for _, g := range slices.Backward(grants[max(0, len(grants)-maxListed):]) {
		r.add("\n" + card.Grant(g, maxSummary))
	}
	if len(grants) > maxListed {
		r.add(fmt.Sprintf("\n%d older ones are not shown; `bot grants list` has them all.", len(grants)-maxListed))
	}
	return r
}

func (h handler) revoke(ctx context.Context, rest string) (response, error) {
	id, more := cutWord(rest)
	if id == "" || more != "" {
		return response{}, fault.New(fault.Invalid, "write it as %s, with one id from %s", h.typed("revoke ID"), h.typed("grants"))
	}
	grant, err := h.router.RevokeInChat(ctx, h.chatter(), approval.GrantID(normal(bareID(id))))
	if err != nil {
		return response{}, err
	}
	return say(chat.Done, "Revoked "+wording.Brief(string(grant.ID), maxSummary)+". What it covered asks again."), nil
}
