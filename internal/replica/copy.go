package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/bell"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/shelf"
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
	Topic     plan.Topic
	Store     storage.Store
	Whole     bool
	OnChanges OnChanges // called concurrently for different partitions

	current atomic.Pointer[generation]

	mu      sync.Mutex
	holds   map[int32]int
	changed bell.Bell
}

// A generation lasts until the topic grows or is created anew.
type generation struct {
	topic     kafka.Topic
	followers []*Follower
	shelves   shelf.Shelves
	sighted   atomic.Pointer[sighting]
}

type sighting struct {
	ends []int64
	at   time.Time
}

// NewCopy completes c.
func NewCopy(c *Copy) *Copy {
	c.holds, c.changed = map[int32]int{}, bell.New()
	return c
}

// Hold has a partition followed until release is called.
func (c *Copy) Hold(partition int32) (release func()) {
	add := func(n int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.holds[partition] += n
		c.changed.Ring()
	}
	add(1)
	return func() { add(-1) }
}

func (c *Copy) wants(partition int32) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Whole || c.holds[partition] > 0
}

// Run follows the table until ctx ends or something fails for good. It waits
// for a missing topic, and outlasts any outage.
func (c *Copy) Run(ctx context.Context) error {
	outage := kafka.Outage{Deadline: forever, Log: c.Config.Logger}
	for {
		g, err := c.newGeneration(ctx)
		if err == nil {
			outage.Over()
			c.current.Store(g)
			err = c.supervise(ctx, g)
		}
		if kafka.IsTransient(err) && !c.Admin.Rejected() {
			err = outage.Endure(ctx, err)
		}
		if err != nil {
			return err
		}
	}
}

func (c *Copy) newGeneration(ctx context.Context) (*generation, error) {
	found, err := c.Admin.Await(ctx, c.Topic.Name)
	if err != nil {
		return nil, err
	}
	settings, err := c.Admin.SettingsIfAllowed(ctx, c.Topic.Name)
	if err != nil {
		return nil, err
	}
	g := &generation{topic: found[c.Topic.Name]}
	for _, p := range g.topic.Numbers() {
		g.shelves = append(g.shelves, shelf.Shelf{Store: c.Store, Partition: p})
		g.followers = append(g.followers, &Follower{
			Clients: c.Clients, Log: c.Config.Logger.With("partition", p), Store: c.Store, Topic: g.topic,
			Partition: p, DeleteRetention: settings.DeleteRetention(), ReadOnly: true, OnChanges: c.OnChanges,
		})
	}
	return g, nil
}

// supervise runs the followers that are wanted. It returns nil when the topic has changed.
func (c *Copy) supervise(ctx context.Context, g *generation) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	errChanged := errors.New("the topic has changed")
	running.Go(func() { end(cmp.Or(c.watch(ctx, g), errChanged)) })

	stops := make([]func(), len(g.followers))
	unwantedSince := slices.Repeat([]time.Time{time.Now()}, len(g.followers))
	for ctx.Err() == nil {
		for p, f := range g.followers {
			switch wanted := c.wants(f.Partition); {
			case wanted && stops[p] == nil:
				stops[p] = keep(ctx, f, &running, end)
			case !wanted && stops[p] != nil:
				stops[p]()
				stops[p], unwantedSince[p] = nil, time.Now()
			case !wanted && time.Since(unwantedSince[p]) > c.Config.CleanupDelay:
				if _, err := g.shelves[p].Clear(); err != nil {
					return err
				}
				unwantedSince[p] = time.Now()
			}
		}
		select {
		case <-ctx.Done():
		case <-c.changed:
		case <-time.After(watchInterval):
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, errChanged) {
		return err
	}
	return nil
}

