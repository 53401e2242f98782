package store

import (
	"context"
	"database/sql"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Delivery is what one chat is owed: a prompt for a request, or a notice.
type Delivery struct {
	Seq int64 `json:"-"`
	// Approval is the Seq of the request that a prompt is for. A notice has none.
	Approval int64                  `json:"-"`
	State    approval.DeliveryState `json:"-"`
	// Question is the Seq of the question that it shows, and Session that of the session that it belongs to.
	Question int64 `json:"question,omitempty"`
	Session  int64 `json:"session,omitempty"`
	// Due is when it next needs a worker. It is zero when nothing is owed.
	Due time.Time `json:"-"`

	Place chat.Place `json:"place"`
	// Target is Place as a config would write it.
	Target approval.Origin `json:"target,omitzero"`
	// Alternates are tried in order when Place fails for good.
	Alternates []chat.Place   `json:"alternates,omitempty"`
	Style      approval.Style `json:"style,omitempty"`
	Notice     []chat.Block   `json:"notice,omitempty"`
	// Secret is the random part of its buttons' tokens.
	Secret string `json:"secret"`

	// Parts counts the messages already sent ahead of the last.
	Parts int      `json:"parts,omitempty"`
	Ref   chat.Ref `json:"ref,omitempty"`
	// Reactive means that reactions to Ref are looked up.
	Reactive bool `json:"reactive,omitempty"`
	// Shown is the version of the request that the chat shows.
	Shown    int64  `json:"shown,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
	Error    string `json:"error,omitempty"`
}

// Owed points a worker at a delivery.
type Owed struct {
	Seq   int64
	Place chat.Place
	Due   time.Time
	// Posted means that the chat has the message and only its update is owed.
	Posted bool
}

func (d *Delivery) owed() Owed {
	return Owed{Seq: d.Seq, Place: d.Place, Due: d.Due, Posted: d.State == approval.Sent}
}

const selectDelivery = "SELECT seq, approval, state, due, data FROM deliveries "

func scanDelivery(rows row) (*Delivery, error) {
	var request, due sql.NullInt64
	d := new(Delivery)
	if _, err := scanJSON(rows, d, &d.Seq, &request, &d.State, &due); err != nil {
		return nil, err
	}
	d.Approval = request.Int64
	if due.Valid {
		d.Due = time.UnixMilli(due.Int64)
	}
	return d, nil
}

func scanOwed(rows row) (Owed, error) {
	d, err := scanDelivery(rows)
	if err != nil {
		return Owed{}, err
	}
	return d.owed(), nil
}

// Delivery returns the delivery with that Seq, or nil.
func (r Reader) Delivery(ctx context.Context, seq int64) (*Delivery, error) {
	return one(ctx, r, scanDelivery, selectDelivery+"WHERE seq = $1", seq)
}

// DeliveryByRef returns the prompt that takes reactions at ref, or nil.
func (r Reader) DeliveryByRef(ctx context.Context, account chat.Account, ref chat.Ref) (*Delivery, error) {
	return one(ctx, r, scanDelivery, selectDelivery+"WHERE reaction_ref = $1", reactionKey(account, ref))
}

func reactionKey(account chat.Account, ref chat.Ref) string {
	return account.String() + "\n" + string(ref)
}

// Deliveries returns the prompts of one request.
func (r Reader) Deliveries(ctx context.Context, a *Approval) ([]*Delivery, error) {
	if !a.Prompted {
		return nil, nil
	}
	return all(ctx, r, scanDelivery, selectDelivery+"WHERE approval = $1 ORDER BY seq", a.Seq)
}

// QuestionDeliveries returns the cards of one question.
func (r Reader) QuestionDeliveries(ctx context.Context, q *Question) ([]*Delivery, error) {
	return all(ctx, r, scanDelivery, selectDelivery+"WHERE question = $1 ORDER BY seq", q.Seq)
}

// AllFailed reports whether every prompt of a request, held fallbacks aside, has failed for good.
func (r Reader) AllFailed(ctx context.Context, a *Approval) (bool, error) {
	live, err := one(ctx, r, scanValue[int64],
		"SELECT seq FROM deliveries WHERE approval = $1 AND (state IN ('queued', 'sent') OR due IS NOT NULL) LIMIT 1", a.Seq)
	return live == 0, err
}

// HeldFallback returns the fallback prompt of a request if it has not been released, or nil.
func (r Reader) HeldFallback(ctx context.Context, a *Approval) (*Delivery, error) {
	return one(ctx, r, scanDelivery, selectDelivery+"WHERE approval = $1 AND state = 'held' AND due IS NULL", a.Seq)
}

// DueBetween returns the deliveries that became due after from and up to until.
func (r Reader) DueBetween(ctx context.Context, from, until time.Time) ([]Owed, error) {
	return all(ctx, r, scanOwed, selectDelivery+"WHERE due > $1 AND due <= $2 ORDER BY due, seq", from.UnixMilli(), until.UnixMilli())
}

// NextDue returns when the first delivery after a time is due, or the zero time.
func (r Reader) NextDue(ctx context.Context, after time.Time) (time.Time, error) {
	return one(ctx, r, scanTime, "SELECT due FROM deliveries WHERE due > $1 ORDER BY due LIMIT 1", after.UnixMilli())
}

// CountOwed returns how many deliveries are due.
func (r Reader) CountOwed(ctx context.Context, now time.Time) (int, error) {
	return one(ctx, r, scanValue[int], "SELECT count(*) FROM deliveries WHERE due <= $1", now.UnixMilli())
}

// PutDelivery stores d, as a new delivery if it has no Seq.
func (tx *Tx) PutDelivery(ctx context.Context, d *Delivery) error {
	data, err := encode(d)
	if err != nil {
		return err
	}
	var reaction string
	if d.Reactive {
		reaction = reactionKey(d.Place.Account, d.Ref)
	}
	if d.Seq == 0 {
		d.Seq = tx.nextSeq()
		err = tx.exec(ctx, `INSERT INTO deliveries (seq, approval, state, due, reaction_ref, place, created_at, data, question, session)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
			d.Seq, orNull(d.Approval), string(d.State), millis(d.Due), orNull(reaction), conversationKey(d.Place), tx.Now.UnixMilli(), data,
			orNull(d.Question), orNull(d.Session))
	} else {
		err = tx.exec(ctx, "UPDATE deliveries SET state = $2, due = $3, reaction_ref = $4, place = $5, data = $6 WHERE seq = $1",
			d.Seq, string(d.State), millis(d.Due), orNull(reaction), conversationKey(d.Place), data)
	}
	tx.owe(d)
	return err
}

