package adaptertest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const typedApproval = "/approve k7m2 allow-once"

// checkEvent waits for the event of an act, and for its answer if that is inline.
func (r *Rig) checkEvent(receipt *Receipt, want chat.Input) chat.Event {
	r.tb.Helper()
	act, event := receipt.Act, r.Next()
	// Not every platform says which thread a reaction was made in.
	inPlace := event.In == act.In || act.Emoji != "" && event.In == act.In.Conversation()
	if text, ok := event.Input.(chat.Text); ok && act.In == r.fake.Thread(0) {
		text.Root = "" // that thread starts at no message of the bot's
		event.Input = text
	}
	if event.ID == "" || event.From.ID != act.From || !inPlace || event.Input != want {
		r.tb.Errorf("got %+v, want %+v from %s in %+v", event, want, act.From, act.In)
	}
	if event.Inline {
		if got := receipt.AwaitAnswer(r.tb); !strings.Contains(got, Answer) && !r.fake.Quirks().SilentAnswers {
			r.tb.Errorf("the inline answer is %q, want %q", got, Answer)
		}
	}
	return event
}

// actor is who answers in a place: in a group, somebody that the config does not name.
func (r *Rig) actor(in chat.Address) approval.UserID {
	if in.Direct() {
		return in.User
	}
	return r.fake.User(1)
}

type sentCard struct {
	chat.Message
	ref   chat.Ref
	shown Message
}

// cardsFromBeforeARestart sends a card to each place. The one restart comes before
// any event, since a platform may repeat the last one to a new listener.
func (r *Rig) cardsFromBeforeARestart() []sentCard {
	var cards []sentCard
	for _, place := range r.places() {
		card := sentCard{Message: Card("make deploy")}
		card.ref, card.shown = r.Send(place, card.Message)
		cards = append(cards, card)
	}
	r.Restart()
	return cards
}

func pressArrives(t *testing.T, r *Rig) {
	if !r.Adapter.Traits().Buttons {
		t.Skip("the platform has no buttons")
	}
	for _, card := range r.cardsFromBeforeARestart() {
		if r.fake.Quirks().PressNamesNoMessage {
			card.ref = ""
		}
		for _, action := range card.Actions {
			r.checkEvent(r.fake.Press(r.actor(card.shown.To), card.shown, action.Label), chat.Press{Token: action.Token, On: card.ref})
		}
	}
}

func reactionArrives(t *testing.T, r *Rig) {
	reactions := r.Adapter.Traits().Reactions
	if len(reactions) == 0 {
		t.Skip("the platform takes no reactions")
	}
	for _, card := range r.cardsFromBeforeARestart() {
		for _, emoji := range []string{reactions[approval.Deny], "👍🏽"} {
			r.checkEvent(r.fake.React(r.actor(card.shown.To), card.shown, emoji), chat.Reaction{On: card.ref, Emoji: emoji})
		}
	}
}

func textArrives(_ *testing.T, r *Rig) {
	for _, place := range r.places() {
		r.checkEvent(r.fake.Type(r.actor(place), place, typedApproval), chat.Text{Body: typedApproval})
	}
	const chatter = "is a < b && c > d? 😀"
	r.checkEvent(r.fake.Type(r.fake.User(0), r.dm(), chatter), chat.Text{Body: chatter})
}

func repeatHasSameID(t *testing.T, r *Rig) {
	receipt := r.fake.Type(r.fake.User(0), r.dm(), typedApproval)
	first := r.checkEvent(receipt, chat.Text{Body: typedApproval})
	r.fake.Repeat(receipt)
	r.fake.Type(r.fake.User(0), r.dm(), "/pending")
	// The adapter may drop the repeat itself.
	for {
		event := r.Next()
		repeat := event.Input == first.Input
		if repeat != (event.ID == first.ID) {
			t.Errorf("%+v came after %+v", event, first)
		}
		if !repeat {
			return
		}
	}
}

func botsAndEditsAreDropped(_ *testing.T, r *Rig) {
	emoji := r.Adapter.Traits().Reactions[approval.AllowOnce]
	for _, place := range r.places() {
		_, card := r.Send(place, Card("make deploy"))
		acts := []Act{{Text: typedApproval, Bot: true}, {Text: typedApproval, Edited: true}}
		if emoji != "" {
			acts = append(acts, Act{Emoji: emoji, Bot: true}, Act{Emoji: emoji, Edited: true})
		}
		if len(card.Buttons) > 0 {
			acts = append(acts, Act{Value: card.Buttons[0].Value, Bot: true})
		}
		for _, act := range acts {
			act.From, act.In = r.fake.User(0), place
			if act.Text == "" {
				act.On = card
			}
			r.fake.Do(act)
		}
	}
	r.CheckQuiet()
}

func malformedEventsAreSurvived(_ *testing.T, r *Rig) {
	r.fake.Garble()
	r.CheckQuiet()
}

func confirmedOnceStored(t *testing.T, r *Rig) {
	if !r.fake.Quirks().Redelivers {
		t.Skip("the platform delivers an event once")
	}
	entered, results := make(chan struct{}, 2), make(chan error, 2)
	r.SetSink(func(ctx context.Context, _ chat.Event) (chat.Reply, error) {
		entered <- struct{}{}
		select {
		case err := <-results:
			return chat.Reply{}, err
		case <-ctx.Done():
			return chat.Reply{}, ctx.Err()
		}
	})
	t.Cleanup(func() { close(results) })
	results <- errors.New("the disk is full")
	receipt := r.fake.Type(r.fake.User(0), r.dm(), "yes please")
	first := r.Next()
	<-entered
	select {
	case <-entered:
	case <-r.drops:
		receive(t, entered, "the event to come again")
	case <-time.After(Patience):
		t.Fatal("the event did not come again")
	}
	if receipt.Confirmed() {
		t.Error("the event was confirmed before it was stored")
	}
	results <- nil
	if again := r.Next(); again.ID != first.ID {
		t.Errorf("%+v came again as %+v", first, again)
	}
	receipt.AwaitConfirmed(t)
}

func dropIsReported(t *testing.T, r *Rig) {
	if _, ok := r.Adapter.(chat.Listener); !ok {
		t.Skip("the platform holds no connection")
	}
	r.fake.AwaitListener(t)
	// net/http repeats a GET by itself when a kept-alive connection breaks, so one break may not do.
	restore := r.fake.Unplug()
	err := r.Dropped()
	r.Stop()
	restore()
	checkClass(t, "Listen", err, false)
	r.CheckNoSecret(fmt.Sprint(err))
	r.Listen()
	r.checkEvent(r.fake.Type(r.fake.User(0), r.dm(), typedApproval), chat.Text{Body: typedApproval})
}