// keep runs a follower through outages, until stop is called.
func keep(ctx context.Context, f *Follower, running *sync.WaitGroup, fail func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	running.Go(func() {
		defer close(done)
		outage := kafka.Outage{Deadline: forever, Log: f.Log}
		f.OnCaughtUp = outage.Over
		for ctx.Err() == nil {
			if err := f.Run(ctx); kafka.IsTransient(err) || errors.Is(err, kafka.ErrOutOfRange) {
				_ = outage.Endure(ctx, err) // fails only when ctx ends
			} else if ctx.Err() == nil {
				fail(err)
			}
		}
	})
	return func() {
		cancel()
		<-done
		f.Warm.Store(false)
	}
}

// watch notes the table's ends, until the topic changes.
func (c *Copy) watch(ctx context.Context, g *generation) error {
	for {
		found, err := c.Admin.Describe(ctx, c.Topic.Name)
		if is := found[c.Topic.Name]; err == nil && is.Partitions > 0 && (is.ID != g.topic.ID || is.Partitions > g.topic.Partitions) {
			return nil
		}
		if err == nil {
			_, err = c.sight(ctx, g)
		}
		if err != nil && !kafka.IsTransient(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(watchInterval):
		}
	}
}

func (c *Copy) sight(ctx context.Context, g *generation) ([]int64, error) {
	asked := time.Now()
	ends, err := c.Admin.Ends(ctx, g.topic.Name, g.topic.Numbers())
	if err == nil {
		g.sighted.Store(&sighting{ends, asked})
	}
	return ends, err
}

// CatchUp waits until the given partitions, or all if none is given, hold what
// the table holds now.
func (c *Copy) CatchUp(ctx context.Context, partitions ...int32) error {
	var g *generation
	var ends []int64
	return bell.Until(ctx, func() bool {
		if latest := c.current.Load(); latest != g || ends == nil && g != nil {
			var err error
			g = latest
			if ends, err = c.sight(ctx, g); err != nil {
				ends = nil // Run reports what will not pass
			}
		}
		return ends != nil && !slices.ContainsFunc(g.followers, func(f *Follower) bool {
			return (partitions == nil || slices.Contains(partitions, f.Partition)) && (!f.Warm.Load() || f.Next.Load() < ends[f.Partition])
		})
	})
}

// Progress is how a whole copy stands.
type Progress struct {
	Warm    bool
	Lag     int64
	Checked time.Time // when the brokers last said where the table ends
}

// Progress never waits.
func (c *Copy) Progress() (p Progress) {
	g := c.current.Load()
	if g == nil {
		return p
	}
	p.Warm = g.warm()
	if s := g.sighted.Load(); s != nil {
		p.Checked = s.at
		for i, f := range g.followers {
			p.Lag += max(s.ends[i]-f.Next.Load(), 0)
		}
	}
	return p
}

func (g *generation) warm() bool {
	return !slices.ContainsFunc(g.followers, func(f *Follower) bool { return !f.Warm.Load() })
}

// ErrRestoring is the error of reading a copy that has not caught up.
var ErrRestoring = fmt.Errorf("the table is being restored, and is %w", codec.ErrUnavailable)

// Shelves returns all partitions, if they have caught up.
func (c *Copy) Shelves() (shelf.Shelves, error) {
	if g := c.current.Load(); g != nil && g.warm() {
		return g.shelves, nil
	}
	return nil, ErrRestoring
}

// Join returns a key's value in a partition that is held, or nil.
func (c *Copy) Join(partition int32, key string) ([]byte, error) {
	g := c.current.Load()
	if g == nil || int(partition) >= len(g.followers) || !g.followers[partition].Warm.Load() {
		return nil, ErrRestoring
	}
	return g.shelves[partition].Value(key)
}

// Lookup returns a key's value in any partition, or nil.
func (c *Copy) Lookup(key string) ([]byte, error) {
	all, err := c.Shelves()
	if err != nil {
		return nil, err
	}
	likely, _ := c.Topic.Partitioner.Partition([]byte(key), int32(len(all)))
	return all.Find(key, likely)
}
