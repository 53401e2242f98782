package store

import (
	"context"
	"time"

	"approvalbot/core/auth"
)

// Term is one replica's turn with a lease. Each turn has a higher Number than the last.
type Term struct {
	Name   string
	Number int64
}

// Acquire starts a new term of a lease that has run out, and otherwise returns nil.
// It is a write like any other, so no write that saw the old term commits after it.
func (s *Store) Acquire(ctx context.Context, name string, ttl time.Duration) (*Term, error) {
	now := s.dialect.now
	held, err := one(ctx, s.Reader, scanValue[int64], "SELECT term FROM leases WHERE name = $1 AND expires_at > "+now, name)
	if held != 0 || err != nil {
		return nil, err
	}
	term := &Term{Name: name}
	err = s.Write(ctx, func(tx *Tx) (err error) {
		term.Number, err = one(ctx, tx.Reader, scanValue[int64], `INSERT INTO leases (name, term, expires_at) VALUES ($1, 1, `+now+` + $2)
			ON CONFLICT (name) DO UPDATE SET term = leases.term + 1, expires_at = excluded.expires_at
			WHERE leases.expires_at <= `+now+` RETURNING term`, name, ttl.Milliseconds())
		return err
	})
	if term.Number == 0 || err != nil {
		return nil, err
	}
	return term, nil
}

// Renew makes a term last for ttl from now, and reports false if a later one has
// begun. A ttl of zero releases it. It does not queue behind writes, which a
// stalled replica can hold up.
func (s *Store) Renew(ctx context.Context, term Term, ttl time.Duration) (bool, error) {
	n, err := s.pool.execCount(ctx, "UPDATE leases SET expires_at = "+s.dialect.now+" + $1 WHERE name = $2 AND term = $3",
		ttl.Milliseconds(), term.Name, term.Number)
	return n == 1, err
}

// Superseded reports whether a later term has begun.
func (tx *Tx) Superseded(ctx context.Context, term Term) (bool, error) {
	latest, err := one(ctx, tx.Reader, scanValue[int64], "SELECT term FROM leases WHERE name = $1", term.Name)
	return latest != term.Number, err
}

// ReplicaID names one run of one gateway.
type ReplicaID string

// SetPresence says which operator UIs a replica has, for ttl or until it says otherwise.
func (s *Store) SetPresence(ctx context.Context, replica ReplicaID, operators []auth.Caller, ttl time.Duration) error {
	if len(operators) == 0 {
		_, err := s.pool.execCount(ctx, "DELETE FROM presence WHERE replica = $1", string(replica))
		return err
	}
	data, err := encode(operators)
	if err == nil {
		_, err = s.pool.execCount(ctx, `INSERT INTO presence (replica, expires_at, data) VALUES ($1, `+s.dialect.now+` + $2, $3)
			ON CONFLICT (replica) DO UPDATE SET expires_at = excluded.expires_at, data = excluded.data`,
			string(replica), ttl.Milliseconds(), data)
	}
	return err
}

// DropSilent forgets the operator UIs of replicas whose ttl has run out. Until then they count.
func (s *Store) DropSilent(ctx context.Context) error {
	_, err := s.pool.execCount(ctx, "DELETE FROM presence WHERE expires_at <= "+s.dialect.now)
	return err
}

// OperatorsElsewhere returns the operator UIs of every other replica.
func (r Reader) OperatorsElsewhere(ctx context.Context, self ReplicaID) ([]auth.Caller, error) {
	replicas, err := all(ctx, r, scanData[[]auth.Caller], "SELECT data FROM presence WHERE replica <> $1", string(self))
	if err != nil {
		return nil, err
	}
	var operators []auth.Caller
	for _, attached := range replicas {
		operators = append(operators, *attached...)
	}
	return operators, nil
}