// owe tells the outbox, after the commit, of a delivery that is due.
func (tx *Tx) owe(d *Delivery) {
	if !d.Due.IsZero() {
		tx.commit.Owed = append(tx.commit.Owed, d.owed())
	}
}

// DropDelivery forgets a notice that is done with.
func (tx *Tx) DropDelivery(ctx context.Context, d *Delivery) error {
	return tx.exec(ctx, "DELETE FROM deliveries WHERE seq = $1", d.Seq)
}

// refreshCards makes due the sent prompts of a request or a question, which are those
// with seq in the given column. Unless it is still open, the unsent ones are skipped;
// a worker that is in mid-send finds that out when it reports back.
func (tx *Tx) refreshCards(ctx context.Context, prompts []*Delivery, column string, seq int64, open bool) error {
	// One statement serves all the prompts in a state, however many approvers there are.
	moved := map[approval.DeliveryState]bool{}
	for _, d := range prompts {
		from := d.State
		switch {
		case from == approval.Sent:
			d.Due = tx.Now
		case (from == approval.Held || from == approval.Queued) && !open:
			d.State, d.Due = approval.Skipped, time.Time{}
		default:
			continue
		}
		if !moved[from] {
			moved[from] = true
			if err := tx.exec(ctx, "UPDATE deliveries SET state = $1, due = $2 WHERE "+column+" = $3 AND state = $4",
				string(d.State), millis(d.Due), seq, string(from)); err != nil {
				return err
			}
		}
		tx.owe(d)
	}
	return nil
}
