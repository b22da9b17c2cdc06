package replica

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// A generation is one set of followers. It lasts until a [topicChange].
type generation struct {
	ctx context.Context
	end context.CancelCauseFunc

	topic      kafka.Topic
	whole      bool
	followers  []*Follower
	local      localstore.Partitions
	readable   localstore.Partitions // the same, but a read fails while its partition is not warm
	latestEnds atomic.Pointer[kafka.EndOffsets]
	missed     atomic.Bool // the brokers have said that the topic does not exist
}

// A topicChange ends a generation, and the next one starts at once.
type topicChange string

const (
	grown     topicChange = "the topic has grown"
	recreated topicChange = "the topic was created anew, or is on another cluster"
	misplaced topicChange = "the joined table's keys lie in other partitions than was declared"
	// Without topic ids, a fault in one partition may be the only sign that all are new.
	distrusted topicChange = "a partition does not fit the changelog, and the brokers report no topic ids"
)

func (t topicChange) Error() string { return string(t) }

func (g *generation) warm() bool {
	return !slices.ContainsFunc(g.followers, func(f *Follower) bool { return !f.warm() })
}

// newGeneration makes the current one, given what ended the one before.
func (c *Copy) newGeneration(ctx context.Context, change topicChange) (*generation, error) {
	if err := c.reportLeftovers(ctx); err != nil {
		return nil, err
	}
	found, err := c.Admin.Await(ctx, c.Topic.Name)
	if err != nil {
		return nil, err
	}
	if err := c.CheckFilled(ctx, found[c.Topic.Name]); err != nil {
		return nil, err
	}
	settings, err := c.Admin.SettingsIfAllowed(ctx, c.Topic.Name)
	if err != nil {
		return nil, err
	}
	if ended := c.current.Swap(nil); ended != nil { // no reader may see the store while it is emptied
		for _, f := range ended.followers {
			f.era.Store(0)
		}
	}
	g := &generation{topic: found[c.Topic.Name]}
	hasStrays, err := c.vetStore(ctx, g.topic, change)
	if err != nil {
		return nil, err
	}
	g.whole = c.Whole || hasStrays || change == misplaced
	if g.local, err = localstore.OfCopy(c.Store, g.topic.Partitions); err != nil {
		return nil, err
	}
	g.readable = slices.Clone(g.local)
	g.ctx, g.end = context.WithCancelCause(ctx)
	for _, p := range g.topic.Numbers() {
		f := &Follower{
			Clients: c.Clients, Log: c.Config.Logger.With("partition", p), Store: followerStore{c.Store, c, g, p},
			Topic: g.topic, Partition: p, DeleteRetention: settings.DeleteRetention(),
			CompactionLag: settings.CompactionLag(), TimeToLive: c.Topic.TimeToLive,
			readOnly: true, whole: g.whole, partitioner: c.Topic.Partitioner, latestStray: g.local[p].LatestStray,
		}
		if c.OnChanges != nil {
			f.reporter, f.onReportFailed = &reporter{c, g.local, p}, g.end
		}
		if !g.whole {
			f.onBatch = c.placementCheck(f)
		}
		f.verifyTopic = func(ctx context.Context) error { return c.verifyTopic(ctx, g) }
		f.keepsUp()
		g.followers = append(g.followers, f)
		g.readable[p].Era = f.era.Load
	}
	c.current.Store(g)
	return g, nil
}

// vetStore empties the partitions that are not the topic's, also those with numbers
// that it no longer has. It reports whether the others are known to hold stray keys.
func (c *Copy) vetStore(ctx context.Context, topic kafka.Topic, change topicChange) (hasStrays bool, err error) {
	stored, err := localstore.Stored(c.Store)
	if len(stored) == 0 || err != nil {
		return false, err
	}
	if topic.ID == "" && stored[len(stored)-1].Number >= topic.Partitions {
		change = recreated
	}
	var partitions int32 // when the copy last caught up
	for _, s := range stored {
		mark, err := s.Bookmark()
		if err != nil {
			return false, err
		}
		if mark == nil {
			continue
		}
		reason := change
		if !record.SameTopic(mark.TopicID, topic.ID) {
			reason = recreated
		}
		if reason == "" || reason == grown {
			hasStrays = hasStrays || mark.Strays
			partitions = max(partitions, mark.Partitions)
			continue
		}
		c.Config.Logger.Warn("rebuilding the local store", "partition", s.Number, "topic", topic.Name, "reason", string(reason))
		if err := c.empty(ctx, s); err != nil {
			return false, err
		}
	}
	// A partition beyond that count shows that an earlier generation has seen to the growth.
	if partitions < topic.Partitions && stored[len(stored)-1].Number < partitions {
		err = c.rehome(ctx, stored, partitions, topic.Partitions)
	}
	return hasStrays, err
}

func (c *Copy) rehome(ctx context.Context, stored localstore.Partitions, from, to int32) error {
	was := func(key string) int32 { return c.home(key, int(from)) }
	is := func(key string) int32 { return c.home(key, int(to)) }
	if c.hasGrown { // so keys may now lose their rows in all the first partitions
		c.outdated.Store(true)
	}
	c.hasGrown = true
	return stored.Rehome(ctx, was, is, func(change record.Change) error {
		if c.OnChanges == nil {
			return nil
		}
		return c.OnChanges(ctx, []record.Change{change})
	})
}

// A followerStore is the copy's store as one of its followers uses it.
type followerStore struct {
	storage.Store
	copy      *Copy
	of        *generation
	partition int32
}

func (s followerStore) Write(changes []storage.Change) error {
	s.copy.writing.RLock()
	defer s.copy.writing.RUnlock()
	return s.Store.Write(changes)
}

// DeleteRange is called only to empty the follower's partition.
func (s followerStore) DeleteRange(_, _ []byte) error {
	if s.of.topic.ID == "" {
		return distrusted
	}
	return s.copy.empty(s.of.ctx, localstore.Partition{Store: s.Store, Number: s.partition})
}
