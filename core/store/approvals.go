package store

import (
	"context"
	"database/sql"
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
	// Place is the canonical origin.
	Place *chat.Place `json:"place,omitempty"`
	// Deliver sends follow-ups to Place.
	Deliver bool `json:"deliver,omitempty"`
	// Announced means that the run was reported as running.
	Announced bool `json:"announced,omitempty"`
	// Prompted means that it has deliveries, and Silent that no UI is told of it either.
	Prompted bool `json:"prompted,omitempty"`
	Silent   bool `json:"silent,omitempty"`
	// Report is set when an owner's command is what awaits approval.
	Report *Report `json:"report,omitempty"`
}

// Report is an owner's command, and the chat in which it was typed.
type Report struct {
	Name string     `json:"name"`
	From chat.Place `json:"from"`
}

const selectApproval = "SELECT seq, version, data FROM approvals "

func scanApproval(rows *sql.Rows) (*Approval, error) {
	a := new(Approval)
	return scanJSON(rows, a, &a.Seq, &a.Version)
}

// Approval returns the request with exactly that id, or nil.
func (r Reader) Approval(ctx context.Context, id approval.ID) (*Approval, error) {
	if a := r.recallRequest(id, 0); a != nil {
		return a, nil
	}
	return one(ctx, r, scanApproval, selectApproval+"WHERE id = $1", string(id))
}

// ApprovalAt returns the request with that Seq, or nil.
func (r Reader) ApprovalAt(ctx context.Context, seq int64) (*Approval, error) {
	if a := r.recallRequest("", seq); a != nil {
		return a, nil
	}
	return one(ctx, r, scanApproval, selectApproval+"WHERE seq = $1", seq)
}

// ApprovalByKey returns the request that was created under an idempotency key, or nil.
func (r Reader) ApprovalByKey(ctx context.Context, key string) (*Approval, error) {
	return one(ctx, r, scanApproval, selectApproval+"WHERE idempotency_key = $1", key)
}

// ApprovalsByPrefix returns requests whose id starts with prefix, pending ones first.
func (r Reader) ApprovalsByPrefix(ctx context.Context, prefix approval.ID, limit int) ([]*Approval, error) {
	return all(ctx, r, scanApproval, selectApproval+"WHERE id >= $1 AND id < $2 ORDER BY resolved_at IS NOT NULL LIMIT $3",
		string(prefix), string(prefix)+"\x7f", limit)
}

// LastDenial returns the newest request with that digest that a person denied after since, or nil.
func (r Reader) LastDenial(ctx context.Context, digest string, since time.Time) (*Approval, error) {
	return one(ctx, r, scanApproval, selectApproval+"WHERE denied_digest = $1 AND resolved_at > $2 ORDER BY resolved_at DESC LIMIT 1",
		digest, since.UnixMilli())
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

// PendingFor returns how many requests of one agent are pending.
func (tx *Tx) PendingFor(ctx context.Context, agent approval.AgentID) (int, error) {
	if len(tx.w.pending) == 0 {
		// One pass counts every agent, so that a new agent costs nothing.
		counts := map[approval.AgentID]int{"": 0}
		err := tx.q.each(ctx, "SELECT agent, count(*) FROM approvals WHERE status = 'pending' GROUP BY agent", nil,
			func(rows *sql.Rows) error {
				var name string
				var n int
				err := rows.Scan(&name, &n)
				counts[approval.AgentID(unescape(name))] = n
				return err
			})
		if err != nil {
			return 0, err
		}
		tx.w.pending = counts
	}
	return tx.w.pending[agent], nil
}

func (w *writer) countPending(agent approval.AgentID, change int) {
	if counts := w.pending; len(counts) > 0 {
		if counts[agent] += change; counts[agent] == 0 {
			delete(counts, agent)
		}
	}
}

// Insert stores a new pending request. It reports false if its id is taken.
func (tx *Tx) Insert(ctx context.Context, a *Approval, idempotencyKey string) (bool, error) {
	a.Seq, a.Version = tx.nextSeq(), 1
	data, err := encode(a)
	if err != nil {
		return false, err
	}
	var origin, devices string
	if a.Place != nil {
		origin = conversationKey(*a.Place)
	}
	for _, device := range a.Devices {
		devices += deviceKey(device)
	}
	wasDirty := tx.dirty
	n, err := tx.exec(ctx, `INSERT INTO approvals
		(seq, id, kind, status, version, agent, devices, origin, idempotency_key, created_at, expires_at, data)
		VALUES ($1, $2, $3, 'pending', 1, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (id) DO NOTHING`,
		a.Seq, string(a.ID), string(a.Kind), string(a.Agent), orNull(devices), orNull(origin), orNull(idempotencyKey),
		a.CreatedAt.UnixMilli(), a.ExpiresAt.UnixMilli(), data)
	if err != nil {
		return false, err
	}
	if n == 0 {
		tx.dirty = wasDirty
		return false, nil
	}
	tx.w.countPending(a.Agent, 1)
	tx.recent.add(a, len(data))
	return true, nil
}

// deviceKey is a form of the id that is never a part of another's and has no wildcard.
func deviceKey(device approval.DeviceID) string { return fmt.Sprintf("<%x>", device) }

// Advance stores a vote on, or the end of, a pending request, and makes its cards due.
func (tx *Tx) Advance(ctx context.Context, a *Approval) error {
	data, err := encode(a)
	if err != nil {
		return err
	}
	var denied string
	if a.Status == approval.Denied && a.Cause == approval.ByUser {
		denied = a.Digest
	}
	n, err := tx.exec(ctx, `UPDATE approvals SET status = $1, version = version + 1, resolved_at = $2, denied_digest = $3, data = $4
		WHERE seq = $5 AND version = $6 AND resolved_at IS NULL`,
		string(a.Status), millis(a.ResolvedAt), orNull(denied), data, a.Seq, a.Version)
	if err != nil {
		return err
	}
	if n != 1 {
		return fmt.Errorf("store: request %s is no longer pending at version %d", a.ID, a.Version)
	}
	a.Version++
	tx.recent.putRequest(a, len(data))
	if a.Status != approval.Pending {
		tx.w.countPending(a.Agent, -1)
	}
	if !a.Prompted {
		return nil
	}
	return tx.refreshCards(ctx, a)
}

// Amend stores what happened to an allowed request afterwards: its redemption or its run.
func (tx *Tx) Amend(ctx context.Context, a *Approval) error {
	data, err := encode(a)
	if err == nil {
		_, err = tx.exec(ctx, "UPDATE approvals SET data = $1 WHERE seq = $2", data, a.Seq)
		tx.recent.putRequest(a, len(data))
	}
	return err
}

func conversationKey(p chat.Place) string {
	return strings.Join([]string{string(p.Account.Channel), string(p.Account.ID), string(p.Address.User), string(p.Address.Room)}, "\n")
}
