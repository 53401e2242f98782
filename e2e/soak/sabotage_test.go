//go:build linux

package soak

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
)

// The gateway is the real one. Each case goes behind its back, as a bug or a lying disk would.
func TestSoakNoticesEachBrokenPromise(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, 1)
	_, db := w.openStore()
	edit := func(statement string) func(*request) error {
		return func(r *request) error {
			_, err := db.ExecContext(t.Context(), statement+" WHERE id = $1", string(r.id))
			return err
		}
	}
	cases := []struct {
		name   string
		of     approval.Status
		tamper func(*request) error
		broken []rule
		victim string
	}{
		{name: "a request vanishes", of: approval.Denied, broken: []rule{nothingLost}, tamper: edit("DELETE FROM approvals")},
		{
			name: "a decision is forgotten", of: approval.Denied, broken: []rule{linearizable, decidedOnce},
			tamper: edit("UPDATE approvals SET status = 'pending', resolved_at = NULL, data = json_set(data, '$.status', 'pending')"),
		},
		{
			name: "a redemption is forgotten", of: approval.Allowed, broken: []rule{linearizable, runsOnce},
			tamper: edit("UPDATE approvals SET data = json_remove(data, '$.redeemedAt', '$.claim')"),
		},
		{name: "a denied command runs", of: approval.Denied, broken: []rule{runsIfOK}, tamper: func(r *request) error {
			return os.WriteFile(filepath.Join(w.ran, r.tag), nil, 0o600)
		}},
		{name: "a card lies", of: approval.Denied, broken: []rule{cardsTrue}, tamper: func(r *request) error {
			r.account.Fake.(interface {
				Post(adaptertest.Message) adaptertest.Message
			}).Post(adaptertest.Message{ID: "999999", To: r.chat, Text: r.tag + ": Allowed once by somebody"})
			return nil
		}},
	}
	var mu sync.Mutex
	w.sabotage = func(r *request) {
		told, _ := r.read(w.anyGateway(), "0s")
		// A request that vanishes with its card still open would leave that card owed for ever.
		if r.role != byAPI || !closed(r.posted) {
			return
		}
		if _, err := r.account.WaitOn(r.ctx, r.card.ID, func(m adaptertest.Message) bool { return len(m.Buttons) == 0 }); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for i := range cases {
			if c := &cases[i]; c.victim == "" && c.of == told.status {
				if err := c.tamper(r); err != nil {
					t.Errorf("%s: %v", c.name, err)
				}
				c.victim = r.tag
				return
			}
		}
	}

	violations := w.soak(70, 0, nil)
	for _, c := range cases {
		for _, broken := range c.broken {
			if !slices.ContainsFunc(violations, func(v violation) bool { return v.tag == c.victim && v.rule == broken }) {
				t.Errorf("%s (%q), and the soak still believes that %s", c.name, c.victim, broken)
			}
		}
		violations = slices.DeleteFunc(violations, func(v violation) bool { return v.tag == c.victim })
	}
	for _, v := range violations {
		t.Errorf("%s was left alone: %s: %s", v.tag, v.rule, v.detail)
	}
}
