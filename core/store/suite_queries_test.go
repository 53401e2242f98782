package store_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/store"
)

var somewhere = chat.Place{Account: chat.Account{Channel: "chat", ID: "default"}, Address: chat.Address{Room: "room\x00"}}

func requestLifecycle(t *testing.T, o opener) {
	ctx, s, a := t.Context(), o.open(t), newRequest("7kq2m9xa")
	a.Digest, a.Place = "digest", &somewhere
	noError(t, insert(ctx, s, a))
	if insert(ctx, s, newRequest(a.ID)) == nil {
		t.Error("an id was used twice")
	}
	equal(t, "the command", got(s.ApprovalByKey(ctx, "key of 7kq2m9xa")).Command, a.Command)
	equal(t, "the next expiry", got(s.NextExpiry(ctx)).UTC(), a.ExpiresAt)
	equal(t, "overdue early", len(got(s.Overdue(ctx, a.ExpiresAt.Add(-time.Millisecond), 5))), 0)
	equal(t, "overdue", len(got(s.Overdue(ctx, a.ExpiresAt, 5))), 1)
	equal(t, "from its chat", len(got(s.ApprovalsIn(ctx, somewhere, 5))), 1)
	equal(t, "listed as pending", len(got(s.Approvals(ctx, store.Filter{Status: approval.Pending, Agent: "main", Search: "PRINTF", Limit: 5}))), 1)
	equal(t, "found by junk", len(got(s.Approvals(ctx, store.Filter{Agent: "\x00", Search: "\x00\xff", Limit: 5}))), 0)

	noError(t, deny(ctx, s, *a))
	if deny(ctx, o.open(t), *a) == nil {
		t.Error("it ended twice")
	}
	if got(s.LastDenial(ctx, "somebody else", "digest", time.Time{})) != nil {
		t.Error("another owner got the denial")
	}
	ended := got(s.LastDenial(ctx, a.Owner, "digest", a.CreatedAt.Add(-time.Second)))
	equal(t, "the version", ended.Version, 2)
	equal(t, "pending", got(s.CountPending(ctx)), 0)
	ended.Claim = "claim"
	noError(t, s.Write(ctx, func(tx *store.Tx) error { return tx.Amend(ctx, ended) }))
	equal(t, "the claim", got(s.ApprovalAt(ctx, a.Seq)).Claim, "claim")
}

func idPrefixes(t *testing.T, o opener) {
	ctx, s := t.Context(), o.open(t)
	for _, id := range []approval.ID{"abcd1", "abcdz", "ABCD2", "abce", "ab-cd3", "plugin:abcd", "pluginabcd"} {
		noError(t, insert(ctx, s, newRequest(id)))
	}
	noError(t, deny(ctx, s, *got(s.Approval(ctx, "abcd1"))))
	for prefix, want := range map[approval.ID]string{"abcd": "abcdz abcd1 ", "plugin:": "plugin:abcd ", "ABCD": "ABCD2 ", "abcf": ""} {
		var ids string
		for _, a := range got(s.ApprovalsByPrefix(ctx, prefix, 10)) {
			ids += string(a.ID) + " "
		}
		equal(t, string(prefix), ids, want)
	}
}

func deliveryLifecycle(t *testing.T, o opener) {
	ctx, s, a := t.Context(), o.open(t), newRequest("id")
	a.Prompted = true
	noError(t, insert(ctx, s, a))
	sent := &store.Delivery{Approval: a.Seq, Place: somewhere, State: approval.Sent, Ref: "ref\x00", Session: 7}
	queued := &store.Delivery{Approval: a.Seq, Place: somewhere, State: approval.Queued, Due: a.CreatedAt}
	held := &store.Delivery{Approval: a.Seq, Place: somewhere, State: approval.Held}
	noError(t, s.Write(ctx, func(tx *store.Tx) error {
		return errors.Join(tx.PutDelivery(ctx, sent), tx.PutDelivery(ctx, queued), tx.PutDelivery(ctx, held), tx.AddMessage(ctx, sent, sent.Ref))
	}))
	owed := func() (seqs string) {
		for _, job := range got(s.DueBetween(ctx, time.Time{}, time.Now())) {
			seqs += fmt.Sprint(job.Seq)
		}
		return seqs
	}
	equal(t, "owed", owed(), fmt.Sprint(queued.Seq))
	equal(t, "by ref", got(s.DeliveryByRef(ctx, somewhere.Account, sent.Ref)).Seq, sent.Seq)
	equal(t, "last in its session", got(s.LastInSession(ctx, sent.Session, somewhere)).Seq, sent.Seq)
	equal(t, "open cards", len(got(s.OpenCards(ctx))), 1)
	equal(t, "queued in its chat", fmt.Sprint(got(s.QueuedIn(ctx, somewhere))), fmt.Sprint([]int64{queued.Seq}))
	equal(t, "the fallback", got(s.HeldFallback(ctx, a)).Seq, held.Seq)
	equal(t, "all failed", got(s.AllFailed(ctx, a)), false)
	equal(t, "shown in its chat", len(got(s.ApprovalsIn(ctx, somewhere, 5))), 1)

	noError(t, deny(ctx, s, *a))
	equal(t, "owed at the end", owed(), fmt.Sprint(sent.Seq))
	equal(t, "the count", got(s.CountOwed(ctx, time.Now())), 1)
	equal(t, "open cards at the end", len(got(s.OpenCards(ctx))), 0)
	left := got(s.Deliveries(ctx, a))[1:]
	if len(left) != 2 || left[0].State != approval.Skipped || left[1].State != approval.Skipped {
		t.Errorf("left %+v", left)
	}
}

