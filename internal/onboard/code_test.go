package onboard

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

const lifetime = 10 * time.Minute

type typist struct {
	*Pairing
	t *testing.T
}

func (p typist) send(from approval.UserID, text string) {
	if _, err := p.Sink(p.t.Context(), chat.Event{From: chat.Sender{ID: from}, In: chat.Address{User: from}, Input: chat.Text{Body: text}}); err != nil {
		p.t.Error(err)
	}
}

func TestWhoBecomesTheOwner(t *testing.T) {
	const wrong = "AAAA-0000"
	guess := func(p typist, from approval.UserID) {
		for range 50 {
			p.send(from, wrong)
		}
	}
	for name, c := range map[string]struct {
		act   func(p typist, code string)
		owner approval.UserID
		err   error
	}{
		"the first to send it": {act: func(p typist, code string) { p.send("a", code); p.send("b", code) }, owner: "a"},
		"however it is typed": {act: func(p typist, code string) {
			p.send("a", "/start \u200e`"+strings.ToLower(strings.ReplaceAll(code, "-", " – "))+"`.")
		}, owner: "a"},
		"not after it expires":    {act: func(typist, string) {}, err: errExpired},
		"not while guessing":      {act: func(p typist, code string) { guess(p, "a"); p.send("a", code) }, err: errExpired},
		"after the pause":         {act: func(p typist, code string) { guess(p, "a"); time.Sleep(guessEvery + time.Second); p.send("a", code) }, owner: "a"},
		"despite another's guess": {act: func(p typist, code string) { guess(p, "b"); p.send("a", code) }, owner: "a"},
		"despite small talk": {act: func(p typist, code string) {
			for range 50 {
				p.send("a", "are you there?")
			}
			p.send("a", code)
		}, owner: "a"},
		"nobody once a crowd guesses": {act: func(p typist, code string) {
			for i := range maxGuessers + 1 {
				p.send(approval.UserID(strconv.Itoa(i)), wrong)
			}
			p.send("a", code)
		}, err: errTooManyGuessers},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := typist{NewPairing(func(chat.Sender, string) {}), t}
				go func() { // a backlog that trickles in after connecting
					for range 2 * guessBurst {
						p.send("a", wrong)
						time.Sleep(quiet / 2)
					}
				}()
				owner, err := p.Await(t.Context(), lifetime, func(code string) { c.act(p, code) })
				if owner.ID != c.owner || !errors.Is(err, c.err) {
					t.Errorf("got %q, %v; want %q, %v", owner.ID, err, c.owner, c.err)
				}
			})
		})
	}
}
