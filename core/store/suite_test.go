package store_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"approvalbot/core/approval"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

var quiet = slog.New(slog.DiscardHandler)

// opener opens one more handle on one database, as another process would.
type opener func(context.Context) (*store.Store, error)

func (o opener) open(t *testing.T) *store.Store {
	t.Helper()
	s, err := o(t.Context())
	noError(t, err)
	t.Cleanup(func() { noError(t, s.Close()) })
	return s
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	runSuite(t, func(t *testing.T) opener {
		dir := t.TempDir()
		return func(ctx context.Context) (*store.Store, error) { return store.OpenSQLite(ctx, dir, quiet) }
	})
}

// runSuite is what both databases pass. Each case gets an empty one.
func runSuite(t *testing.T, fresh func(*testing.T) opener) {
	for name, test := range map[string]func(*testing.T, opener){
		"a failing write spares its neighbours":          failingNeighbours,
		"two handles never lose an update":               serializedWrites,
		"the feed crosses handles in order":              feedAcrossHandles,
		"pending counts follow another handle":           pendingAcrossHandles,
		"a newer schema is refused untouched":            newerSchema,
		"any bytes are a name":                           anyName,
		"a request ends once":                            requestLifecycle,
		"a search finds what people see":                 searchedFields,
		"unasked calls are listed and searched":          unaskedCalls,
		"pruning covers every table":                     pruneEveryTable,
		"a write sees what is rare, whatever it guessed": rareResults,
		"id prefixes go by bytes":                        idPrefixes,
		"sessions are listed in order, each once":        sessionsInOrder,
		"a question is due until it is resolved":         questionLifecycle,
		"deliveries follow their request":                deliveryLifecycle,
		"follow-ups keep to their session":               followUpSessions,
		"a lease has one holder and a rising term":       leaseTerms,
		"operators count until they are dropped":         operatorPresence,
		"an account's storage is its own and lasts":      accountStorage,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, fresh(t))
		})
	}
}

const numbers store.Bucket[int] = "numbers"

// got fails the test, by a panic, unless a query worked.
func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, have, want T) {
	t.Helper()
	if have != want {
		t.Errorf("%s: got %v, want %v", what, have, want)
	}
}

func newRequest(id approval.ID) *store.Approval {
	now := time.Now().UTC().Truncate(time.Millisecond)
	return &store.Approval{Record: approval.Record{
		ID: id, Status: approval.Pending, CreatedAt: now, ExpiresAt: now.Add(time.Hour),
		Subject: approval.Subject{Kind: approval.Exec, Agent: "main", Command: "printf '\x00'"},
	}}
}

func insert(ctx context.Context, s *store.Store, a *store.Approval) error {
	return s.Write(ctx, func(tx *store.Tx) error {
		if inserted, err := tx.Insert(ctx, a, "key of "+string(a.ID)); !inserted {
			return errors.Join(err, errors.New("the id is taken"))
		}
		return tx.Log(ctx, audit.Event{Type: audit.Requested, Agent: a.Agent}, a)
	})
}

func deny(ctx context.Context, s *store.Store, a store.Approval) error {
	return s.Write(ctx, func(tx *store.Tx) error {
		a := a
		a.Status, a.Cause, a.ResolvedAt = approval.Denied, approval.ByUser, tx.Now
		if err := tx.Advance(ctx, &a); err != nil {
			return err
		}
		return tx.Log(ctx, audit.Event{Type: audit.Resolved, Agent: a.Agent}, &a)
	})
}

func subscribe(s *store.Store) <-chan store.Change {
	changes := make(chan store.Change, 1000)
	s.Subscribe(func(commit store.Commit) {
		for _, change := range commit.Changes {
			changes <- change
		}
	})
	return changes
}

func nextChange(t *testing.T, changes <-chan store.Change) store.Change {
	t.Helper()
	select {
	case change := <-changes:
		return change
	case <-time.After(time.Minute):
		t.Fatal("the feed is silent")
		return store.Change{}
	}
}

