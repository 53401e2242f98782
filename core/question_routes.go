package core

import (
	"context"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
	"approvalbot/core/chat/outbox"
	"approvalbot/core/chat/route"
	"approvalbot/core/store"
	"approvalbot/core/store/audit"
)

// placesFor returns the chats that the session's requests would go to. Where that
// includes the private chat of its owner, or of somebody who is away, only they are told.
func (r *Router) placesFor(q *store.Question, away []absentee) []chat.Place {
	cfg := r.Config()
	var places []chat.Place
	for _, request := range r.questionAudience(&q.Question) {
		for _, prompt := range route.Prompts(cfg, request, r.running).Prompts {
			listed := slices.ContainsFunc(places, func(place chat.Place) bool { return route.SameChat(cfg, place, prompt.Place) })
			if prompt.Style != approval.Fallback && prompt.NotBefore.IsZero() && !listed {
				places = append(places, prompt.Place)
			}
		}
	}
	theirs := slices.DeleteFunc(slices.Clone(places), func(place chat.Place) bool {
		reader := route.Actor(cfg, place.Account, chat.Sender{ID: place.Address.User})
		isOwner := q.Owner != "" && reader.Person == q.Owner
		isAway := q.Kind == approval.KindTurn && slices.ContainsFunc(away, func(a absentee) bool { return absenteeName(a.Actor) == absenteeName(reader) })
		return !place.Address.Direct() || !isOwner && !isAway
	})
	if len(theirs) > 0 {
		return theirs
	}
	return places
}

func deliverQuestion(ctx context.Context, tx *store.Tx, q *store.Question, places []chat.Place) error {
	for _, place := range places {
		d := outbox.ForQuestion(tx, q, place)
		d.Style = approval.Card
		if err := tx.PutDelivery(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

// QuestionDeliveryFailed closes a question whose last card has just failed, unless an operator UI can still take it.
func (r *Router) QuestionDeliveryFailed(ctx context.Context, tx *store.Tx, q *store.Question) error {
	cards, err := tx.QuestionDeliveries(ctx, q)
	if err != nil || slices.ContainsFunc(cards, func(d *store.Delivery) bool { return d.State != approval.Failed }) {
		return err
	}
	return r.closeIfUnseen(ctx, tx, q, approval.Undeliverable)
}

// closeIfUnseen spares a requester the wait for a question that no chat has and no operator UI shows.
// The end of a turn that blocks nobody stays open, since its reply may yet come from a list of sessions.
func (r *Router) closeIfUnseen(ctx context.Context, tx *store.Tx, q *store.Question, cause approval.Cause) error {
	if !q.Open() || q.Kind == approval.KindTurn && !q.Blocking {
		return nil
	}
	for _, request := range r.questionAudience(&q.Question) {
		if surfaces, err := r.surfaces(ctx, tx.Reader, request); len(surfaces) > 0 || err != nil {
			return err
		}
	}
	return closeQuestion(ctx, tx, q, cause)
}

// rerouteQuestions is reroute for the open questions, after a change to the config or the people.
func (r *Router) rerouteQuestions(ctx context.Context) error {
	// Most are held turns, which are read here so that no write waits behind them.
	var sent []int64
	for q, err := range r.store.Questions(ctx, store.QuestionFilter{Unresolved: true}) {
		if err != nil {
			return err
		}
		if q.Open() && !isHeld(q) {
			sent = append(sent, q.Seq)
		}
	}
	for _, seq := range slices.Backward(sent) {
		if err := r.store.Write(ctx, func(tx *store.Tx) error { return r.rerouteQuestion(ctx, tx, seq) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *Router) rerouteQuestion(ctx context.Context, tx *store.Tx, seq int64) error {
	q, err := tx.QuestionAt(ctx, seq)
	if q == nil || !q.Open() {
		return err
	}
	cards, err := tx.QuestionDeliveries(ctx, q)
	if err != nil {
		return err
	}
	missing := r.placesFor(q, nil)
	for _, d := range cards {
		at := slices.IndexFunc(missing, func(place chat.Place) bool { return route.SameChat(r.Config(), place, d.Place) })
		switch {
		case at >= 0 && d.State != approval.Skipped:
			missing = slices.Delete(missing, at, at+1)
		case d.State == approval.Queued:
			d.State, d.Due = approval.Skipped, time.Time{}
			if err := tx.PutDelivery(ctx, d); err != nil {
				return err
			}
		}
	}
	// The end of a turn holds nobody up, and would be stale news to somebody new.
	if len(missing) == 0 || q.Kind == approval.KindTurn {
		return nil
	}
	if err := deliverQuestion(ctx, tx, q, missing); err != nil {
		return err
	}
	return tx.LogQuestion(ctx, audit.Event{Type: audit.QuestionSent, Reason: "those who may answer have changed"}, q)
}
