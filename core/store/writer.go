package store

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"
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
	// broken is the error of a statement that failed. The transaction cannot commit after one.
	broken error
	// mayGuess allows guess. It is false when a write runs for the second time.
	mayGuess bool
}

// Seal lets no later write share the transaction, so that each sees this one published.
func (tx *Tx) Seal() { tx.sealed = true }

// exec runs a statement that changes rows. It may return before the database has seen the
// statement. If that then fails, so does the write, whatever its function returns.
func (tx *Tx) exec(ctx context.Context, query string, args ...any) error {
	tx.dirty = true
	return tx.record(tx.w.conn.send(ctx, statement{query: query, args: args}))
}

// execOne is exec for a statement that fails unless it changes exactly one row.
func (tx *Tx) execOne(ctx context.Context, query string, args ...any) error {
	tx.dirty = true
	return tx.record(tx.w.conn.send(ctx, statement{query: query, args: args, counted: true, rows: 1}))
}

// guess queues a statement, and lets the write go on as if it had selected or changed that many rows.
// The statement still runs in its place, before the commit. If the guess was wrong, the transaction
// is rolled back and each of its writes runs again without guessing, so a guess never shows.
func (tx *Tx) guess(ctx context.Context, rows int64, query string, args ...any) error {
	tx.w.guessed = true
	return tx.record(tx.w.conn.send(ctx, statement{query: query, args: args, counted: true, rows: rows}))
}

// insertNew runs an INSERT that does nothing on a conflict, which is rare, and reports whether it added its row.
func (tx *Tx) insertNew(ctx context.Context, query string, args ...any) (bool, error) {
	if tx.mayGuess {
		tx.dirty = true
		return true, tx.guess(ctx, 1, query, args...)
	}
	n, err := tx.w.conn.execCount(ctx, query, args...)
	tx.dirty = tx.dirty || n > 0
	return n == 1, tx.record(err)
}

// each makes a Tx the querier of its own Reader.
func (tx *Tx) each(ctx context.Context, query string, args []any, visit func(row) error) error {
	return tx.record(tx.w.conn.each(ctx, query, args, visit))
}

// record remembers the first error of a statement, and returns err.
func (tx *Tx) record(err error) error {
	tx.broken = cmp.Or(tx.broken, err)
	return err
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
	return one(ctx, r, func(rows row) (h head, err error) {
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

	connect connector
	// conn is nil until a write needs it, and after it has failed.
	conn connection
	// guessed means that the latest transaction made a guess.
	guessed bool
	// published is the last event that the subscriber has been given.
	published int64
	// owed waits until the writes that caused it have returned.
	owed       []Owed
	pollFailed bool
	// pending counts each requester's pending requests. It is nil until PendingFor needs it.
	pending map[Requester]int
}

func startWriter(ctx context.Context, s *Store, connect connector) (*writer, error) {
	h, err := s.head(ctx, selectHead)
	if err != nil {
		return nil, err
	}
	w := &writer{
		store: s, connect: connect, published: h.logSeq,
		queue: make(chan *write), nudge: make(chan struct{}, 1), quit: make(chan struct{}), stopped: make(chan struct{}),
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
			w.commitBatch(ctx, op)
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

// commitBatch commits first together with every write that queues up meanwhile.
func (w *writer) commitBatch(ctx context.Context, first *write) {
	batch, result, err := w.transact(ctx, first, w.queue)
	// One write must not fail its neighbours, and nor must a wrong guess, so each then gets a transaction of its own.
	apart := result == rolledBack && (len(batch) > 1 || w.guessed)
	for _, op := range batch {
		if apart && result != unreachable {
			_, result, err = w.transact(ctx, op, nil)
		}
		if err != nil {
			op.err = err
		}
		close(op.done)
	}
	// Wake the outbox last: Go runs the last woken goroutine first, and sending a card takes longest.
	w.publish(Commit{Owed: w.owed}, w.published)
	w.owed = nil
}

// result is how far a transaction got.
type result int

const (
	// unreachable means that it could not begin.
	unreachable result = iota
	// rolledBack means that a write failed half done, and all were undone.
	rolledBack
	// ended means that it was committed or, after an error, may have been. It is
	// never run again: if it was committed, the feed finds it like another process's.
	ended
)

// transact runs op and more in one transaction. With no more, this is op's last try.
func (w *writer) transact(ctx context.Context, op *write, more <-chan *write) (batch []*write, got result, err error) {
	defer func() {
		if err == nil {
			return
		}
		w.pending = nil
		if got != rolledBack || w.conn.rollback(ctx) != nil {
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
	tx.mayGuess, w.guessed = more != nil && w.store.dialect.remote, false
	start := tx.head
	for ; op != nil; op = next(more) {
		batch = append(batch, op)
		tx.dirty = false
		op.err = op.apply(tx)
		if tx.broken != nil || (op.err != nil && tx.dirty) {
			return batch, rolledBack, cmp.Or(op.err, tx.broken)
		}
		if len(batch) == maxBatch || tx.sealed {
			break
		}
	}
	if h := tx.head; h != start {
		if err := tx.exec(ctx, w.store.dialect.writeHead, h.logSeq, h.logHash, h.rowSeq); err != nil {
			return batch, rolledBack, err
		}
	}
	if err := w.conn.flush(ctx); err != nil {
		return batch, rolledBack, err
	}
	if _, err := w.conn.execCount(ctx, "COMMIT"); err != nil {
		return batch, ended, err
	}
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

// begin opens a transaction that has shut out every other writer.
func (w *writer) begin(ctx context.Context) (*Tx, error) {
	if err := w.store.checkStorage(); err != nil {
		return nil, err
	}
	if w.conn == nil {
		conn, err := w.connect(ctx)
		if err != nil {
			return nil, wrap(err)
		}
		w.conn = conn
	}
	tx := &Tx{w: w}
	tx.Reader = Reader{q: tx}
	if err := tx.exec(ctx, w.store.dialect.begin); err != nil {
		return nil, err
	}
	h, err := tx.Reader.head(ctx, w.store.dialect.readHead)
	if err != nil {
		return nil, err
	}
	tx.head, tx.Now = h, time.Now().UTC().Truncate(time.Millisecond)
	// Every write sees the other processes' changes published first.
	return tx, w.catchUp(ctx, tx.Reader, h.logSeq)
}

// disconnect drops the connection, which is the one sure way to undo an open transaction.
func (w *writer) disconnect() {
	w.pending = nil
	if w.conn != nil {
		w.conn.close()
		w.conn = nil
	}
}
