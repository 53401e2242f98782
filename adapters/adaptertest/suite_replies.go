package adaptertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"approvalbot/core/chat"
)

// words start with the name of a command, and must still arrive as words.
const words = "stop, and use <yarn> & 😀"

// checkWords waits for the event of a person's reply, and returns its text.
func (r *Rig) checkWords(receipt *Receipt) chat.Text {
	r.tb.Helper()
	event := r.Next()
	text, _ := event.Input.(chat.Text)
	if text.Body != words || event.From.ID != receipt.Act.From || event.In.Conversation() != receipt.Act.In.Conversation() {
		r.tb.Errorf("%+v arrived as %+v", receipt.Act.In, event)
	}
	return text
}

func replyArrives(t *testing.T, r *Rig) {
	for _, card := range r.cardsFromBeforeARestart() {
		in := card.shown.To
		text := r.checkWords(r.fake.Reply(r.actor(in), card.shown, words))
		named := text.ReplyTo
		if r.fake.Quirks().RepliesInThreads {
			if in.Thread != "" {
				continue
			}
			named = text.Root
		}
		if named != card.ref {
			t.Errorf("in %+v a reply to %q arrived as %+v", in, card.ref, text)
		}
	}
}

func threadHoldsConversation(t *testing.T, r *Rig) {
	threader, ok := r.Adapter.(chat.Threader)
	if !ok {
		t.Skip("the platform has no threads that a bot can open")
	}
	var opened int
	for _, place := range slices.Compact([]chat.Address{r.dm(), r.fake.Group(0), r.fake.Thread(0).Conversation()}) {
		root, first := r.Send(place, Card("make deploy"))
		thread, err := threader.Thread(t.Context(), place, root, strings.Repeat("A long title. ", 20))
		if err != nil {
			checkClass(t, "Thread in a chat that has none", err, true)
			continue
		}
		opened++
		again, err := threader.Thread(t.Context(), place, root, "")
		if again != thread || thread == place || err != nil {
			t.Errorf("%+v has the thread %+v, and then %+v, %v", place, thread, again, err)
		}
		card := Card("make test")
		ref, shown := r.Send(thread, card)
		if shown.To != thread {
			t.Errorf("a card for %+v, under %s, arrived in %+v", thread, first.ID, shown.To)
		}
		text := r.checkWords(r.fake.Type(r.actor(place), thread, words))
		if text.Root != root || text.ReplyTo != "" {
			t.Errorf("words under %q arrived as %+v", root, text)
		}
		r.fake.Type(r.actor(place), thread, "/stop")
		if command := r.Next(); command.Input != (chat.Text{Body: "/stop", Root: root}) {
			t.Errorf("a command under %q arrived as %+v", root, command)
		}
		written := time.Now().Add(-time.Minute).Truncate(time.Millisecond)
		r.fake.Do(Act{From: r.actor(place), In: thread, Text: words, At: written})
		if late := r.Next(); !late.At.Equal(written) {
			t.Errorf("words written at %v arrived dated %v", written, late.At)
		}
		if r.Adapter.Traits().Buttons {
			r.checkEvent(r.fake.Press(r.actor(place), shown, card.Actions[0].Label), chat.Press{Token: card.Actions[0].Token, On: ref})
		}
	}
	if opened == 0 {
		t.Error("no chat has threads")
	}
}

func optionsArrive(t *testing.T, r *Rig) {
	traits := r.Adapter.Traits()
	question := Plain("Which one?")
	for n := range chat.MaxActions {
		label := fmt.Sprintf("%02d <!here> *語* @all &amp; ", n)
		label += strings.Repeat("語", chat.MaxLabel-utf8.RuneCountInString(label))
		question.Actions = append(question.Actions, chat.Action{Label: label, Token: chat.Token(fmt.Sprintf("%048d", n))})
	}
	ref, shown := r.Send(r.dm(), question)
	r.checkShows(shown, question)
	if !traits.Buttons {
		return
	}
	if len(shown.Buttons) != chat.MaxActions {
		t.Fatalf("%d options have %d buttons", chat.MaxActions, len(shown.Buttons))
	}
	if r.fake.Quirks().PressNamesNoMessage {
		ref = ""
	}
	for n, option := range question.Actions {
		label := shown.Buttons[n].Label
		numbered := traits.ShortLabels && strings.HasPrefix(label, fmt.Sprint(n+1, ". "))
		if label != option.Label && !numbered {
			t.Errorf("the option %q has the button %q", option.Label, label)
		}
		r.checkEvent(r.fake.Press(r.fake.User(0), shown, label), chat.Press{Token: option.Token, On: ref})
	}
}
