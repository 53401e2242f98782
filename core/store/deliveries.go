package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/chat"
)

// Delivery is what one chat is owed: the card of a request or a question, or a notice.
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
	// Class and Requester decide when its turn comes in a busy chat.
	Class     Class     `json:"class,omitempty"`
	Requester Requester `json:"requester,omitzero"`

	Place chat.Place `json:"place"`
	// Target is Place as a config would write it.
	Target approval.Origin `json:"target,omitzero"`
	// Alternates are tried in order when Place fails for good.
	Alternates []chat.Place   `json:"alternates,omitempty"`
	Style      approval.Style `json:"style,omitempty"`
	// Notice is dropped once it has been sent.
	Notice []chat.Block `json:"notice,omitempty"`
	// Secret is the random part of its buttons' tokens.
	Secret string `json:"secret"`

	Progress
	Ref chat.Ref `json:"ref,omitempty"`
	// Shown is the version of the request or question that the chat shows. For a fold it is the count.
	Shown int64 `json:"shown,omitempty"`
	// Closed means that a reply has said how it ended.
	Closed bool `json:"closed,omitempty"`
	// Reactions is what is still to be done about the bot's own reactions on the card.
	Reactions Reactions `json:"reactions,omitempty"`
	Attempts  int       `json:"attempts,omitempty"`
	Error     string    `json:"error,omitempty"`
}

// Progress is how far the sending of a delivery to its Place has got.
type Progress struct {
	// In is where its messages go instead: its session's thread, or the chat around a thread that is gone.
	In chat.Address `json:"in,omitzero"`
	// Root is its session's first card in that chat, unless it is that card.
	Root chat.Ref `json:"root,omitempty"`
	// NoFiles means that the chat has refused its attachment.
	NoFiles bool `json:"noFiles,omitempty"`
	// Parts counts the messages already sent ahead of the last, and Layout is a digest of all of those.
	Parts  int    `json:"parts,omitempty"`
	Layout string `json:"layout,omitempty"`
	// SentAt is when the sending of the last began. Nobody can have read it earlier.
	SentAt time.Time `json:"sentAt,omitzero"`
}

// Address is where d's messages go.
func (d *Delivery) Address() chat.Address { return cmp.Or(d.In, d.Place.Address) }

// Requester is one owner's agent.
type Requester struct {
	Owner approval.Person  `json:"owner,omitempty"`
	Agent approval.AgentID `json:"agent,omitempty"`
}

// Class is a kind of message, as far as the order of sending goes.
type Class string

// The classes.
const (
	// Notice only informs.
	Notice Class = ""
	// Reply answers something that a person has just done.
	Reply Class = "reply"
	// Card holds an agent up until it is answered.
	Card Class = "card"
	// Fold stands for the cards of its requester that wait for room in the chat.
	Fold Class = "fold"
	// Update and Cleanup are work on a card that the chat already has. Only an Owed has them.
	Update  Class = "update"
	Cleanup Class = "cleanup"
)

// Reactions is work that is owed to a chat.Reactor.
type Reactions string

// The work. The zero value is none.
const (
	OfferReactions  Reactions = "offer"
	RemoveReactions Reactions = "remove"
)

// Owed points a worker at a delivery.
type Owed struct {
	Seq       int64
	Place     chat.Place
	Due       time.Time
	Class     Class
	Requester Requester
}

func (d *Delivery) owed() Owed {
	owed := Owed{Seq: d.Seq, Place: d.Place, Due: d.Due, Class: d.Class, Requester: d.Requester}
	switch {
	case d.Reactions == RemoveReactions:
		owed.Class = Cleanup
	case d.State == approval.Sent && d.Class != Fold:
		owed.Class = Update
	}
	return owed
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

// DeliveryByRef returns the delivery for which a message was sent, or nil.
func (r Reader) DeliveryByRef(ctx context.Context, account chat.Account, ref chat.Ref) (*Delivery, error) {
	return one(ctx, r, scanDelivery, selectDelivery+"WHERE seq = (SELECT delivery FROM messages WHERE ref = $1)", messageKey(account, ref))
}

// AddMessage notes that the message at ref was sent for d, which is stored. An empty ref is left out.
func (tx *Tx) AddMessage(ctx context.Context, d *Delivery, ref chat.Ref) error {
	if ref == "" {
		return nil
	}
	return tx.exec(ctx, "INSERT INTO messages (ref, delivery) VALUES ($1, $2) ON CONFLICT DO NOTHING", messageKey(d.Place.Account, ref), d.Seq)
}

func messageKey(account chat.Account, ref chat.Ref) string {
	return account.String() + "\n" + string(ref)
}

// LastInSession returns the newest delivery of a session that was sent to a place, or nil.
func (r Reader) LastInSession(ctx context.Context, session int64, to chat.Place) (*Delivery, error) {
	// The column does not tell a chat's threads apart, and a session seldom writes to more than one.
	latest, err := all(ctx, r, scanDelivery, selectDelivery+"WHERE session = $1 AND place = $2 AND state = 'sent' ORDER BY seq DESC LIMIT 4",
		session, conversationKey(to))
	i := slices.IndexFunc(latest, func(d *Delivery) bool { return d.Place == to })
	if i < 0 {
		return nil, err
	}
	return latest[i], nil
}

// OpenCards returns the sent deliveries of the requests and questions that have not ended.
func (r Reader) OpenCards(ctx context.Context) ([]*Delivery, error) {
	return all(ctx, r, scanDelivery,
		selectDelivery+"WHERE state = 'sent' AND approval IN (SELECT seq FROM approvals WHERE resolved_at IS NULL) UNION ALL "+
			selectDelivery+"WHERE state = 'sent' AND question IN (SELECT seq FROM questions WHERE due IS NOT NULL)")
}

// QueuedIn returns the Seq of each delivery that a chat, with its threads, has yet to be sent.
func (r Reader) QueuedIn(ctx context.Context, in chat.Place) ([]int64, error) {
	return all(ctx, r, scanValue[int64], "SELECT seq FROM deliveries WHERE due IS NOT NULL AND state <> 'sent' AND place = $1", conversationKey(in))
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
	if d.Seq == 0 {
		d.Seq = tx.nextSeq()
		err = tx.exec(ctx, `INSERT INTO deliveries (seq, approval, state, due, place, created_at, data, question, session)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			d.Seq, orNull(d.Approval), string(d.State), millis(d.Due), conversationKey(d.Place), tx.Now.UnixMilli(), data,
			orNull(d.Question), orNull(d.Session))
	} else {
		err = tx.exec(ctx, "UPDATE deliveries SET state = $2, due = $3, place = $4, data = $5 WHERE seq = $1",
			d.Seq, string(d.State), millis(d.Due), conversationKey(d.Place), data)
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