func followUpSessions(t *testing.T, o opener) {
	ctx, s := t.Context(), o.open(t)
	for _, session := range []approval.SessionKey{"one", "two", "one"} {
		noError(t, s.Write(ctx, func(tx *store.Tx) error {
			return tx.AddFollowUp(ctx, approval.FollowUp{Agent: "main", Session: session, At: tx.Now})
		}))
	}
	both := got(s.FollowUps(ctx, "", "main", "one", 0, 10))
	equal(t, "in the session", len(both), 2)
	equal(t, "after the first", got(s.FollowUps(ctx, "", "main", "one", both[0].Cursor, 10))[0].Cursor, both[1].Cursor)
	equal(t, "another agent's", len(got(s.FollowUps(ctx, "", "other", "one", 0, 10))), 0)
}

func leaseTerms(t *testing.T, o opener) {
	ctx, handles := t.Context(), []*store.Store{o.open(t), o.open(t)}
	s := handles[0]
	contend := func() store.Term {
		var all sync.WaitGroup
		var winner atomic.Pointer[store.Term]
		for i := range 8 {
			all.Go(func() {
				if term := got(handles[i%2].Acquire(ctx, "account", time.Hour)); term != nil && winner.Swap(term) != nil {
					t.Error("two hold one lease")
				}
			})
		}
		all.Wait()
		return *winner.Load()
	}
	superseded := func(term store.Term) (is bool) {
		noError(t, s.Write(ctx, func(tx *store.Tx) (err error) {
			is, err = tx.Superseded(ctx, term)
			return err
		}))
		return is
	}
	first := contend()
	equal(t, "another lease", got(s.Acquire(ctx, "other", time.Hour)).Number, 1)
	equal(t, "renewed", got(s.Renew(ctx, first, time.Hour)), true)
	equal(t, "taken while held", got(s.Acquire(ctx, "account", time.Hour)), nil)
	equal(t, "released", got(s.Renew(ctx, first, 0)), true)
	equal(t, "fenced before anybody took over", superseded(first), false)

	second := contend()
	equal(t, "the term", second.Number, first.Number+1)
	equal(t, "the old term is fenced", superseded(first), true)
	equal(t, "the new term is fenced", superseded(second), false)
	equal(t, "the old holder released it", got(s.Renew(ctx, first, 0)), false)
	equal(t, "taken from the new holder", got(s.Acquire(ctx, "account", time.Hour)), nil)
}

func operatorPresence(t *testing.T, o opener) {
	ctx, s := t.Context(), o.open(t)
	console := []auth.Caller{{Token: auth.Token{Scope: auth.Approve, Device: "phone"}, Via: "console"}}
	noError(t, errors.Join(s.SetPresence(ctx, "live", console, time.Hour), s.SetPresence(ctx, "silent", console, 0)))
	equal(t, "from a third replica", len(got(s.OperatorsElsewhere(ctx, "third"))), 2)
	noError(t, s.DropSilent(ctx))
	equal(t, "from the live one", len(got(s.OperatorsElsewhere(ctx, "live"))), 0)
	equal(t, "the operator", got(s.OperatorsElsewhere(ctx, "third"))[0], console[0])
	noError(t, s.SetPresence(ctx, "live", nil, time.Hour))
	equal(t, "after it left", len(got(s.OperatorsElsewhere(ctx, "third"))), 0)
}

func accountStorage(t *testing.T, o opener) {
	storage := func(id approval.AccountID) store.AccountStorage {
		s := o.open(t)
		return store.AccountStorage{Store: func() (*store.Store, error) { return s, nil }, Account: chat.Account{Channel: "chat", ID: id}}
	}
	noError(t, storage("one").Put(t.Context(), "key", []byte("\x00\xff")))
	equal(t, "its own", string(got(storage("one").Get(t.Context(), "key"))), "\x00\xff")
	equal(t, "another's", string(got(storage("two").Get(t.Context(), "key"))), "")
}

func TestABadDatabaseURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"host=127.0.0.1 password=hunter2", "mysql://bot:hunter2@127.0.0.1/db",
		"postgres://bot:1/hunter2@127.0.0.1/db", "postgres://bot:a@hunter2@127.0.0.1/db", "postgres://bot:1?hunter2@127.0.0.1/db",
		"postgres://bot:hunter2%zz@127.0.0.1/db", "postgres://bot:hunter2@127.0.0.1:port/db", "postgres://bot:hunter2@127.0.0.1/db?sslmode=maybe",
	} {
		// Compared with ==, since a wrapped cause could quote the URL.
		if _, err := store.ParseURL(url); err != store.ErrBadURL { //nolint:errorlint // see above
			t.Errorf("%s: got %v", url, err)
		}
	}
	equal(t, "an encoded password", got(store.ParseURL("postgresql://bot:a%40%2F@127.0.0.1/db")).Password, "a@/")
}
