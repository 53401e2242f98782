package store

import (
	"context"
	"iter"
	"math"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Session is a session with what only the gateway needs to know about it.
type Session struct {
	approval.Session
	Seq int64 `json:"-"`

	// Remote means that the person's last word to the session came from elsewhere than its desk.
	Remote bool `json:"remote,omitempty"`
	// Expecting is the reply that began the current turn. An agent may report it as a prompt.
	Expecting string `json:"expecting,omitempty"`
	// AtDesk means that a notice is open which says that the desk is waiting.
	AtDesk bool `json:"atDesk,omitempty"`
}

const selectSession = "SELECT seq, data FROM sessions "

func scanSession(rows row) (*Session, error) {
	s := new(Session)
	return scanJSON(rows, s, &s.Seq)
}

// Session returns the session with exactly that id, or nil.
func (r Reader) Session(ctx context.Context, id approval.SessionID) (*Session, error) {
	return one(ctx, r, scanSession, selectSession+"WHERE id = $1", string(id))
}

// SessionAt returns the session with that Seq, or nil.
func (r Reader) SessionAt(ctx context.Context, seq int64) (*Session, error) {
	return one(ctx, r, scanSession, selectSession+"WHERE seq = $1", seq)
}

// SessionByKey returns the session that one owner's agent calls key, or nil.
func (r Reader) SessionByKey(ctx context.Context, owner approval.Person, agent approval.AgentID, key approval.SessionKey) (*Session, error) {
	return one(ctx, r, scanSession, selectSession+"WHERE owner = $1 AND agent = $2 AND session_key = $3", string(owner), string(agent), string(key))
}

// SessionCursor is a place in the list of sessions. The zero value is its start.
type SessionCursor struct{ UpdatedAt, Seq int64 }

// Cursor returns the place in the list that follows s.
func (s *Session) Cursor() SessionCursor { return SessionCursor{s.UpdatedAt.UnixMilli(), s.Seq} }

// Sessions yields the sessions from a place on, the most recently active first.
func (r Reader) Sessions(ctx context.Context, from SessionCursor) iter.Seq2[*Session, error] {
	if from == (SessionCursor{}) {
		from.UpdatedAt = math.MaxInt64
	}
	return inBatches(ctx, from, (*Session).Cursor, func(c SessionCursor) ([]*Session, error) {
		return all(ctx, r, scanSession, selectSession+`WHERE updated_at <= $1 AND (updated_at < $1 OR seq < $2)
			ORDER BY updated_at DESC, seq DESC LIMIT $3`, c.UpdatedAt, c.Seq, Handful)
	})
}

// SessionCards returns, oldest first, the cards of a session that a chat has been sent: the latest Handful, and any others that have not ended.
func (r Reader) SessionCards(ctx context.Context, session int64, in chat.Place) ([]*Delivery, error) {
	const sent = "WHERE session = $1 AND place = $2 AND state = 'sent' AND (approval IS NOT NULL OR question IS NOT NULL) "
	return all(ctx, r, scanDelivery, selectDelivery+sent+`AND (
		seq IN (SELECT seq FROM deliveries `+sent+`ORDER BY seq DESC LIMIT $3) OR
		EXISTS (SELECT 1 FROM approvals WHERE seq = deliveries.approval AND resolved_at IS NULL) OR
		EXISTS (SELECT 1 FROM questions WHERE seq = deliveries.question AND due IS NOT NULL)) ORDER BY seq`, session, conversationKey(in), Handful)
}

// PutSession stores s as heard from now. One without a Seq is new, and gets its id here.
func (tx *Tx) PutSession(ctx context.Context, s *Session) error {
	s.UpdatedAt = tx.Now
	if s.Seq != 0 {
		data, err := encode(s)
		if err != nil {
			return err
		}
		return tx.execOne(ctx, "UPDATE sessions SET updated_at = $2, data = $3 WHERE seq = $1", s.Seq, s.UpdatedAt.UnixMilli(), data)
	}
	id, err := tx.unusedID(ctx, "sessions")
	if err != nil {
		return err
	}
	s.Seq, s.ID = tx.nextSeq(), approval.SessionID(id)
	data, err := encode(s)
	if err != nil {
		return err
	}
	return tx.exec(ctx, "INSERT INTO sessions (seq, id, owner, agent, session_key, updated_at, data) VALUES ($1, $2, $3, $4, $5, $6, $7)",
		s.Seq, id, string(s.Owner), string(s.Agent), string(s.Key), s.UpdatedAt.UnixMilli(), data)
}

// unusedID returns a short random id that no row of a table has.
func (tx *Tx) unusedID(ctx context.Context, table string) (string, error) {
	for {
		id := string(approval.NewID(approval.Exec))
		taken, err := one(ctx, tx.Reader, scanValue[int64], "SELECT seq FROM "+table+" WHERE id = $1", id)
		if taken == 0 || err != nil {
			return id, err
		}
	}
}
