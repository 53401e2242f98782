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
	// Rows, if set, spare the worker a read. See Store.Current.
	Rows *Rows
}

// Rows are a delivery and its request as one write left them. They are read-only.
type Rows struct {
	Delivery *Delivery
	Approval *Approval
	change   int64
}

// Current reports whether rows, which may be nil, are still what a read would return.
func (s *Store) Current(rows *Rows) bool {
	return rows != nil && rows.change == s.writer.changes.Load()
}

// owe publishes d with the request that it shows.
func (tx *Tx) owe(d *Delivery, a *Approval) {
	owed := d.owed()
	if a != nil {
		owed.Rows = &Rows{Delivery: d, Approval: a, change: tx.w.changes.Load()}
	}
	tx.commit.Owed = append(tx.commit.Owed, owed)
}

func (d *Delivery) owed() Owed {
	return Owed{Seq: d.Seq, Place: d.Place, Due: d.Due, Posted: d.State == approval.Sent}
}

const owedColumns = "seq, approval, state, due, data"

const selectDelivery = "SELECT " + owedColumns + " FROM deliveries "

func scanDelivery(rows *sql.Rows) (*Delivery, error) {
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

func scanOwed(rows *sql.Rows) (Owed, error) {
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

// CountOwed returns how many deliveries are due.
func (r Reader) CountOwed(ctx context.Context, now time.Time) (int, error) {
	return one(ctx, r, scanValue[int], "SELECT count(*) FROM deliveries WHERE due <= $1", now.UnixMilli())
}

// PutDelivery stores d, as a new delivery if it has no Seq.
func (tx *Tx) PutDelivery(ctx context.Context, d *Delivery) error { return tx.PutPrompt(ctx, d, nil) }

// PutPrompt is PutDelivery for a prompt of a. The write must change neither afterwards.
func (tx *Tx) PutPrompt(ctx context.Context, d *Delivery, a *Approval) error {
	query := "UPDATE deliveries SET approval = $2, state = $3, due = $4, reaction_ref = $5, place = $6, data = $7 WHERE seq = $1"
	if d.Seq == 0 {
		d.Seq = tx.nextSeq()
		query = "INSERT INTO deliveries (seq, approval, state, due, reaction_ref, place, data) VALUES ($1, $2, $3, $4, $5, $6, $7)"
	}
	var reaction string
	if d.Reactive {
		reaction = reactionKey(d.Place.Account, d.Ref)
	}
	data, err := encode(d)
	if err != nil {
		return err
	}
	if _, err := tx.exec(ctx, query, d.Seq, orNull(d.Approval), string(d.State), millis(d.Due), orNull(reaction), conversationKey(d.Place), data); err != nil {
		return err
	}
	if !d.Due.IsZero() {
		tx.owe(d, a)
	}
	return nil
}

// DropDelivery forgets a notice that is done with.
func (tx *Tx) DropDelivery(ctx context.Context, d *Delivery) error {
	_, err := tx.exec(ctx, "DELETE FROM deliveries WHERE seq = $1", d.Seq)
	return err
}

// refreshCards makes every sent prompt of a due. If a has ended, the unsent ones
// are skipped; a worker that is in mid-send finds that out when it reports back.
func (tx *Tx) refreshCards(ctx context.Context, a *Approval) error {
	if a.Status != approval.Pending {
		if _, err := tx.exec(ctx, "UPDATE deliveries SET state = 'skipped', due = NULL WHERE approval = $1 AND state IN ('held', 'queued')", a.Seq); err != nil {
			return err
		}
	}
	cards, err := all(ctx, tx.Reader, scanDelivery,
		"UPDATE deliveries SET due = $1 WHERE approval = $2 AND state = 'sent' RETURNING "+owedColumns, tx.Now.UnixMilli(), a.Seq)
	if err != nil {
		return err
	}
	for _, d := range cards {
		tx.owe(d, a)
	}
	return nil
}
