package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"approvalbot/core/approval"
	"approvalbot/core/auth"
	"approvalbot/core/chat"
)

// Approval is a record with what only the gateway may know about it.
type Approval struct {
	approval.Record
	Seq int64 `json:"-"`
	// Version counts the changes that a card shows, from 1.
	Version int64 `json:"-"`

	Requester auth.TokenID `json:"requester,omitempty"`
	// Digest covers the unmasked subject, and Binding what policy pinned for the run.
	Digest  string `json:"digest,omitempty"`
	Binding string `json:"binding,omitempty"`
	// CommandDigest covers the unmasked command of a request that has no Binding.
	CommandDigest string `json:"commandDigest,omitempty"`
	// Claim tells the redeeming process from any other with the same token.
	Claim string `json:"claim,omitempty"`
	// SessionSeq is the Seq of its session, or zero.
	SessionSeq int64 `json:"sessionSeq,omitempty"`
	// Place is the canonical origin.
	Place *chat.Place `json:"place,omitempty"`
	// Deliver sends follow-ups to Place.
	Deliver bool `json:"deliver,omitempty"`
	// Announced means that the run was reported as running.
	Announced bool `json:"announced,omitempty"`
	// Prompted means that it has deliveries, and Silent that no UI is told of it either.
	Prompted bool `json:"prompted,omitempty"`
	Silent   bool `json:"silent,omitempty"`
	// NoChats keeps it out of chats.
	NoChats bool `json:"noChats,omitempty"`
	// Evidence lets the router judge it again. Basis stands for the policy and people that it was
	// last judged under, and Rules names the team rules that matched.
	Evidence json.RawMessage `json:"evidence,omitempty"`
	Basis    string          `json:"basis,omitempty"`
	Rules    []string        `json:"rules,omitempty"`
	// IfNobody is the decision for a request that was made just after a start, should no operator UI come back.
	IfNobody approval.Decision `json:"ifNobody,omitempty"`
	// DecidedWith is the token of whoever decided it, if they used one.
	DecidedWith auth.TokenID `json:"decidedWith,omitempty"`
	// Grants are those that its answer stored, or that allowed it.
	Grants []approval.GrantID `json:"grants,omitempty"`
	// Report is set when an owner's command is what awaits approval.
	Report *Report `json:"report,omitempty"`
}

// Report is an owner's command, and the chat in which it was typed.
type Report struct {
	Name string     `json:"name"`
	From chat.Place `json:"from"`
}

const selectApproval = "SELECT seq, version, data FROM approvals "

func scanApproval(rows row) (*Approval, error) {
	a := new(Approval)
	return scanJSON(rows, a, &a.Seq, &a.Version)
}

// Approval returns the request with exactly that id, or nil.
func (r Reader) Approval(ctx context.Context, id approval.ID) (*Approval, error) {
	return one(ctx, r, scanApproval, selectApproval+"WHERE id = $1", string(id))
}

// ApprovalAt returns the request with that Seq, or nil.
func (r Reader) ApprovalAt(ctx context.Context, seq int64) (*Approval, error) {
	return one(ctx, r, scanApproval, selectApproval+"WHERE seq = $1", seq)
}

// ApprovalByKey returns the request that was created under an idempotency key, or nil.
func (r Reader) ApprovalByKey(ctx context.Context, key string) (*Approval, error) {
	return seldom(ctx, r, scanApproval, selectApproval+"WHERE idempotency_key = $1", key)
}

// ApprovalsByPrefix returns requests whose id starts with prefix, pending ones first.
func (r Reader) ApprovalsByPrefix(ctx context.Context, prefix approval.ID, limit int) ([]*Approval, error) {
	return all(ctx, r, scanApproval, selectApproval+"WHERE id >= $1 AND id < $2 ORDER BY resolved_at IS NOT NULL LIMIT $3",
		string(prefix), string(prefix)+"\x7f", limit)
}

// LastDenial returns an owner's newest request with that digest that a person denied after since, or nil.
func (r Reader) LastDenial(ctx context.Context, owner approval.Person, digest string, since time.Time) (*Approval, error) {
	return seldom(ctx, r, scanApproval, selectApproval+"WHERE denied_digest = $1 AND resolved_at > $2 AND owner = $3 ORDER BY resolved_at DESC LIMIT 1",
		digest, since.UnixMilli(), string(owner))
}

// Overdue returns pending requests that have reached their expiry.
func (r Reader) Overdue(ctx context.Context, now time.Time, limit int) ([]*Approval, error) {
	return all(ctx, r, scanApproval, selectApproval+"WHERE resolved_at IS NULL AND expires_at <= $1 ORDER BY expires_at LIMIT $2",
		now.UnixMilli(), limit)
}

// NextExpiry returns when the next pending request expires, or the zero time.
func (r Reader) NextExpiry(ctx context.Context) (time.Time, error) {
	return one(ctx, r, scanTime, "SELECT expires_at FROM approvals WHERE resolved_at IS NULL ORDER BY expires_at LIMIT 1")
}

