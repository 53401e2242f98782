// Package checkpoint saves a project outside the sandbox's reach, and brings it back.
//
// The project is untrusted: git never runs with its config or hooks, and no link in it is followed out
// of it. A restore first saves the project as it stands, and changes only what that checkpoint holds.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// ID numbers a project's checkpoints from 1, in the order that they were taken.
type ID int

// Checkpoint describes one saved state of a project.
type Checkpoint struct {
	ID    ID        `json:"id"`
	Taken time.Time `json:"takenAt"`
	Label string    `json:"label"`
	// Omitted says what did not fit. Only Take sets it.
	Omitted string `json:"-"`
}

// limits bound what is kept for one project.
type limits struct {
	// fileBytes bounds one file outside git's folder, and checkpointBytes all the files of a checkpoint.
	fileBytes, checkpointBytes, storeBytes int64
	files, checkpoints                     int
	age                                    time.Duration
}

var defaultLimits = limits{
	fileBytes: 64 << 20, checkpointBytes: 2 << 30, storeBytes: 5 << 30,
	files: 300_000, checkpoints: 100, age: 14 * 24 * time.Hour,
}

// Project is one folder's checkpoints. It is safe for concurrent use, across processes too.
type Project struct {
	// Root is the project's folder.
	Root   string
	repo   repository
	store  *store
	limits limits

	mu sync.Mutex
	// latest is the newest checkpoint's content, kept so that unchanged files are not read again.
	latest   *snapshot
	latestID ID
	// first is a shared lock on the first checkpoint that this Project took, which keeps every process from dropping it.
	first *flock.Flock
}

// Open prepares to take checkpoints of root. It notes where the project's repository is now,
// so call it before anything untrusted can write to the project.
func Open(ctx context.Context, stateDir, root string) (*Project, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	removeExpiredStores(stateDir, defaultLimits.age)
	s, err := openStore(ctx, storePath(stateDir, root))
	if err != nil {
		return nil, err
	}
	return &Project{Root: root, repo: findRepository(root), store: s, limits: defaultLimits}, nil
}

// ErrNone means that a project has no checkpoints.
var ErrNone = errors.New("there are no checkpoints of this project; bot sandbox takes them")

// Find returns the nearest project at or above dir that has checkpoints. It does not need the project's .git.
func Find(ctx context.Context, stateDir, dir string) (*Project, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	for {
		if _, err := os.Stat(storePath(stateDir, dir)); err == nil {
			s, err := openStore(ctx, storePath(stateDir, dir))
			return &Project{Root: dir, store: s, limits: defaultLimits}, err
		}
		if dir == filepath.Dir(dir) {
			return nil, ErrNone
		}
		dir = filepath.Dir(dir)
	}
}

// Take saves the project. If nothing has changed since the newest checkpoint, it returns that one's id.
func (p *Project) Take(ctx context.Context, label string) (Checkpoint, error) {
	unlock, err := p.lock(ctx)
	if err != nil {
		return Checkpoint{}, err
	}
	defer unlock()
	c, err := p.save(ctx, label, nil)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("no checkpoint of %s: %w", p.Root, err)
	}
	if p.first == nil {
		p.first = flock.New(p.store.refFile(c.ID))
		if err := p.first.RLock(); err != nil {
			return c, err
		}
	}
	return c, p.store.prune(ctx, p.limits)
}

// lock excludes every other user of the store, and brings p.latest up to date with what they saved.
func (p *Project) lock(ctx context.Context) (unlock func(), err error) {
	p.mu.Lock()
	if err := p.store.lock.Lock(); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	unlock = func() {
		_ = p.store.lock.Unlock() // exiting releases it too
		p.mu.Unlock()
	}
	if err := p.loadLatest(ctx); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (p *Project) loadLatest(ctx context.Context) error {
	ids, err := p.store.ids()
	switch {
	case err != nil:
		return err
	case len(ids) == 0:
		p.latest, p.latestID = &snapshot{}, 0
	case ids[0] != p.latestID:
		latest, err := p.store.load(ctx, ids[0])
		if err != nil {
			return err
		}
		p.latest, p.latestID = latest, ids[0]
	}
	return nil
}

// save takes a checkpoint and makes it p.latest. With a target, it holds all that restoring the target could change.
func (p *Project) save(ctx context.Context, label string, target *snapshot) (Checkpoint, error) {
	p.store.removeLeftovers()
	writer := p.store.newWriter(ctx)
	defer writer.abort()
	now, err := p.scan(ctx, target, writer.blob)
	if err != nil {
		return Checkpoint{}, err
	}
	c := Checkpoint{ID: p.latestID, Taken: time.Now(), Label: label, Omitted: now.omitted(p.limits)}
	if p.latestID != 0 && now.equal(p.latest) {
		p.latest = now
		return c, p.store.touch(c.ID)
	}
	c.ID++
	if err := writer.commit(c, now); err != nil {
		return Checkpoint{}, err
	}
	p.latest, p.latestID = now, c.ID
	return c, nil
}