func failingNeighbours(t *testing.T, o opener) {
	ctx, s, refusal := t.Context(), o.open(t), errors.New("refused")
	changes := subscribe(s)
	noError(t, insert(ctx, s, newRequest("first")))
	nextChange(t, changes)

	const writers = 48
	var kept int
	// Whether writes share a commit is up to the scheduler, so rounds go on until a neighbour was undone and run again.
	for round, rerun := 0, false; !rerun; round++ {
		if round == 100 {
			t.Fatal("no write ever shared a commit with one that failed")
		}
		var all sync.WaitGroup
		var errs [writers]error
		var runs [writers]int
		name := func(i int) string { return fmt.Sprint(round, "/", i) }
		for i := range writers {
			all.Go(func() {
				errs[i] = s.Write(ctx, func(tx *store.Tx) error {
					runs[i]++
					err := errors.Join(numbers.Put(ctx, tx, name(i), i), tx.Log(ctx, audit.Event{Type: audit.Frozen}, nil))
					switch i % 8 {
					case 1:
						return refusal
					case 2:
						_, _ = tx.Insert(ctx, newRequest("second"), "key of first") // breaks a constraint, and says nothing
					}
					return err
				})
			})
		}
		all.Wait()
		for i, err := range errs {
			good := i%8 != 1 && i%8 != 2
			if stored := got(numbers.Get(ctx, s.Reader, name(i))) != nil; stored != good || (err == nil) != good || errors.Is(err, refusal) != (i%8 == 1) {
				t.Fatalf("write %d: stored %t, %v", i, stored, err)
			}
			rerun = rerun || (good && runs[i] > 1)
			if good {
				kept++
				equal(t, "the next event", nextChange(t, changes).Seq, int64(1+kept))
			}
		}
		equal(t, "events of writes that were undone", len(changes), 0)
	}
}

func rareResults(t *testing.T, o opener) {
	ctx, s, a := t.Context(), o.open(t), newRequest("taken")
	a.Digest = "digest"
	noError(t, errors.Join(insert(ctx, s, a), deny(ctx, s, *a)))
	absent := errors.New("absent")
	lookups := []func(*store.Tx) (bool, error){
		func(tx *store.Tx) (bool, error) {
			found, err := tx.ApprovalByKey(ctx, "key of taken")
			return found != nil, err
		},
		func(tx *store.Tx) (bool, error) {
			found, err := tx.LastDenial(ctx, "", "digest", time.Time{})
			return found != nil, err
		},
		func(tx *store.Tx) (bool, error) {
			inserted, err := tx.Insert(ctx, newRequest("taken"), "")
			return !inserted, err
		},
	}
	// A write that misses the row succeeds, fails, or fails half done. It runs alone, and among others.
	write := func(i int) {
		name := fmt.Sprint(i)
		err := s.Write(ctx, func(tx *store.Tx) error {
			found, err := lookups[i%3](tx)
			switch onMiss := i / 3 % 3; {
			case found || onMiss == 0:
				return errors.Join(err, store.Bucket[bool]("found").Put(ctx, tx, name, found))
			case onMiss == 1:
				return absent
			}
			return errors.Join(numbers.Put(ctx, tx, name, i), absent)
		})
		if found := got(store.Bucket[bool]("found").Get(ctx, s.Reader, name)); err != nil || found == nil || !*found {
			t.Errorf("write %d missed the row: %v", i, err)
		}
	}
	var all sync.WaitGroup
	for i := range 9 {
		write(i)
	}
	for i := range 27 {
		all.Go(func() { write(9 + i) })
	}
	all.Wait()
	equal(t, "rows from writes that were undone", len(got(numbers.All(ctx, s.Reader))), 0)
}

