package e2e

import (
	"strings"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/chat"
	"approvalbot/internal/bottest"
)

// promptFor waits for the open prompt that shows text, in any chat.
func promptFor(tb testing.TB, fake adaptertest.Stage, text string) adaptertest.Message {
	tb.Helper()
	return fake.Await(tb, func(m adaptertest.Message) bool {
		return strings.Contains(m.Text, text) && strings.Contains(m.Text, "Expires at")
	})
}

// awaitEdit waits until a card shows text and has no buttons.
func awaitEdit(tb testing.TB, fake adaptertest.Stage, card adaptertest.Message, text string) adaptertest.Message {
	tb.Helper()
	return fake.Await(tb, func(m adaptertest.Message) bool {
		return m.ID == card.ID && len(m.Buttons) == 0 && strings.Contains(m.Text, text)
	})
}

func TestAllowOnceRunsTheCommandAndClosesTheCard(t *testing.T) {
	t.Parallel()
	g, tg := bottest.StartTelegram(t, "")
	run := g.Bot("run", "--", "touch", "x")
	card := promptFor(t, tg, "touch x")
	if card.To != (chat.Address{User: tg.User(0)}) {
		t.Errorf("the card went to %+v", card.To)
	}

	if answer := tg.Press(tg.User(1), card, "Allow once").AwaitAnswer(t); !strings.Contains(answer, "not allowed") {
		t.Errorf("a stranger was told %q", answer)
	}
	g.Bot("pending").Expect(0, "touch x")
	if g.Exists("x") {
		t.Fatal("a stranger's tap ran the command")
	}

	tg.Press(tg.User(0), card, "Allow once")
	run.Expect(0, "telegram")
	if !g.Exists("x") {
		t.Error("the command did not run")
	}
	awaitEdit(t, tg, card, "Allowed once by")
	if answer := tg.Press(tg.User(0), card, "Deny").AwaitAnswer(t); !strings.Contains(answer, "Already decided") || !strings.Contains(answer, "Allowed once") {
		t.Errorf("a late tap was told %q", answer)
	}
}
