package store

import (
	"cmp"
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
	// dirty means that the current write changed something.
	dirty  bool
	sealed bool
	// broken is a failed statement's error. PostgreSQL would answer COMMIT by rolling back, without one.
	broken error
}

// Seal lets no later write share the transaction, so that each sees this one published.
func (tx *Tx) Seal() { tx.sealed = true }

func (tx *Tx) exec(ctx context.Context, query string, args ...any) (int64, error) {
	tx.dirty = true
	return tx.q.exec(ctx, query, args...)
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

const (
	selectHead = "SELECT log_seq, log_hash, row_seq FROM head"
	updateHead = "UPDATE head SET log_seq = $1, log_hash = $2, row_seq = $3"
)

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
// After any other error the write may still have been committed.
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
	// announced is how far the last nudge said that the log goes.
	announced atomic.Int64
	// grown wakes the indexer, each time that the log has grown by indexLag.
	grown chan struct{}

	conn *sql.Conn
	q    *statements
	// published is the last event that the subscriber has been given.
	published int64
	// left is how conn's last commit left the database.
	left struct {
		head    head
		version uint32
		known   bool
	}
	// owed waits until the writes that caused it have returned.
	owed []Owed
	// blind means that the last poll failed.
	blind bool
	// pending caches each agent's count of pending requests.
	pending map[approval.AgentID]int
}

func startWriter(ctx context.Context, s *Store) (*writer, error) {
	h, err := s.head(ctx, selectHead)
	if err != nil {
		return nil, err
	}
	w := &writer{
		store: s, queue: make(chan *write), nudge: make(chan struct{}, 1), grown: make(chan struct{}, 1),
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
			poll.Reset(w.store.dialect.poll) // a write catches up too
		case <-poll.C:
			w.poll(ctx)
		case <-w.nudge:
			if w.announced.Load() > w.published {
				w.poll(ctx)
			}
		case <-w.quit:
			return
		}
	}
}

// settle commits first together with every write that queues up meanwhile.
func (w *writer) settle(ctx context.Context, first *write) {
	batch, result, err := w.transact(ctx, first, w.queue)
	// One write must not fail its neighbours, so each then gets a transaction of its own.
	apart := result == spoiled && len(batch) > 1
	for _, op := range batch {
		if apart && result != unreachable {
			_, result, err = w.transact(ctx, op, nil)
		}
		if err != nil {
			op.err = err
		}
		close(op.done)
	}
	// The last goroutine to be woken runs first, and a card is the slower half of a request's way.
	w.publish(Commit{Owed: w.owed}, w.published)
	w.owed = nil
}

// result is how far a transaction got.
type result int

const (
	// unreachable means that it could not begin.
	unreachable result = iota
	// spoiled means that a write failed half done, and all were undone.
	spoiled
	// ended means that it was committed or, after an error, may have been. It is
	// never run again: if it was committed, the feed finds it like another process's.
	ended
)

// transact runs one transaction.
func (w *writer) transact(ctx context.Context, op *write, more <-chan *write) (batch []*write, _ result, err error) {
	defer func() {
		if err != nil {
			w.disconnect()
		}
	}()
	reused := w.conn != nil
	tx, err := w.begin(ctx)
	if err != nil && reused {
		// A connection that died while idle is only noticed now, and nothing has been tried yet.
		w.disconnect()
		tx, err = w.begin(ctx)
	}
	if err != nil {
		// Those who queued up meanwhile would each wait as long again for the same answer.
		for ; op != nil; op = next(more) {
			batch = append(batch, op)
		}
		return batch, unreachable, err
	}
	start := tx.head
	for ; op != nil; op = next(more) {
		batch, tx.dirty = append(batch, op), false
		if op.err = op.apply(tx); tx.broken != nil || (op.err != nil && tx.dirty) {
			return batch, spoiled, cmp.Or(op.err, tx.broken)
		}
		if len(batch) == maxBatch || tx.sealed {
			break
		}
	}
	if h := tx.head; h != start {
		if _, err := w.q.exec(ctx, w.store.dialect.writeHead, h.logSeq, h.logHash, h.rowSeq); err != nil {
			return batch, spoiled, err
		}
	}
	if _, err := w.q.exec(ctx, "COMMIT"); err != nil {
		return batch, ended, err
	}
	w.left.head = tx.head
	w.left.version, w.left.known = w.store.dialect.version(w.conn)
	w.store.recent.committed()
	w.publish(Commit{Changes: tx.commit.Changes}, tx.head.logSeq)
	w.owed = append(w.owed, tx.commit.Owed...)
	return batch, ended, nil
}

// next returns a write that is already waiting, or nil.
func next(queue <-chan *write) *write {
	select {
	case op := <-queue:
		return op
	default:
		return nil
	}
}

func (w *writer) begin(ctx context.Context) (*Tx, error) {
	if w.conn == nil {
		connecting, cancel := w.store.q.bound(ctx)
		defer cancel()
		conn, err := w.store.db.Conn(connecting)
		if err != nil {
			return nil, w.store.q.wrap(err)
		}
		w.conn, w.q = conn, &statements{on: conn, patience: w.store.dialect.patience}
	}
	tx := &Tx{Reader: Reader{q: w.q, recent: w.store.recent, inTx: true}, w: w}
	w.q.failed = func(err error) { tx.broken = err }
	if _, err := w.q.exec(ctx, w.store.dialect.begin); err != nil {
		return nil, err
	}
	var err error
	if tx.head = w.left.head; !w.untouched() {
		tx.recent.forget()
		if tx.head, err = tx.Reader.head(ctx, w.store.dialect.readHead); err != nil {
			return nil, err
		}
	}
	tx.Now = time.Now().UTC().Truncate(time.Millisecond)
	// Every write sees the other processes' changes published first.
	return tx, w.catchUp(ctx, tx.Reader, tx.head.logSeq)
}

// untouched reports whether no other connection has written since this one did.
func (w *writer) untouched() bool {
	version, known := w.store.dialect.version(w.conn)
	return known && w.left.known && version == w.left.version
}

// disconnect drops the connection, which is the one sure way to undo an open transaction.
func (w *writer) disconnect() {
	clear(w.pending)
	w.store.recent.forget()
	if w.conn == nil {
		return
	}
	w.q.close()
	discard(w.conn)
	w.conn, w.left.known = nil, false
}

// discard closes a connection instead of returning it to the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // that error is the request
}
