package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"time"

	"approvalbot/core/approval"
)

// maxBatch bounds how many writes share one commit, and so how long the first waits.
const maxBatch = 128

// Tx is one write's view of the open transaction.
type Tx struct {
	Reader
	// Now is when the transaction began.
	Now time.Time

	w      *writer
	head   head
	commit Commit
	// dirty means that the current write changed something or hit an error.
	dirty  bool
	sealed bool
}

// Seal lets no later write share the transaction, so that each sees this one published.
func (tx *Tx) Seal() { tx.sealed = true }

func (tx *Tx) exec(ctx context.Context, query string, args ...any) (int64, error) {
	tx.dirty = true
	return tx.q.exec(context.WithoutCancel(ctx), query, args...)
}

// nextSeq numbers a new row.
func (tx *Tx) nextSeq() int64 {
	tx.head.rowSeq++
	return tx.head.rowSeq
}

type head struct {
	logSeq  int64
	logHash string
	rowSeq  int64
}

const selectHead = "SELECT log_seq, log_hash, row_seq FROM head"

func (r Reader) head(ctx context.Context, query string) (head, error) {
	return one(ctx, r, func(rows *sql.Rows) (h head, err error) {
		err = rows.Scan(&h.logSeq, &h.logHash, &h.rowSeq)
		return h, err
	}, query)
}

type write struct {
	apply func(*Tx) error
	err   error
	done  chan struct{}
}

// Write runs apply in a transaction that it may share with other writes, and
// returns once that is synced to disk. An error from apply undoes its changes.
// Apply must be quick, must not call Write, and may be run more than once.
func (s *Store) Write(ctx context.Context, apply func(*Tx) error) error {
	op := &write{apply: apply, done: make(chan struct{})}
	select {
	case s.writer.queue <- op:
		<-op.done
		return op.err
	case <-s.writer.quit:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// writer owns the one connection that writes, and the order of the feed.
type writer struct {
	store         *Store
	queue         chan *write
	nudge         chan struct{}
	quit, stopped chan struct{}
	subscriber    atomic.Pointer[func(Commit)]

	conn *sql.Conn
	q    *statements
	// published is the last event that the subscriber has been given.
	published int64
	// pending caches each agent's count of pending requests.
	pending map[approval.AgentID]int
}

func startWriter(ctx context.Context, s *Store) (*writer, error) {
	h, err := s.head(ctx, selectHead)
	if err != nil {
		return nil, err
	}
	w := &writer{
		store: s, queue: make(chan *write), nudge: make(chan struct{}, 1),
		quit: make(chan struct{}), stopped: make(chan struct{}),
		published: h.logSeq, pending: map[approval.AgentID]int{},
	}
	go w.run(context.WithoutCancel(ctx))
	return w, nil
}

func (w *writer) stop() error {
	close(w.quit)
	<-w.stopped
	return nil
}

func (w *writer) run(ctx context.Context) {
	defer close(w.stopped)
	defer w.disconnect()
	poll := time.NewTicker(w.store.dialect.poll)
	defer poll.Stop()
	for {
		select {
		case op := <-w.queue:
			w.settle(ctx, op)
		case <-poll.C:
			w.poll(ctx)
		case <-w.nudge:
			w.poll(ctx)
		case <-w.quit:
			return
		}
	}
}

// settle commits first together with every write that queues up meanwhile.
func (w *writer) settle(ctx context.Context, first *write) {
	batch, spoiled, err := w.transact(ctx, first, w.queue)
	for _, op := range batch {
		opErr := err
		if spoiled && len(batch) > 1 {
			// One write must not fail its neighbours, so each gets a transaction of its own.
			_, _, opErr = w.transact(ctx, op, nil)
		}
		if opErr != nil {
			op.err = opErr
		}
		close(op.done)
	}
}

// transact runs one transaction. Spoiled means that a write failed half done and all were undone.
func (w *writer) transact(ctx context.Context, op *write, more <-chan *write) (batch []*write, spoiled bool, err error) {
	batch = []*write{op}
	tx, err := w.begin(ctx)
	if err != nil {
		// A connection that died while idle is only noticed now, and nothing has been tried yet.
		w.disconnect()
		tx, err = w.begin(ctx)
	}
	defer func() {
		if err != nil {
			w.disconnect()
		}
	}()
	if err != nil {
		return batch, false, err
	}
	start := tx.head
	for op != nil {
		tx.dirty = false
		if op.err = op.apply(tx); op.err != nil && tx.dirty {
			return batch, true, op.err
		}
		op = nil
		if len(batch) < maxBatch && !tx.sealed {
			select {
			case op = <-more:
				batch = append(batch, op)
			default:
			}
		}
	}
	if h := tx.head; h != start {
		if _, err := w.q.exec(ctx, "UPDATE head SET log_seq = $1, log_hash = $2, row_seq = $3", h.logSeq, h.logHash, h.rowSeq); err != nil {
			return batch, false, err
		}
	}
	if _, err := w.q.exec(ctx, "COMMIT"); err != nil {
		return batch, false, err
	}
	w.published = tx.head.logSeq
	w.publish(tx.commit)
	return batch, false, nil
}

func (w *writer) begin(ctx context.Context) (*Tx, error) {
	if w.conn == nil {
		conn, err := w.store.db.Conn(ctx)
		if err != nil {
			return nil, w.store.q.wrap(err)
		}
		w.conn, w.q = conn, &statements{on: conn}
	}
	tx := &Tx{Reader: Reader{w.q}, w: w}
	w.q.failed = func() { tx.dirty = true }
	if _, err := w.q.exec(ctx, w.store.dialect.begin); err != nil {
		return nil, err
	}
	var err error
	if tx.head, err = tx.Reader.head(ctx, w.store.dialect.readHead); err != nil {
		return nil, err
	}
	tx.Now = time.Now().UTC().Truncate(time.Millisecond)
	// Every write sees the other processes' changes published first.
	return tx, w.catchUp(ctx, tx.Reader, tx.head.logSeq)
}

// disconnect drops the connection, which is the one sure way to undo an open transaction.
func (w *writer) disconnect() {
	clear(w.pending)
	if w.conn == nil {
		return
	}
	w.q.close()
	_ = w.conn.Raw(func(any) error { return driver.ErrBadConn }) // makes the pool discard it
	w.conn = nil
}
