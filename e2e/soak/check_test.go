//go:build linux

package soak

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"approvalbot/adapters/adaptertest"
	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
	"approvalbot/core/wire"
)

// rule is a promise of the gateway's.
type rule string

const (
	linearizable rule = "what everybody was told fits one order of events"
	nothingLost  rule = "no acknowledged request is lost"
	askedOnce    rule = "a repeated request is stored once"
	decidedOnce  rule = "a request is decided once"
	runsIfOK     rule = "only what was allowed runs"
	runsOnce     rule = "what was allowed runs once"
	cardsTrue    rule = "every card ends up showing the truth"
	floodHeld    rule = "a flood is folded, and ends at once"
	logIntact    rule = "the log's hash chain is whole"
	progress     rule = "every call goes through in the end"
)

type violation struct {
	tag    string
	rule   rule
	detail string
}

func (r *request) violate(broken rule, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations = append(r.violations, violation{r.tag, broken, fmt.Sprintf(format, args...)})
}

// evidence is what the store, the chats and the commands hold about one request.
type evidence struct {
	events map[audit.Type]int
	cards  []adaptertest.Message
	runs   int
}

func (w *world) check(all []*request, flood *flood) (violations []violation) {
	s, db := w.openStore()
	w.drain()
	w.tapStrays(s, all)
	w.drain()

	if len(flood.requests) > 0 {
		flood.check()
	}
	found := map[string]*evidence{}
	for _, r := range all {
		found[r.tag] = &evidence{events: map[audit.Type]int{}}
	}
	if err := readLog(w.t.Context(), db, found); err != nil {
		violations = append(violations, violation{"the log", logIntact, err.Error()})
	}
	for tag, cards := range w.cards() {
		found[tag].cards = cards
	}
	files, err := os.ReadDir(w.ran)
	w.must(err)
	for _, file := range files {
		found[tagPattern.FindString(file.Name())].runs++
	}
	for _, r := range all {
		r.check(found[r.tag])
		violations = append(violations, r.violations...)
	}
	return violations
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) openStore() (s *store.Store, db *sql.DB) {
	var err error
	if w.db == nil {
		s, err = store.OpenSQLite(w.t.Context(), w.gateways[0].StateDir, slog.Default())
	} else {
		s, err = store.OpenPostgres(w.t.Context(), w.storeURL, slog.Default())
	}
	w.must(err)
	w.t.Cleanup(func() { w.must(s.Close()) })
	db, _, err = s.Database(w.t.Context())
	w.must(err)
	return s, db
}

// drain waits until no chat is owed anything, and no send is on its way to the store.
func (w *world) drain() {
	quiet := 0
	w.await("the outbox to empty", func() bool {
		var status wire.Status
		quiet++
		if call(w.t.Context(), w.anyGateway(), "GET /v1/status", "", nil, &status) != nil || status.Owed > 0 {
			quiet = 0
		}
		return quiet > 5
	})
}

// cards returns what the chats show, by tag.
func (w *world) cards() map[string][]adaptertest.Message {
	cards := map[string][]adaptertest.Message{}
	for _, a := range w.accounts {
		for _, m := range a.Messages() {
			if tag := tagPattern.FindString(m.Text); tag != "" {
				cards[tag] = append(cards[tag], m)
			}
		}
	}
	return cards
}

// storeWithin is how long a gateway that meets no fault may take to store a card, its backoff included.
const storeWithin = 10 * time.Second

// killedInMidSend reports whether a kill came after a card was sent, and before there had been calm to store it in.
func (w *world) killedInMidSend(card adaptertest.Message) bool {
	calmSince := card.SentAt
	for _, f := range w.inflicted {
		// A call that was on the wire can reach the platform just after the kill.
		if f.ended.Add(time.Second).Before(card.SentAt) {
			continue
		}
		if f.began.Sub(calmSince) > storeWithin {
			return false
		}
		if f.kill {
			return true
		}
		calmSince = f.ended
	}
	return false
}

// tapStrays deals with the cards that are still open. Each must be one that the
// store never heard of because its sender was killed, and a tap must close it.
func (w *world) tapStrays(s *store.Store, all []*request) {
	var people sync.WaitGroup
	cards := w.cards()
	for _, r := range all {
		r.ctx = w.t.Context()
		open := slices.DeleteFunc(slices.Clone(cards[r.tag]), func(m adaptertest.Message) bool { return len(m.Buttons) == 0 })
		if known := r.knownCards(s); len(cards[r.tag])-len(open) < known {
			r.violate(cardsTrue, "the store knows %d cards, and %d of %d are open", known, len(open), len(cards[r.tag]))
		}
		for _, card := range open {
			w.tally.add("cards: left open by a kill in mid-send, and closed by a tap", 1)
			if !w.killedInMidSend(card) {
				r.violate(cardsTrue, "a card from %s is open, and no kill explains it", card.SentAt.Format(time.StampMilli))
			}
			people.Go(func() {
				w.await("a tap to close a card of "+r.tag, func() bool {
					r.tap(card, r.account.User(rand.N(approvers)), approval.AllowOnce, false)
					now, _ := r.account.Message(card.ID)
					return len(now.Buttons) == 0
				})
			})
		}
	}
	people.Wait()
}

