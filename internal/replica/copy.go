package replica

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/backoff"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
	"github.com/goka/goka/storage"
)

const (
	watchInterval = time.Second

	// forever is the outage deadline of a copy. Its user decides how long to wait.
	forever = 1<<63 - 1
)

// A Copy follows a table into a store: all of it, or the partitions that are held.
type Copy struct {
	Clients
	Config    config.Config
	Topic     topology.Topic
	Store     storage.Store
	Whole     bool
	OnChanges OnChanges // called by one goroutine at a time

	// JoinedBy is the partition count of the inputs, for a join. A table with another has their keys elsewhere.
	JoinedBy int32

	current atomic.Pointer[generation]

	mu      sync.Mutex
	holds   map[int32]int
	changed wait.Signal

	writing   sync.RWMutex // shared by the followers, and exclusive to a sweep
	reporting sync.Mutex   // held to call OnChanges, and to change the former keys
	outdated  atomic.Bool  // the partitions that the store had at the start no longer make up a table
	hasGrown  bool         // since the start
	hasFormer atomic.Bool  // see [Copy.former]
	caughtUp  wait.Signal  // a follower has

	failure atomic.Pointer[error] // the latest that may pass
}

// NewCopy completes c.
func NewCopy(c *Copy) *Copy {
	c.holds, c.changed, c.caughtUp = map[int32]int{}, wait.NewSignal(), wait.NewSignal()
	return c
}

// Hold has a partition followed until release is called.
func (c *Copy) Hold(partition int32) (release func()) {
	add := func(n int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.holds[partition] += n
		c.changed.Notify()
	}
	add(1)
	return func() { add(-1) }
}

func (c *Copy) wants(g *generation, partition int32) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return g.whole || c.holds[partition] > 0
}

// Run follows the table until ctx ends or something fails for good. It waits
// for a missing topic, and outlasts any outage.
func (c *Copy) Run(ctx context.Context) error {
	left, err := c.former().Bookmark()
	if err != nil {
		return err
	}
	c.hasFormer.Store(left != nil)
	outage := backoff.Outage{Deadline: forever, Log: c.Config.Logger}
	var change topicChange
	for {
		g, err := c.newGeneration(ctx, change)
		if err == nil {
			outage.Over()
			change, err = "", c.supervise(g)
		}
		if errors.As(err, &change) {
			continue
		}
		if c.Admin.MayPass(err) {
			c.failure.Store(new(err))
			err = outage.Endure(ctx, err)
		}
		if err != nil {
			return err
		}
	}
}

// supervise runs the followers that are wanted, until the generation ends.
func (c *Copy) supervise(g *generation) error {
	var running sync.WaitGroup
	defer running.Wait()
	defer g.end(nil)
	running.Go(func() { g.end(c.watch(g)) })
	if g.whole {
		running.Go(func() { g.end(c.tidy(g)) })
	}

	stops := make([]func(), len(g.followers))
	unwantedSince := slices.Repeat([]time.Time{time.Now()}, len(g.followers))
	for g.ctx.Err() == nil {
		for p, f := range g.followers {
			switch wanted := c.wants(g, f.Partition); {
			case wanted && stops[p] == nil:
				stops[p] = c.keep(g, f, &running)
			case !wanted && stops[p] != nil:
				stops[p]()
				stops[p], unwantedSince[p] = nil, time.Now()
			case !wanted && time.Since(unwantedSince[p]) > c.Config.CleanupDelay:
				if _, err := g.local[p].Clear(); err != nil {
					return err
				}
				unwantedSince[p] = time.Now()
			}
		}
		_ = c.changed.Wait(g.ctx, watchInterval) // the loop looks at the context
	}
	return context.Cause(g.ctx)
}

