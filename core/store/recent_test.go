package store_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"approvalbot/core/approval"
	"approvalbot/core/store"
	_ "approvalbot/internal/seeded"
)

// openPair returns a handle that keeps recent requests, and one that always reads the database.
func openPair(t *testing.T) (keeping, reading *store.Store) {
	dir := t.TempDir()
	o := opener(func(ctx context.Context) (*store.Store, error) { return store.OpenSQLite(ctx, dir, quiet) })
	keeping, reading = o.open(t), o.open(t)
	keeping.KeepRecent()
	return keeping, reading
}

// describe is all that a reader can learn of a request and its prompts, by each way of asking.
func describe(ctx context.Context, r store.Reader, id approval.ID) string {
	a := got(r.Approval(ctx, id))
	if a == nil {
		return "absent"
	}
	text := fmt.Sprintf("%d %d %s %s %v", a.Seq, a.Version, got(json.Marshal(a)), got(json.Marshal(got(r.ApprovalAt(ctx, a.Seq)))), got(r.Delivery(ctx, a.Seq)))
	for _, listed := range got(r.Deliveries(ctx, a)) {
		for _, d := range []*store.Delivery{listed, got(r.Delivery(ctx, listed.Seq))} {
			text += fmt.Sprintf("\n%d %d %s %d %s %v", d.Seq, d.Approval, d.State, d.Due.UnixMilli(), got(json.Marshal(d)), got(r.ApprovalAt(ctx, d.Seq)))
		}
	}
	return text
}

func TestMemoryAnswersAsTheDatabaseDoes(t *testing.T) {
	t.Parallel()
	ctx, undo := t.Context(), errors.New("undo")
	keeping, reading := openPair(t)
	var made int
	rapid.Check(t, func(t *rapid.T) {
		var ids []approval.ID
		prompt := func(t *rapid.T, tx *store.Tx, d *store.Delivery) error {
			d.State = rapid.SampledFrom([]approval.DeliveryState{approval.Held, approval.Queued, approval.Sent, approval.Failed}).Draw(t, "state")
			d.Due = rapid.SampledFrom([]time.Time{{}, tx.Now}).Draw(t, "due")
			d.Attempts++
			return tx.PutDelivery(ctx, d)
		}
		// write runs a step, perhaps in a transaction that is then undone, and on the test's own goroutine.
		write := func(t *rapid.T, step func(*store.Tx) error) {
			outcome := rapid.SampledFrom([]error{nil, nil, nil, nil, undo}).Draw(t, "outcome")
			open, finish, done := make(chan *store.Tx), make(chan error), make(chan error)
			go func() {
				done <- keeping.Write(ctx, func(tx *store.Tx) error {
					open <- tx
					return <-finish
				})
			}()
			defer func() {
				finish <- outcome
				if err := <-done; !errors.Is(err, outcome) {
					t.Errorf("the write ended with %v", err)
				}
			}()
			if err := step(<-open); err != nil {
				t.Fatal(err)
			}
			for _, id := range ids {
				if have, want := describe(ctx, keeping.Reader, id), describe(ctx, reading.Reader, id); have != want {
					t.Fatalf("before the commit, memory has\n%.2000s\nand the database\n%.2000s", have, want)
				}
			}
		}
		edit := func(change func(*rapid.T, *store.Tx, *store.Approval) error) func(*rapid.T) {
			return func(t *rapid.T) {
				if len(ids) == 0 {
					t.Skip()
				}
				id := rapid.SampledFrom(ids).Draw(t, "id")
				write(t, func(tx *store.Tx) error {
					if a := got(tx.Approval(ctx, id)); a != nil {
						return change(t, tx, a)
					}
					return nil
				})
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"ask": func(t *rapid.T) {
				made++
				a := newRequest(approval.ID(fmt.Sprint("r", made)))
				a.Prompted, ids = true, append(ids[max(0, len(ids)-2):], a.ID)
				write(t, func(tx *store.Tx) error {
					got(tx.Insert(ctx, a, ""))
					return prompt(t, tx, &store.Delivery{Approval: a.Seq})
				})
			},
			"vote or end": edit(func(t *rapid.T, tx *store.Tx, a *store.Approval) error {
				if a.Status != approval.Pending {
					a.RedeemedAt = tx.Now
					return tx.Amend(ctx, a)
				}
				if a.Votes = append(a.Votes, approval.Vote{At: tx.Now}); rapid.Bool().Draw(t, "ends") {
					a.Status, a.ResolvedAt = approval.Allowed, tx.Now
				}
				return tx.Advance(ctx, a)
			}),
			"deliver": edit(func(t *rapid.T, tx *store.Tx, a *store.Approval) error {
				prompts := append(got(tx.Deliveries(ctx, a)), &store.Delivery{Approval: a.Seq})
				return prompt(t, tx, prompts[rapid.IntRange(0, len(prompts)-1).Draw(t, "prompt")])
			}),
			"change a copy and store nothing": edit(func(_ *rapid.T, tx *store.Tx, a *store.Approval) error {
				a.Status, a.Votes = approval.Denied, append(a.Votes, approval.Vote{})
				got(tx.Deliveries(ctx, a))[0].Ref = "unstored"
				return nil
			}),
			"": func(t *rapid.T) {
				for _, id := range ids {
					if have, want := describe(ctx, keeping.Reader, id), describe(ctx, reading.Reader, id); have != want {
						t.Fatalf("memory has\n%.2000s\nand the database\n%.2000s", have, want)
					}
				}
			},
		})
	})
}

func TestMemoryLetsGoOfARequest(t *testing.T) {
	t.Parallel()
	for name, after := range map[string]func(t *testing.T, keeping, other *store.Store){
		"when newer ones fill it": func(t *testing.T, keeping, _ *store.Store) {
			for i := range 5 {
				big := newRequest(approval.ID(fmt.Sprint("big", i)))
				big.Command = strings.Repeat("x", 256<<10)
				noError(t, insert(t.Context(), keeping, big))
			}
		},
		"when the store is pruned": func(t *testing.T, keeping, _ *store.Store) {
			noError(t, keeping.Prune(t.Context(), time.Now().Add(-time.Minute)))
		},
		"when another connection has written": func(t *testing.T, keeping, other *store.Store) {
			noError(t, other.Write(t.Context(), func(tx *store.Tx) error { return numbers.Put(t.Context(), tx, "one", 1) }))
			noError(t, keeping.Write(t.Context(), func(*store.Tx) error { return nil }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx := t.Context()
			keeping, other := openPair(t)
			old := newRequest("kept")
			old.CreatedAt, old.Env = old.CreatedAt.Add(-time.Hour), map[string]string{"FROM": "the database"}
			noError(t, insert(ctx, keeping, old))
			// Memory shares the map with whoever stored it, and the database does not.
			old.Env["FROM"] = "memory"
			equal(t, "at first", got(keeping.Approval(ctx, "kept")).Env["FROM"], "memory")
			after(t, keeping, other)
			equal(t, "afterwards", got(keeping.Approval(ctx, "kept")).Env["FROM"], "the database")
		})
	}
}
