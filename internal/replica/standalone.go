package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/wait"
	"github.com/goka/goka/storage"
)

// A Table is what a reader of a table reads from.
type Table interface {
	// Readable returns the partitions that can be read, and how many the table has.
	Readable() (all localstore.Partitions, partitions int32, err error)
}

// An Engine is what a view runs on.
type Engine interface {
	Table
	Run(context.Context) error
	CatchUp(context.Context) error
	Progress() (p Progress, running bool)

	// Observe adds the store and any failure.
	Observe(*stats.Snapshot)
	// Watch must be called before Run. Calls of the function come one at a time.
	Watch(OnChanges)
}

// ErrNotRunning is the error of using a view or processor that does not run.
var ErrNotRunning = errors.New("the processor or view is not running")

// A Standalone is a whole copy with clients and a store of its own.
type Standalone struct {
	Config config.Config
	Topic  plan.Topic

	onChanges      OnChanges
	started, ended atomic.Bool
	failure        atomic.Pointer[error]
	copy           atomic.Pointer[Copy]
	stored         atomic.Pointer[storedCopy] // what an earlier run left
}

// A storedCopy is a copy that was whole at some time.
type storedCopy struct {
	local localstore.Partitions
	at    time.Time
}

// Watch implements [Engine].
func (s *Standalone) Watch(onChanges OnChanges) { s.onChanges = onChanges }

// Run implements [Engine].
func (s *Standalone) Run(ctx context.Context) error {
	if s.started.Swap(true) {
		return errors.New("a view runs only once: make a new one")
	}
	defer s.ended.Store(true)
	err := s.runOnce(ctx)
	if errors.Is(err, storage.ErrCorrupt) {
		s.Config.Logger.Warn("rebuilding the view's store", "error", err)
		err = s.runOnce(ctx)
	}
	if err != nil {
		s.failure.Store(&err)
	}
	return err
}

// Observe implements [Engine].
func (s *Standalone) Observe(snapshot *stats.Snapshot) {
	if c := s.copy.Load(); c != nil {
		snapshot.View.Stores = stats.OfStore(s.Topic.Name, c.Store)
	}
	if failure := s.failure.Load(); failure != nil {
		snapshot.Unhealthy = "it has stopped: " + s.Config.Errors.Text(*failure)
	}
}

func (s *Standalone) runOnce(parent context.Context) (err error) {
	store, err := s.Config.Storage(storage.Spec{
		Dir: filepath.Join(s.Config.StateDir, "view@"+s.Topic.Name), MemoryBytes: s.Config.Memory.ViewStore(), Logger: s.Config.Logger,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	defer s.stored.Store(nil)
	defer s.copy.Store(nil)
	if s.Config.StaleReads {
		if err := s.findStored(store); err != nil {
			return err
		}
	}
	admin, err := kafka.NewAdmin(s.Config, "")
	if err != nil {
		return err
	}
	defer admin.Close()
	fetcher, err := kafka.NewFetcher(s.Config, "goka-view", 0)
	if err != nil {
		return err
	}
	defer fetcher.Close()

	c := NewCopy(&Copy{Clients: Clients{admin, fetcher}, Config: s.Config, Topic: s.Topic, Store: store, Whole: true, OnChanges: s.onChanges})
	s.copy.Store(c)
	running, ctx := errgroup.WithContext(parent)
	running.Go(func() error { return fetcher.Run(ctx) })
	running.Go(func() error { return c.Run(ctx) })
	_ = running.Wait() // the cause of ctx is the same error, unless parent ended first
	if err := context.Cause(ctx); !errors.Is(err, context.Cause(parent)) {
		return err
	}
	return nil
}

// findStored looks for a copy of which every partition had caught up.
func (s *Standalone) findStored(store storage.Store) error {
	found := &storedCopy{at: time.Now()}
	for p, partitions := int32(0), int32(1); p < partitions; p++ {
		next := localstore.Partition{Store: store, Number: p}
		b, err := next.Bookmark()
		if b == nil || b.Partitions == 0 || err != nil {
			return err
		}
		partitions, found.local = max(partitions, b.Partitions), append(found.local, next)
		if b.CaughtUp.Before(found.at) {
			found.at = b.CaughtUp
		}
	}
	s.stored.Store(found)
	return nil
}

var errNotBegun = fmt.Errorf("%w: the view's Run has not begun to read it", ErrRestoring)

// Readable implements [Table].
func (s *Standalone) Readable() (all localstore.Partitions, partitions int32, err error) {
	err = errNotBegun
	c := s.copy.Load()
	if c != nil {
		all, err = c.Readable()
	} else if s.ended.Load() {
		err = ErrNotRunning
	}
	if stored := s.stored.Load(); stored != nil && err != nil && (c == nil || !c.rebuilt.Load()) {
		all, err = stored.local, nil
	}
	return all, int32(len(all)), err
}

// CatchUp implements [Engine].
func (s *Standalone) CatchUp(parent context.Context) error {
	for {
		var c *Copy
		err := wait.Until(parent, func() bool { c = s.copy.Load(); return c != nil || s.ended.Load() })
		if c == nil {
			return cmp.Or(err, ErrNotRunning)
		}
		ctx, cancel := context.WithCancel(parent)
		go func() {
			_ = wait.Until(ctx, func() bool { return s.copy.Load() != c }) // either way the wait is over
			cancel()
		}()
		err = c.CatchUp(ctx)
		cancel()
		if err == nil || parent.Err() != nil {
			return err
		}
	}
}

// Progress implements [Engine].
func (s *Standalone) Progress() (p Progress, running bool) {
	c := s.copy.Load()
	if c != nil {
		p = c.Progress()
	}
	if stored := s.stored.Load(); stored != nil && p.Checked.IsZero() {
		p.Checked = stored.at
	}
	return p, c != nil
}
