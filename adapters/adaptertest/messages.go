package adaptertest

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"approvalbot/core/chat"
)

// Message is something that the bot posted, as it stands now.
type Message struct {
	// ID is the platform's id, unique across chats. Post numbers it if it is empty.
	ID string
	To chat.Address
	// Text is what a person reads, once the platform has undone escapes and markup.
	Text    string
	Buttons []Button
	// Reactions are the emoji that the bot put on it.
	Reactions []string
	// Fired lists each mention, preview or piece of markup that the text set off.
	Fired []string
	// ReplyTo is the ID of the message that this one quotes.
	ReplyTo string
	// File is its attachment, if it has a Name.
	File chat.File
	// Time is the moment that it shows in the reader's own zone.
	Time time.Time
	// Raw is whatever else the fake needs to remember.
	Raw []byte

	Deleted bool
	SentAt  time.Time
}

// Button is one button of a Message. Value is what the platform sends back.
type Button struct{ Label, Value string }

// Containing matches a message in one place that shows text.
func Containing(in chat.Address, text string) func(Message) bool {
	return func(m Message) bool { return m.To == in && strings.Contains(m.Text, text) }
}

// Post is for a fake to record a message that it accepted.
func (c *Core) Post(m Message) Message {
	m.SentAt = time.Now()
	c.change(func() {
		n := len(c.messages)
		if m.ID == "" {
			m.ID = strconv.Itoa(n + 1)
		}
		c.index[m.ID] = n
		c.messages = append(c.messages, m)
		c.changes = append(c.changes, n)
	})
	return m
}

// Seed is for a fake to record the bot's own reaction.
func (c *Core) Seed(id, emoji string) {
	c.Edit(id, func(m *Message) { m.Reactions = append(slices.Clip(m.Reactions), emoji) })
}

// Unseed is for a fake to record that the bot took its reaction back.
func (c *Core) Unseed(id, emoji string) {
	c.Edit(id, func(m *Message) {
		m.Reactions = slices.DeleteFunc(slices.Clone(m.Reactions), func(e string) bool { return e == emoji })
	})
}

// Edit is for a fake to record a change to a message. It reports whether the message exists.
func (c *Core) Edit(id string, mutate func(*Message)) (m Message, found bool) {
	c.change(func() {
		var n int
		n, found = c.index[id]
		if found {
			mutate(&c.messages[n])
			m = c.messages[n]
			c.changes = append(c.changes, n)
		}
	})
	return m, found
}

// Messages returns all that the bot posted, oldest first. Private answers are on Receipts.
func (c *Core) Messages() []Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.messages)
}

// Message looks one up by its ID.
func (c *Core) Message(id string) (Message, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, found := c.index[id]
	if !found {
		return Message{}, false
	}
	return c.messages[n], true
}

// Mark is a moment in the fake's history. Zero is its start.
type Mark int

// Mark returns the present moment. Waiting from it skips all earlier messages.
func (c *Core) Mark() Mark {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Mark(len(c.changes))
}

// Wait returns the first message posted or changed since the mark that matches.
// Match sees each change once, and must not call the fake.
func (c *Core) Wait(ctx context.Context, since Mark, match func(Message) bool) (Message, error) {
	var m Message
	err := c.until(ctx, func() bool {
		for ; int(since) < len(c.changes); since++ {
			if next := c.messages[c.changes[since]]; match(next) {
				m = next
				return true
			}
		}
		return false
	})
	return m, err
}

// WaitOn waits for the message with the given ID to match.
func (c *Core) WaitOn(ctx context.Context, id string, match func(Message) bool) (Message, error) {
	var m Message
	err := c.until(ctx, func() bool {
		n, found := c.index[id]
		found = found && match(c.messages[n])
		if found {
			m = c.messages[n]
		}
		return found
	})
	return m, err
}

// Await is Wait from the start, and fails the test after Patience.
func (c *Core) Await(tb testing.TB, match func(Message) bool) Message {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	defer cancel()
	m, err := c.Wait(ctx, 0, match)
	if err != nil {
		all := c.Messages()
		for _, m := range all[max(0, len(all)-10):] {
			tb.Logf("in %+v: %.300q %v", m.To, m.Text, m.Buttons)
		}
		tb.Fatalf("none of %d messages matched: %v", len(all), err)
	}
	return m
}