// ApprovalsIn returns the newest requests that came from, or were shown in, a conversation.
func (r Reader) ApprovalsIn(ctx context.Context, place chat.Place, limit int) ([]*Approval, error) {
	// Deliveries have no index by chat, so only the recent ones are searched.
	const recent = 100_000
	return all(ctx, r, scanApproval, selectApproval+`WHERE seq IN (
		SELECT seq FROM (SELECT seq FROM approvals WHERE origin = $1 ORDER BY seq DESC LIMIT $2) AS sourced
		UNION SELECT approval FROM deliveries WHERE place = $1 AND state = 'sent' AND seq > (SELECT row_seq FROM head) - $3
	) ORDER BY seq DESC LIMIT $2`, conversationKey(place), limit, recent)
}

// CountPending returns how many requests are pending.
func (r Reader) CountPending(ctx context.Context) (int, error) {
	return one(ctx, r, scanValue[int], "SELECT count(*) FROM approvals WHERE status = 'pending'")
}

// PendingFor returns how many requests of one owner's agent are pending.
func (tx *Tx) PendingFor(ctx context.Context, owner approval.Person, agent approval.AgentID) (int, error) {
	if tx.w.pending == nil {
		// One pass counts every requester, and the writer keeps the counts current from then on.
		counts := map[Requester]int{}
		err := tx.q.each(ctx, "SELECT owner, agent, count(*) FROM approvals WHERE status = 'pending' GROUP BY owner, agent", nil,
			func(rows row) error {
				var owner, agent string
				var n int
				err := rows.Scan(&owner, &agent, &n)
				counts[Requester{approval.Person(unescape(owner)), approval.AgentID(unescape(agent))}] = n
				return err
			})
		if err != nil {
			return 0, err
		}
		tx.w.pending = counts
	}
	return tx.w.pending[Requester{owner, agent}], nil
}

func (w *writer) countPending(a *Approval, change int) {
	if w.pending == nil {
		return
	}
	who := Requester{a.Owner, a.Agent}
	w.pending[who] += change
	if w.pending[who] == 0 {
		delete(w.pending, who)
	}
}

// Insert stores a new pending request. It reports false if its id is taken.
func (tx *Tx) Insert(ctx context.Context, a *Approval, idempotencyKey string) (bool, error) {
	a.Seq, a.Version = tx.nextSeq(), 1
	data, err := encode(a)
	if err != nil {
		return false, err
	}
	var origin string
	if a.Place != nil {
		origin = conversationKey(*a.Place)
	}
	inserted, err := tx.insertNew(ctx, `INSERT INTO approvals
		(seq, id, kind, status, version, owner, agent, session, audience, origin, idempotency_key, created_at, expires_at, data)
		VALUES ($1, $2, $3, 'pending', 1, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT (id) DO NOTHING`,
		a.Seq, string(a.ID), string(a.Kind), string(a.Owner), string(a.Agent), orNull(string(a.Session)), orNull(audience(a)),
		orNull(origin), orNull(idempotencyKey), a.CreatedAt.UnixMilli(), a.ExpiresAt.UnixMilli(), data)
	if !inserted || err != nil {
		return false, err
	}
	tx.w.countPending(a, 1)
	return true, nil
}

// audience is the same for requests that are aimed at the same devices and people,
// and empty if there are none. Activity counts such requests together.
func audience(a *Approval) string {
	var names strings.Builder
	for _, device := range a.Devices {
		fmt.Fprintf(&names, "<%x>", device)
	}
	if a.Terms != nil {
		for _, demand := range a.Terms.Demands {
			fmt.Fprintf(&names, "%q%q", demand.People, demand.Backups)
		}
	}
	return names.String()
}

// Advance stores a change to a pending request, such as a vote or its end, and makes its cards due.
// The write fails if the request has changed since a was read.
func (tx *Tx) Advance(ctx context.Context, a *Approval) error {
	data, err := encode(a)
	if err != nil {
		return err
	}
	var denied string
	if a.Status == approval.Denied && a.Cause == approval.ByUser {
		denied = a.Digest
	}
	err = tx.execOne(ctx, `UPDATE approvals
		SET status = $1, cause = $2, version = version + 1, resolved_at = $3, denied_digest = $4, audience = $5, data = $6
		WHERE seq = $7 AND version = $8 AND resolved_at IS NULL`,
		string(a.Status), orNull(string(a.Cause)), millis(a.ResolvedAt), orNull(denied), orNull(audience(a)), data, a.Seq, a.Version)
	if err != nil {
		return err
	}
	a.Version++
	if a.Status != approval.Pending {
		tx.w.countPending(a, -1)
	}
	prompts, err := tx.Deliveries(ctx, a)
	if err != nil {
		return err
	}
	return tx.refreshCards(ctx, prompts, "approval", a.Seq, a.Status == approval.Pending)
}

// Amend stores a change that no card shows, such as a redemption or a run.
func (tx *Tx) Amend(ctx context.Context, a *Approval) error {
	data, err := encode(a)
	if err != nil {
		return err
	}
	return tx.exec(ctx, "UPDATE approvals SET data = $1 WHERE seq = $2", data, a.Seq)
}

func conversationKey(p chat.Place) string {
	return strings.Join([]string{string(p.Account.Channel), string(p.Account.ID), string(p.Address.User), string(p.Address.Room)}, "\n")
}
