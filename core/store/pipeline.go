package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// maxQueued bounds the statements of one round trip, which share one timeout.
const maxQueued = 256

// pipeline is the writer's connection to PostgreSQL. It queues statements until
// a result is needed, and then sends them all in one round trip.
type pipeline struct {
	conn   *pgx.Conn
	queued pgx.Batch
}

func connectPipeline(ctx context.Context, config *pgx.ConnConfig) (*pipeline, error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := configure(ctx, conn, stallLimit); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return &pipeline{conn: conn}, nil
}

func (p *pipeline) send(ctx context.Context, s statement) error {
	p.queued.Queue(s.query, escapeArgs(s.args)...).Exec(func(tag pgconn.CommandTag) error {
		return s.checkCount(tag.RowsAffected())
	})
	if p.queued.Len() < maxQueued {
		return nil
	}
	return p.flush(ctx)
}

func (p *pipeline) execCount(ctx context.Context, query string, args ...any) (int64, error) {
	var changed int64
	p.queued.Queue(query, escapeArgs(args)...).Exec(func(tag pgconn.CommandTag) error {
		changed = tag.RowsAffected()
		return nil
	})
	err := p.flush(ctx)
	return changed, err
}

func (p *pipeline) each(ctx context.Context, query string, args []any, visit func(row) error) error {
	p.queued.Queue(query, escapeArgs(args)...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := visit(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return p.flush(ctx)
}

func (p *pipeline) flush(ctx context.Context) error {
	if p.queued.Len() == 0 {
		return nil
	}
	// One write's caller may have gone, but the queue holds the statements of others too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
	defer cancel()
	batch := p.queued
	p.queued = pgx.Batch{}
	return wrap(p.conn.SendBatch(ctx, &batch).Close())
}

func (p *pipeline) rollback(ctx context.Context) error {
	p.queued = pgx.Batch{}
	_, err := p.execCount(ctx, "ROLLBACK")
	return err
}

func (p *pipeline) close() {
	ctx, cancel := context.WithTimeout(context.Background(), statementTimeout)
	defer cancel()
	_ = p.conn.Close(ctx) // the server ends the transaction either way
}
