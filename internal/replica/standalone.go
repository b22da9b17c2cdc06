package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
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

// maxRebuilds is how often in a row a corrupt store is replaced.
const maxRebuilds = 3

// A Standalone is a whole copy with clients and a store of its own.
type Standalone struct {
	Config config.Config
	Topic  topology.Topic

	onChanges      OnChanges
	calling        sync.Mutex // held while onChanges runs
	started, ended atomic.Bool
	failure        atomic.Pointer[error]
	opened         atomic.Pointer[openCopy] // a damaged one stays until the next takes its place
}

// An openCopy is a copy from the opening of its store to the closing.
type openCopy struct {
	*Copy
	monitor *localstore.Monitor
	stored  *storedCopy // what an earlier run left, if that may be read
}

// A storedCopy is a copy that was whole at some time.
type storedCopy struct {
	local localstore.Partitions
	at    time.Time
}

// Watch implements [Engine].
func (s *Standalone) Watch(onChanges OnChanges) {
	s.onChanges = func(ctx context.Context, changes []record.Change) error {
		s.calling.Lock()
		defer s.calling.Unlock()
		return onChanges(ctx, changes)
	}
}

// Run implements [Engine].
func (s *Standalone) Run(ctx context.Context) error {
	if s.started.Swap(true) {
		return errors.New("a view runs only once: make a new one")
	}
	defer s.opened.Store(nil)
	defer s.ended.Store(true)
	for rebuilds := 0; ; rebuilds++ {
		began := time.Now()
		err := s.runOnce(ctx)
		if time.Since(began) > s.Config.OutageDeadline {
			rebuilds = 0
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, storage.ErrCorrupt) || rebuilds == maxRebuilds {
			s.failure.Store(&err)
			return err
		}
		s.Config.Logger.Warn("rebuilding the view's store", "error", err)
	}
}

// Observe implements [Engine].
func (s *Standalone) Observe(snapshot *stats.Snapshot) {
	if c := s.opened.Load(); c != nil {
		snapshot.View.Stores = stats.OfStore(s.Topic.Name, c.Store)
		c.monitor.Observe(snapshot, s.Config.OutageDeadline)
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
	c := &openCopy{monitor: localstore.NewMonitor(s.Topic.Name, store)}
	c.Copy = NewCopy(&Copy{Config: s.Config, Topic: s.Topic, Store: c.monitor.Store(), Whole: true, OnChanges: s.onChanges})
	defer func() {
		if !errors.Is(err, storage.ErrCorrupt) {
			s.ended.Store(true)
			s.opened.Store(nil)
		}
		closeErr := localstore.Close(time.Now().Add(s.Config.ShutdownTimeout), c.monitor)
		// If the store was stuck, follow has not waited for the callback. That may be reading the store until it closes.
		if closeErr == nil {
			s.calling.Lock()
			defer s.calling.Unlock()
		}
		err = errors.Join(err, closeErr)
	}()
	if s.Config.StaleReads {
		if c.stored, err = c.findStored(); err != nil {
			return err
		}
	}
	if c.Admin, err = kafka.NewAdmin(s.Config, ""); err != nil {
		return err
	}
	defer c.Admin.Close()
	if c.Fetcher, err = kafka.NewFetcher(s.Config, "goka-view", 0); err != nil {
		return err
	}
	defer c.Fetcher.Close()
	s.opened.Store(c)
	return c.follow(parent)
}

// follow runs the copy until parent ends or something fails.
func (c *openCopy) follow(parent context.Context) error {
	running, ctx := errgroup.WithContext(parent)
	running.Go(func() error { return c.Fetcher.Run(ctx) })
	running.Go(func() error { return c.monitor.Watch(ctx, c.Config.Logger, c.Config.OutageDeadline) })
	running.Go(func() error { return c.Run(ctx) })
	<-ctx.Done()
	stopped, stop := context.WithCancel(context.Background())
	go func() {
		_ = running.Wait() // the cause of ctx is the same error, unless parent ended first
		stop()
	}()
	// A follower that waits in the store comes back only when that is closed.
	_ = wait.Until(stopped, func() bool { return c.monitor.Stuck(time.Second) != nil }) // either way the wait is over
	if err := context.Cause(ctx); !errors.Is(err, context.Cause(parent)) {
		return err
	}
	return nil
}

// findStored looks for a copy of which every partition had caught up.
func (c *Copy) findStored() (found *storedCopy, err error) {
	found = &storedCopy{at: time.Now()}
	partitions := int32(1)
	for p := int32(0); p < partitions; p++ {
		b, err := localstore.Partition{Store: c.Store, Number: p}.Bookmark()
		if b == nil || b.Partitions == 0 || err != nil {
			return nil, err
		}
		partitions = max(partitions, b.Partitions)
		if b.CaughtUp.Before(found.at) {
			found.at = b.CaughtUp
		}
	}
	found.local, err = localstore.OfCopy(c.Store, partitions)
	for p := range found.local {
		found.local[p].Era = localstore.OneEra(func() bool { return !c.outdated.Load() })
	}
	return found, err
}

var errNotBegun = fmt.Errorf("%w: the view's Run has not begun to read it", ErrRestoring)

// Readable implements [Table].
func (s *Standalone) Readable() (all localstore.Partitions, partitions int32, err error) {
	c := s.opened.Load()
	switch {
	case c == nil && s.ended.Load():
		return nil, 0, ErrNotRunning
	case c == nil:
		return nil, 0, errNotBegun
	case c.monitor.Damaged():
		return nil, 0, ErrRestoring
	}
	if all, err = c.Readable(); err != nil && c.stored != nil && !c.outdated.Load() {
		all, err = c.stored.local, nil
	}
	return all, int32(len(all)), err
}

// CatchUp implements [Engine].
func (s *Standalone) CatchUp(parent context.Context) error {
	for {
		var c *openCopy
		err := wait.Until(parent, func() bool {
			c = s.opened.Load()
			return c != nil && !c.monitor.Damaged() || s.ended.Load()
		})
		if c == nil || err != nil || s.ended.Load() {
			return cmp.Or(err, ErrNotRunning)
		}
		ctx, cancel := context.WithCancel(parent)
		go func() {
			_ = wait.Until(ctx, func() bool { return s.opened.Load() != c }) // either way the wait is over
			cancel()
		}()
		err = c.CatchUp(ctx)
		cancel()
		if err == nil && !c.monitor.Damaged() || parent.Err() != nil {
			return err
		}
	}
}

// Progress implements [Engine].
func (s *Standalone) Progress() (p Progress, running bool) {
	c := s.opened.Load()
	if c == nil {
		return p, false
	}
	if p = c.Progress(); c.stored != nil && p.Checked.IsZero() {
		p.Checked = c.stored.at
	}
	return p, true
}
