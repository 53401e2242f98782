package store

import (
	"context"

	"approvalbot/core/approval"
)

// AddFollowUp numbers f and stores it in its session.
func (tx *Tx) AddFollowUp(ctx context.Context, f approval.FollowUp) error {
	f.Cursor = tx.nextSeq()
	data, err := encode(f)
	if err != nil {
		return err
	}
	return tx.exec(ctx, "INSERT INTO followups (seq, owner, agent, session, at, data) VALUES ($1, $2, $3, $4, $5, $6)",
		f.Cursor, string(f.Owner), string(f.Agent), string(f.Session), f.At.UnixMilli(), data)
}

// FollowUps returns a session's follow-ups after a cursor, oldest first.
func (r Reader) FollowUps(ctx context.Context, owner approval.Person, agent approval.AgentID, session approval.SessionKey, after int64, limit int) ([]*approval.FollowUp, error) {
	return all(ctx, r, scanData[approval.FollowUp],
		"SELECT data FROM followups WHERE owner = $1 AND agent = $2 AND session = $3 AND seq > $4 ORDER BY seq LIMIT $5",
		string(owner), string(agent), string(session), after, limit)
}