func serializedWrites(t *testing.T, o opener) {
	ctx, handles := t.Context(), []*store.Store{o.open(t), o.open(t)}
	noError(t, handles[0].Write(ctx, func(tx *store.Tx) error { return numbers.Put(ctx, tx, "n", 0) }))
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			for range 10 {
				if err := handles[i%2].Write(ctx, func(tx *store.Tx) error {
					return numbers.Put(ctx, tx, "n", 1+*got(numbers.Get(ctx, tx.Reader, "n")))
				}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	equal(t, "the count", *got(numbers.Get(ctx, o.open(t).Reader, "n")), 80)
}

func feedAcrossHandles(t *testing.T, o opener) {
	ctx, here, there := t.Context(), o.open(t), o.open(t)
	changes := subscribe(here)
	// The last is another handle's, so no write here brings it in.
	writers := []*store.Store{there, here, there, there, here, there}
	for i, s := range writers {
		noError(t, insert(ctx, s, newRequest(approval.ID(fmt.Sprint("id", i)))))
	}
	for i := range writers {
		change := nextChange(t, changes)
		equal(t, "the event", change.Seq, int64(i+1))
		equal(t, "its request", change.Approval.ID, approval.ID(fmt.Sprint("id", i)))
	}
	noError(t, here.Write(ctx, func(*store.Tx) error { return nil }))
	equal(t, "repeats", len(changes), 0)
}

func pendingAcrossHandles(t *testing.T, o opener) {
	ctx, here, there := t.Context(), o.open(t), o.open(t)
	const odd = "odd\xff\x01"
	expect := func(agent approval.AgentID, want int) {
		t.Helper()
		noError(t, here.Write(ctx, func(tx *store.Tx) error {
			equal(t, "pending", got(tx.PendingFor(ctx, "", agent)), want)
			return nil
		}))
	}
	a, b := newRequest("a"), newRequest("b")
	b.Agent = odd
	noError(t, errors.Join(insert(ctx, there, a), insert(ctx, there, b)))
	expect("main", 1)
	expect(odd, 1)
	noError(t, errors.Join(insert(ctx, there, newRequest("c")), insert(ctx, here, newRequest("d"))))
	expect("main", 3)
	noError(t, deny(ctx, there, *a))
	expect("main", 2)
	owned := newRequest("e")
	owned.Owner = "alice"
	noError(t, insert(ctx, there, owned))
	expect("main", 2)
}

func newerSchema(t *testing.T, o opener) {
	ctx, s := t.Context(), o.open(t)
	db, _, err := s.Database(ctx)
	noError(t, err)
	noError(t, insert(ctx, s, newRequest("kept")))
	got(db.ExecContext(ctx, "INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)"))
	snapshot := func() (text string) {
		noError(t, db.QueryRowContext(ctx, "SELECT (SELECT count(*) FROM goose_db_version) || ' ' || log_hash || ' ' || (SELECT data FROM approvals) FROM head").Scan(&text))
		return text
	}
	before := snapshot()
	if _, err := o(ctx); err == nil || !strings.Contains(err.Error(), "format 999") {
		t.Errorf("got %v", err)
	}
	equal(t, "the store", snapshot(), before)
}

func anyName(t *testing.T, o opener) {
	ctx, s := t.Context(), o.open(t)
	pieces := rapid.SampledFrom([]string{"\x00", "\x01", "\xff", "\xc3", "\xa9", "0", "1", "ff", "é", "\uFFFD", "'"})
	var buckets int
	rapid.Check(t, func(t *rapid.T) {
		buckets++
		bucket, want := store.Bucket[int](fmt.Sprint(buckets)), map[string]int{}
		for i, parts := range rapid.SliceOf(rapid.SliceOfN(pieces, 0, 4)).Draw(t, "names") {
			want[strings.Join(parts, "")] = i
		}
		if err := s.Write(ctx, func(tx *store.Tx) (err error) {
			for name, value := range want {
				err = errors.Join(err, bucket.Put(ctx, tx, name, value))
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
		entries := got(bucket.All(ctx, s.Reader))
		if len(entries) != len(want) || slices.ContainsFunc(entries, func(e store.Entry[int]) bool {
			value, known := want[e.Name]
			return !known || e.Value != value || *got(bucket.Get(ctx, s.Reader, e.Name)) != value
		}) {
			t.Fatalf("stored %#v, read %#v", want, entries)
		}
	})
}
