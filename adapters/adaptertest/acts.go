package adaptertest

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Act is something that a person does. One of Text, Value and Emoji is set.
type Act struct {
	// ID is a decimal number that Do assigns, from 1. A repeat has the same one.
	ID   string
	From approval.UserID
	In   chat.Address
	// At is when the platform took it. Do makes a zero one the present.
	At time.Time

	// Text is typed. Where the platform demands that it mention the bot, or be a
	// registered command, the fake sends it that way.
	Text string
	// Value is that of the button pressed on On, and Emoji a reaction put on it.
	// With Text, On is the message that is replied to.
	Value, Emoji string
	On           Message

	// Bot marks the sender as a bot. Where the platform has no such mark, the fake
	// makes it the account's own message.
	Bot bool
	// Edited makes Text the edit of an earlier message, and Emoji a removal.
	Edited bool
}

// Receipt follows an act.
type Receipt struct {
	Act Act
	// At is when the act was handed to the platform.
	At time.Time

	core                *Core
	confirmed, answered bool
	answer              string
}

// Do performs an act.
func (c *Core) Do(act Act) *Receipt {
	c.mu.Lock()
	c.acts++
	act.ID = strconv.Itoa(c.acts)
	c.mu.Unlock()
	if act.At.IsZero() {
		act.At = time.Now()
	}
	return c.emit(act)
}

// Repeat delivers an act again under the same event id.
func (c *Core) Repeat(r *Receipt) *Receipt { return c.emit(r.Act) }

func (c *Core) emit(act Act) *Receipt {
	r := &Receipt{Act: act, At: time.Now(), core: c}
	c.mu.Lock()
	c.receipts[act.ID] = r
	c.mu.Unlock()
	c.wire.Emit(act)
	return r
}

// Type types text in a group or thread, or with a zero address in the sender's DM.
func (c *Core) Type(from approval.UserID, in chat.Address, text string) *Receipt {
	return c.Do(Act{From: from, In: seenBy(from, in), Text: text})
}

// Reply answers a message in words: with a quote, or else in its thread.
func (c *Core) Reply(from approval.UserID, to Message, text string) *Receipt {
	return c.Do(Act{From: from, In: seenBy(from, to.To), On: to, Text: text})
}

// Press presses the button with the given label, as it was in that copy of the message.
func (c *Core) Press(from approval.UserID, on Message, label string) *Receipt {
	i := slices.IndexFunc(on.Buttons, func(b Button) bool { return b.Label == label })
	if i < 0 {
		c.tb.Errorf("no button %q among %v", label, on.Buttons)
		return &Receipt{core: c}
	}
	return c.Do(Act{From: from, In: seenBy(from, on.To), On: on, Value: on.Buttons[i].Value})
}

// React puts an emoji on a message.
func (c *Core) React(from approval.UserID, on Message, emoji string) *Receipt {
	return c.Do(Act{From: from, In: seenBy(from, on.To), On: on, Emoji: emoji})
}

// seenBy makes a direct chat the actor's own, the only one in which they can act.
func seenBy(user approval.UserID, in chat.Address) chat.Address {
	if in.Direct() {
		in.User = user
	}
	return in
}

// Confirm is for a fake to record that the bot acknowledged an act.
func (c *Core) Confirm(actID string) { c.note(actID, func(r *Receipt) { r.confirmed = true }) }

// Answer is for a fake to record the bot's inline answer to an act, even an empty one.
func (c *Core) Answer(actID, text string) {
	c.note(actID, func(r *Receipt) { r.answered, r.answer = true, text })
}

func (c *Core) note(actID string, mutate func(*Receipt)) {
	c.change(func() {
		if r := c.receipts[actID]; r != nil {
			mutate(r)
		}
	})
}

// Confirmed reports whether the bot has acknowledged the act.
func (r *Receipt) Confirmed() bool {
	r.core.mu.Lock()
	defer r.core.mu.Unlock()
	return r.confirmed
}

// AwaitConfirmed waits until it has.
func (r *Receipt) AwaitConfirmed(tb testing.TB) {
	tb.Helper()
	r.core.await(tb, "the event to be confirmed", func() bool { return r.confirmed })
}

// WaitAnswer is AwaitAnswer for a caller that can do without one.
func (r *Receipt) WaitAnswer(ctx context.Context) (text string, err error) {
	err = r.core.until(ctx, func() bool {
		text = r.answer
		return r.answered
	})
	return text, err
}

// AwaitAnswer waits for the inline answer to a press or a slash command.
func (r *Receipt) AwaitAnswer(tb testing.TB) (text string) {
	tb.Helper()
	r.core.await(tb, "the private answer", func() bool {
		text = r.answer
		return r.answered
	})
	return text
}
