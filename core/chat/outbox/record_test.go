package outbox_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/config"
	"approvalbot/core/store"
	"approvalbot/core/store/lease"
)

// stub is a platform whose sends and edits the test acts out.
type stub struct {
	chat.Adapter
	send func() (chat.Ref, error)
	edit func()
}

func (stub) Traits() chat.Traits {
	return chat.Traits{Buttons: true, MaxText: 4096, Measure: func(text string) int { return len(text) }}
}

func (s stub) Send(context.Context, chat.Address, chat.Message) (chat.Ref, error) { return s.send() }

func (s stub) Edit(context.Context, chat.Ref, chat.Message) error {
	s.edit()
	return nil
}

// owing is an outbox that owes one card.
type owing struct {
	*outbox.Outbox
	t       *testing.T
	request *store.Approval
	account config.Account
}

func newOwing(t *testing.T) *owing {
	ctx, log := t.Context(), slog.New(slog.DiscardHandler)
	s, err := store.OpenSQLite(ctx, t.TempDir(), log)
	if err != nil {
		t.Fatal(err)
	}
	o := &owing{
		t: t, request: &store.Approval{Prompted: true, Record: approval.Record{ID: "id", Status: approval.Pending}},
		account: config.Account{Account: chat.Account{Channel: "chat", ID: "default"}, Platform: new(chat.Platform)},
		Outbox: &outbox.Outbox{
			Store: s, Log: log, Observe: func(chat.Account, error) {}, Frozen: func() bool { return false },
			Failed: func(context.Context, *store.Tx, *store.Approval) error { return nil },
		},
	}
	t.Cleanup(func() { o.check(s.Close()) })
	s.Subscribe(func(commit store.Commit) { o.Wake(commit.Owed) })
	o.check(s.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Insert(ctx, o.request, "")
		d := outbox.ForRequest(tx, o.request, chat.Place{Account: o.account.Account})
		return errors.Join(err, tx.PutDelivery(ctx, d))
	}))
	return o
}

func (o *owing) check(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Error(err)
	}
}

// After a crash in mid-send, a platform with idempotency keys answers the repeat with the first message.
func TestACardSentAfterAChangeIsEditedAllTheSame(t *testing.T) {
	t.Parallel()
	o := newOwing(t)
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	o.check(o.Store.Write(ctx, func(tx *store.Tx) error { return tx.Advance(ctx, o.request) }))
	o.account.Adapter = stub{send: func() (chat.Ref, error) { return "first", nil }, edit: stop}
	o.Deliver(ctx, o.account, nil)
	if !errors.Is(ctx.Err(), context.Canceled) {
		t.Error("the card may still show the first version")
	}
}

func TestAnOldHolderLeavesTheNewHoldersDeliveryAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"its card is handed over as a copy": {nil, `[queued ""][sent "late"]`},
		"its failure is dropped":            {chat.Permanent(errors.New("blocked")), `[queued ""]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, o := t.Context(), newOwing(t)
			// Another replica takes the lease in the middle of the send.
			o.account.Adapter = stub{send: func() (chat.Ref, error) {
				for taken := (*store.Term)(nil); taken == nil && !t.Failed(); {
					_, err := o.Store.Renew(ctx, store.Term{Name: "account", Number: 1}, 0)
					o.check(err)
					taken, err = o.Store.Acquire(ctx, "account", time.Hour)
					o.check(err)
				}
				return "late", c.err
			}}
			replica, stop := context.WithCancel(ctx)
			defer stop()
			lease.Hold(replica, o.Store, "account", o.Log, func(held context.Context, l *lease.Lease) {
				o.Deliver(held, o.account, l) // until the next renewal finds the later term
				stop()
			})

			deliveries, err := o.Store.Deliveries(ctx, o.request)
			o.check(err)
			var have string
			for _, d := range deliveries {
				have += fmt.Sprintf("[%s %q]", d.State, d.Ref)
			}
			if have != c.want {
				t.Errorf("got %s, want %s", have, c.want)
			}
		})
	}
}