func (r *request) deliveries(s *store.Store) ([]*store.Delivery, error) {
	if r.role == asQuestion {
		q, err := s.Question(r.ctx, approval.QuestionID(r.id))
		if q == nil {
			return nil, err
		}
		return s.QuestionDeliveries(r.ctx, q)
	}
	a, err := s.Approval(r.ctx, r.id)
	if a == nil {
		return nil, err
	}
	return s.Deliveries(r.ctx, a)
}

func (r *request) knownCards(s *store.Store) int {
	deliveries, err := r.deliveries(s)
	r.must(err)
	refs := map[chat.Ref]bool{}
	for _, d := range deliveries {
		if d.State == approval.Sent {
			refs[d.Ref] = true
		}
	}
	return len(refs)
}

// readLog counts each request's events, and checks the chain.
func readLog(ctx context.Context, db *sql.DB, found map[string]*evidence) error {
	rows, err := db.QueryContext(ctx, "SELECT data, hash FROM events ORDER BY seq")
	if err != nil {
		return err
	}
	defer rows.Close()
	byID := map[string]*evidence{}
	for previous := ""; rows.Next(); {
		var data, hash string
		var event audit.Event
		if err := rows.Scan(&data, &hash); err != nil {
			return err
		}
		if err := json.Unmarshal([]byte(data), &event); err != nil {
			return err
		}
		if hash != audit.Link(previous, data) {
			return fmt.Errorf("entry %d does not follow the one before", event.Seq)
		}
		previous = hash
		id := string(event.Approval) + "/" + string(event.Question)
		if event.Type == audit.Requested || event.Type == audit.QuestionAsked {
			byID[id] = found[tagPattern.FindString(event.Command)]
		}
		if e := byID[id]; e != nil {
			e.events[event.Type]++
		}
	}
	return rows.Err()
}

func (r *request) check(e *evidence) {
	if r.id == "" {
		return // live has said why
	}
	var truth verdict
	for _, g := range r.gateways {
		r.world.await("the last read", func() (ok bool) {
			truth, ok = r.read(g, "0s")
			return ok
		})
	}
	r.tally.add("requests", 1)
	r.tally.add("requests: "+string(truth.status), 1)
	r.tally.add("history: operations checked", len(r.history))
	r.tally.add("cards", len(e.cards))
	if result := porcupine.CheckOperationsTimeout(model, r.history, patience); result != porcupine.Ok {
		r.violate(linearizable, "%s%s", result, describe(r.history))
	}
	if n := e.events[audit.Requested] + e.events[audit.QuestionAsked]; n != 1 {
		r.violate(askedOnce, "it was stored %d times", n)
	}
	if n := e.events[audit.Resolved] + e.events[audit.QuestionAnswered] + e.events[audit.QuestionClosed]; n != 1 {
		r.violate(decidedOnce, "it ended %d times", n)
	}
	for _, card := range e.cards {
		if len(card.Buttons) > 0 || statusIn(card.Text) != truth.status {
			r.violate(cardsTrue, "it is %s, and a card with %d buttons says %q", truth.status, len(card.Buttons), card.Text)
		}
	}
	r.checkRuns(truth.status, e)
}

func (r *request) checkRuns(status approval.Status, e *evidence) {
	// Through the API, each process that was told to go ahead counts as a run.
	claims := map[string]bool{}
	for _, op := range r.history {
		if op.Output.(output).mayRun {
			claims[op.Input.(input).claim] = true
		}
	}
	runs, redeemed := e.runs+len(claims), e.events[audit.Redeemed]
	if status != approval.Allowed && runs+redeemed > 0 {
		r.violate(runsIfOK, "it is %s, was redeemed %d times and ran %d times", status, redeemed, runs)
	}
	if status == approval.Allowed && (runs != 1 || redeemed != 1) {
		r.violate(runsOnce, "it was redeemed %d times and ran %d times", redeemed, runs)
	}
	if r.role == byRun && closed(r.run.Done()) {
		r.tally.add("requests: from a real bot run", 1)
		want := map[approval.Status]int{approval.Denied: exitDenied, approval.Cancelled: exitUnanswered}[status]
		if result := r.run.Wait(); result.Status != want {
			r.violate(progress, "it is %s, and bot run ended with %+v", status, result)
		}
	}
}
