package inbox

import (
	"context"
	"slices"
	"time"

	"approvalbot/core"
	"approvalbot/core/chat"
	"approvalbot/core/store"
)

// typingTime is how long before it was sent a reply may have been begun.
const typingTime = 5 * time.Minute

// wordsInThread gives words that name only a thread to its one open card, unless they may have
// been written for another. With none open they go to the latest, which refuses them and says why.
func (h handler) wordsInThread(ctx context.Context, root *store.Delivery, text chat.Text) (response, error) {
	h.outbox.AwaitSends(ctx, h.account.Account)
	cards, open, err := h.threadCards(ctx, root)
	switch {
	case err != nil:
		return response{}, err
	case len(cards) == 0:
		return h.unaddressed(ctx, text)
	case len(open) == 0:
		return h.wordsTo(ctx, cards[len(cards)-1].Delivery, text.Body)
	case len(open) > 1:
		return h.askWhich("several cards here are waiting"), nil
	}
	waiting, written := open[0], h.writtenAt(root)
	var why string
	switch {
	case waiting.SentAt.After(written):
		why = "you wrote this before the card that is now waiting had arrived"
	case slices.ContainsFunc(cards, func(c core.SessionCard) bool { return h.endedUnnoticed(c, written) }):
		why = "another card here has only just ended, and you may have meant that one"
	default:
		return h.wordsTo(ctx, waiting.Delivery, text.Body)
	}
	command := "answer "
	if waiting.Approval != 0 {
		command = "deny "
	}
	return say(chat.TooLate, "Nothing was sent, because "+why+". If it is for the waiting card, send "+h.typed(command+waiting.ID+" your words")+"."), nil
}

// threadCards returns the recent cards of the thread that the event is in, oldest first, and those of them that are open.
func (h handler) threadCards(ctx context.Context, root *store.Delivery) (cards, open []core.SessionCard, err error) {
	cards, err = h.router.SessionCards(ctx, root)
	cards = slices.DeleteFunc(cards, func(c core.SessionCard) bool { return c.Seq != root.Seq && !sameThread(c.Address(), h.In) })
	for _, c := range cards {
		// After a crash in mid-send a chat can hold two copies of one card.
		isCopy := slices.ContainsFunc(open, func(other core.SessionCard) bool { return other.ID == c.ID })
		if c.EndedAt.IsZero() && !isCopy {
			open = append(open, c)
		}
	}
	return cards, open, err
}

// sameThread compares two addresses in one chat. On some platforms a thread is a room of its own.
func sameThread(a, b chat.Address) bool {
	return a.Thread == b.Thread && (a.Thread != "" || a.Room == b.Room)
}

// writtenAt is the event's own time. One from before its thread began, or from the
// future, shows that the platform's clock and ours disagree, so the present stands in.
func (h handler) writtenAt(root *store.Delivery) time.Time {
	now := time.Now()
	if h.At.IsZero() || h.At.Before(root.SentAt) || h.At.After(now) {
		return now
	}
	return h.At
}

// endedUnnoticed reports whether a card may have ended while the sender was writing a reply to it.
// They know of an ending that was their own doing.
func (h handler) endedUnnoticed(c core.SessionCard, written time.Time) bool {
	if c.SentAt.After(written) || c.EndedAt.Before(written.Add(-typingTime)) {
		return false
	}
	by, sender := c.EndedBy, h.actor()
	own := by != nil && (by.Channel == sender.Channel && by.User == sender.User || by.Person != "" && by.Person == sender.Person)
	return !own || c.EndedAt.After(written)
}
