package chat

import (
	"context"
	"time"

	"approvalbot/core/approval"
)

// Sink takes one event. A nil error means that its effect is stored: confirm it
// to the platform only then. It may be called concurrently, and twice for one event.
type Sink func(context.Context, Event) (Reply, error)

// Event is something that a person did. Adapters drop what bots send, edited
// messages and removed reactions.
type Event struct {
	// ID is the platform's id for the event, by which core drops repeats.
	ID   string
	From Sender
	// In is where it happened. In a direct chat In.User is From.ID.
	In    Address
	Input Input
	// At is when the platform took the message, however late it is delivered. A Text that has a Root needs it.
	At time.Time
	// Inline means that the adapter shows the Reply itself, to the sender alone
	// where it can, as for a button or a slash command. Otherwise core posts it.
	Inline bool
}

// Sender is who the platform says acted.
type Sender struct {
	ID approval.UserID
	// Aliases are other canonical ids that the platform vouches are the same person.
	Aliases []approval.UserID
	Name    string
}

// Input is one of Text, Press and Reaction.
type Input interface{ input() }

// Text is a typed message.
type Text struct {
	// Body is what was typed, less any mention of the bot: "/approve@bot x" and
	// "@bot approve x" both arrive as "/approve x". The words of a reply stay words.
	Body string
	// ReplyTo is the message that this one quotes, if any. It may be anybody's.
	ReplyTo Ref
	// Root is the first message of the thread that this one was typed in, if any.
	// On a platform that has threads but no quotes, it is all that a reply says.
	Root Ref
}

// Press is a button press. On is the pressed message, if the platform says.
type Press struct {
	Token Token
	On    Ref
}

// Reaction is an emoji, as it arrived, put on the message that Send returned On for.
type Reaction struct {
	On    Ref
	Emoji string
}

func (Text) input()     {}
func (Press) input()    {}
func (Reaction) input() {}

// Reply answers an Inline event. Its Message fits Traits.MaxText and may be empty.
type Reply struct {
	Outcome Outcome
	Message Message
}

// Outcome classes a Reply, for platforms that acknowledge with a code.
type Outcome int

// What became of an event.
const (
	Ignored Outcome = iota
	Done
	TooLate
	Refused
	Invalid
)