// keep runs a follower through outages, until stop is called.
func (c *Copy) keep(g *generation, f *Follower, running *sync.WaitGroup) (stop func()) {
	ctx, cancel := context.WithCancel(g.ctx)
	done := make(chan struct{})
	running.Go(func() {
		defer close(done)
		outage := backoff.Outage{Deadline: forever, Log: f.Log}
		f.OnCaughtUp = func() {
			outage.Over()
			c.caughtUp.Notify()
		}
		for ctx.Err() == nil {
			if err := f.Run(ctx); record.MayPass(err) {
				c.failure.Store(&err)
				_ = outage.Endure(ctx, err) // fails only when ctx ends
			} else if ctx.Err() == nil {
				g.end(err)
			}
		}
	})
	return func() {
		cancel()
		<-done
		f.era.Store(0)
	}
}

// CatchUp waits until the given partitions, or all if the copy is whole, hold what
// the table holds now, and OnChanges has been told of it.
func (c *Copy) CatchUp(ctx context.Context, partitions ...int32) error {
	if err := c.reachEnds(ctx, partitions...); err != nil {
		return err
	}
	return wait.Until(ctx, func() bool { return !c.hasFormer.Load() })
}

func (c *Copy) reachEnds(ctx context.Context, partitions ...int32) error {
	var g *generation
	var ends *kafka.EndOffsets
	behind := func(f *Follower) bool {
		return (g.whole || slices.Contains(partitions, f.Partition)) && (!f.warm() || f.lag(ends) > 0)
	}
	return wait.Until(ctx, func() bool {
		if latest := c.current.Load(); latest != g {
			g, ends = latest, nil
		}
		if g == nil || g.ctx.Err() != nil {
			return false
		}
		if ends == nil {
			ends, _ = c.fetchEnds(ctx, g) // Run reports what will not pass
		}
		return ends != nil && !slices.ContainsFunc(g.followers, behind)
	})
}

// ErrRestoring is the error of reading a copy that has not caught up.
var ErrRestoring = localstore.ErrRestoring

// Readable returns all partitions, if they have caught up.
func (c *Copy) Readable() (localstore.Partitions, error) {
	if g := c.current.Load(); g != nil && g.warm() {
		return g.readable, nil
	}
	return nil, ErrRestoring
}

// Join returns a key's value in a partition that is held, or nil. It looks in
// all of them if the table's keys have turned out to lie elsewhere.
func (c *Copy) Join(partition int32, key string) ([]byte, error) {
	among, home, err := c.joined(partition, key)
	if err != nil {
		return nil, err
	}
	return among.Find(key, home)
}

// JoinCollections is Join for a key's collections.
func (c *Copy) JoinCollections(partition int32, key string) (*collections.Set, error) {
	among, home, err := c.joined(partition, key)
	if err != nil {
		return nil, err
	}
	return among.FindCollections(key, home)
}

// joined returns where a join is to look for a key.
func (c *Copy) joined(partition int32, key string) (among localstore.Partitions, home int32, err error) {
	g := c.current.Load()
	if g != nil && g.whole {
		if among, err = c.Readable(); err != nil {
			return nil, 0, err
		}
		return among, c.home(key, len(among)), nil
	}
	if g == nil || g.topic.Partitions != c.JoinedBy || !g.followers[partition].warm() {
		return nil, 0, ErrRestoring
	}
	return g.readable[partition : partition+1], partition, nil
}

// LookupCollections is Lookup for a key's collections.
func (c *Copy) LookupCollections(key string) (*collections.Set, error) {
	all, err := c.Readable()
	if err != nil {
		return nil, err
	}
	return all.FindCollections(key, c.home(key, len(all)))
}

// Lookup returns a key's value in any partition, or nil.
func (c *Copy) Lookup(key string) ([]byte, error) {
	all, err := c.Readable()
	if err != nil {
		return nil, err
	}
	return all.Find(key, c.home(key, len(all)))
}

func (c *Copy) home(key string, partitions int) int32 {
	home, _ := c.Topic.Partitioner.Partition([]byte(key), int32(partitions))
	return home
}
