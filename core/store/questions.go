package store

import (
	"cmp"
	"context"
	"iter"
	"math"
	"strconv"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
	"approvalbot/core/store/audit"
)

// Question is a question with what only the gateway may know about it.
type Question struct {
	approval.Question
	Seq int64 `json:"-"`
	// Version counts the changes that a card shows, from 1.
	Version int64 `json:"-"`

	// SessionSeq is the Seq of its session, or zero.
	SessionSeq int64        `json:"sessionSeq,omitempty"`
	Requester  auth.TokenID `json:"requester,omitempty"`
	// Claim tells the process that collected the reply from any other with the same token.
	Claim string `json:"claim,omitempty"`
	// RepliedIn is the chat that the reply came from, if it came from one.
	RepliedIn *chat.Place `json:"repliedIn,omitempty"`
}

// CollectWithin is how long the reply to a turn waits for its agent.
const CollectWithin = time.Minute

// Due returns when the question is closed unless something happens, or the zero time once it is resolved.
func (q *Question) Due() time.Time {
	switch {
	case !q.ResolvedAt.IsZero():
		return time.Time{}
	case q.Reply != nil:
		return q.Reply.At.Add(CollectWithin)
	}
	return q.ExpiresAt
}

const selectQuestion = "SELECT seq, version, data FROM questions "

func scanQuestion(rows row) (*Question, error) {
	q := new(Question)
	return scanJSON(rows, q, &q.Seq, &q.Version)
}

// Question returns the question with exactly that id, or nil.
func (r Reader) Question(ctx context.Context, id approval.QuestionID) (*Question, error) {
	return one(ctx, r, scanQuestion, selectQuestion+"WHERE id = $1", string(id))
}

// QuestionAt returns the question with that Seq, or nil.
func (r Reader) QuestionAt(ctx context.Context, seq int64) (*Question, error) {
	return one(ctx, r, scanQuestion, selectQuestion+"WHERE seq = $1", seq)
}

// QuestionByKey returns the question that was asked under an idempotency key, or nil.
func (r Reader) QuestionByKey(ctx context.Context, key string) (*Question, error) {
	return one(ctx, r, scanQuestion, selectQuestion+"WHERE idempotency_key = $1", key)
}

// QuestionFilter selects questions. Zero fields select everything.
type QuestionFilter struct {
	// Session is a session's Seq.
	Session int64
	// Unresolved keeps those that are open, or whose reply has not been collected.
	Unresolved bool
	// Before is the Seq of the last question of the previous page.
	Before int64
}

// Questions yields the questions that f selects, newest first.
func (r Reader) Questions(ctx context.Context, f QuestionFilter) iter.Seq2[*Question, error] {
	seq := func(q *Question) int64 { return q.Seq }
	return inBatches(ctx, cmp.Or(f.Before, math.MaxInt64), seq, func(before int64) ([]*Question, error) {
		var c conditions
		c.add("seq < ?", before)
		if f.Session != 0 {
			c.add("session = ?", f.Session)
		}
		if f.Unresolved {
			c.add("due IS NOT NULL")
		}
		return all(ctx, r, scanQuestion, selectQuestion+"WHERE "+c.String()+" ORDER BY seq DESC LIMIT "+strconv.Itoa(Handful), c.args...)
	})
}

// UnresolvedQuestions counts the unresolved questions of one owner's agent.
func (r Reader) UnresolvedQuestions(ctx context.Context, owner approval.Person, agent approval.AgentID) (int, error) {
	return one(ctx, r, scanValue[int], "SELECT count(*) FROM questions WHERE due IS NOT NULL AND owner = $1 AND agent = $2", string(owner), string(agent))
}

// OverdueQuestions returns questions that have reached their Due.
func (r Reader) OverdueQuestions(ctx context.Context, now time.Time, limit int) ([]*Question, error) {
	return all(ctx, r, scanQuestion, selectQuestion+"WHERE due <= $1 ORDER BY due LIMIT $2", now.UnixMilli(), limit)
}

// NextQuestionDue returns the earliest Due of any question, or the zero time.
func (r Reader) NextQuestionDue(ctx context.Context) (time.Time, error) {
	return one(ctx, r, scanTime, "SELECT due FROM questions WHERE due IS NOT NULL ORDER BY due LIMIT 1")
}

// InsertQuestion gives q an id and stores it.
func (tx *Tx) InsertQuestion(ctx context.Context, q *Question, idempotencyKey string) error {
	id, err := tx.unusedID(ctx, "questions")
	if err != nil {
		return err
	}
	q.Seq, q.Version, q.ID = tx.nextSeq(), 1, approval.QuestionID(id)
	data, err := encode(q)
	if err != nil {
		return err
	}
	return tx.exec(ctx, `INSERT INTO questions (seq, id, session, owner, agent, version, idempotency_key, due, created_at, data)
		VALUES ($1, $2, $3, $4, $5, 1, $6, $7, $8, $9)`,
		q.Seq, id, orNull(q.SessionSeq), string(q.Owner), string(q.Agent), orNull(idempotencyKey), millis(q.Due()), q.CreatedAt.UnixMilli(), data)
}

// AmendQuestion stores a change that no card shows.
func (tx *Tx) AmendQuestion(ctx context.Context, q *Question) error {
	data, err := encode(q)
	if err != nil {
		return err
	}
	return tx.execOne(ctx, "UPDATE questions SET version = $2, due = $3, data = $4 WHERE seq = $1", q.Seq, q.Version, millis(q.Due()), data)
}

// AdvanceQuestion stores a change that its cards show, and makes them due.
func (tx *Tx) AdvanceQuestion(ctx context.Context, q *Question) error {
	q.Version++
	if err := tx.AmendQuestion(ctx, q); err != nil {
		return err
	}
	cards, err := tx.QuestionDeliveries(ctx, q)
	if err != nil {
		return err
	}
	return tx.refreshCards(ctx, cards, "question", q.Seq, q.Open())
}

// LogQuestion appends an event about q to the hash chain.
func (tx *Tx) LogQuestion(ctx context.Context, event audit.Event, q *Question) error {
	event.Question, event.Session, event.Owner, event.Agent = q.ID, q.Session, q.Owner, q.Agent
	if err := tx.Log(ctx, event, nil); err != nil {
		return err
	}
	tx.commit.Changes[len(tx.commit.Changes)-1].Question = q
	return nil
}
