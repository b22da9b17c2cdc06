package gokatest

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/replica"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/storage"
)

// A Record is a decoded record of a topic.
type Record[T any] struct {
	Key       string
	Value     T
	Null      bool // the record has a null value, and Value is zero
	Headers   map[string]string
	Partition int32
	Timestamp time.Time
}

// Records returns all that a stream or table has been sent, oldest first.
func Records[T any](tt *Tester, source goka.Source[T]) []Record[T] {
	tt.t.Helper()
	declared := topology.TopicOf(source)
	tt.must(declared.Err)
	bySequence := map[int64]Record[T]{}
	for p, partition := range tt.topic(declared.Name).partitions {
		for _, s := range partition {
			s.RestoreTimestamp()
			r := record.AsInput(&s.Record)
			if r == nil {
				continue
			}
			decoded := Record[T]{Key: string(r.Key), Null: r.Value == nil, Headers: map[string]string{}, Partition: int32(p), Timestamp: r.Timestamp}
			for _, h := range r.Headers {
				decoded.Headers[h.Key] = string(h.Value)
			}
			if !decoded.Null {
				var err error
				decoded.Value, err = source.Codec().Decode(r.Value)
				tt.must(err)
			}
			bySequence[s.sequence] = decoded
		}
	}
	var records []Record[T]
	for _, sequence := range slices.Sorted(maps.Keys(bySequence)) {
		records = append(records, bySequence[sequence])
	}
	return records
}

// Values returns the latest value of each key of a stream or table.
func Values[T any](tt *Tester, source goka.Source[T]) map[string]T {
	tt.t.Helper()
	latest := map[string]T{}
	for _, r := range Records(tt, source) {
		latest[r.Key] = r.Value
		if r.Null {
			delete(latest, r.Key)
		}
	}
	return latest
}

// View returns a view of a table that is always caught up, whether or not it
// runs. Any goroutine may read it.
func View[T any](tt *Tester, t goka.Table[T]) *goka.View[T] {
	tt.t.Helper()
	view, err := goka.NewView([]string{"unused"}, t)
	tt.must(err)
	declared := topology.TopicOf(t)
	view.Reader = goka.Reader[T](replica.NewReader(replica.Typed[T]{Table: tt.newCopy(declared), Topic: declared, Codec: t.Codec()}))
	return view
}

// A tableCopy serves views, joins and lookups. Each write reaches it at once.
type tableCopy struct {
	partitions []*state.Partition
	local      localstore.Partitions
	onChanges  replica.OnChanges
	now        func() time.Time
}

func (tt *Tester) newCopy(declared topology.Topic) *tableCopy {
	tt.t.Helper()
	c, source := &tableCopy{now: tt.Now}, tt.topic(declared.Name)
	store, _ := storage.Memory(storage.Spec{}) // never fails
	for p := range tt.partitions {
		local, err := state.Open(store, record.Changelog{Topic: declared.Name, Partition: p, ReadOnly: true, TimeToLive: declared.TimeToLive}, tt.Now(), slog.Default())
		tt.must(err)
		c.partitions, c.local = append(c.partitions, local), append(c.local, localstore.Partition{Store: store, Number: p, Now: tt.Now})
		for _, r := range source.partitions[p] {
			tt.must(c.apply(p, r.Record))
		}
	}
	source.copies = append(source.copies, c)
	return c
}

func (c *tableCopy) apply(partition int32, r record.Record) error {
	return c.onChanges.Restore(context.Background(), c.partitions[partition], record.Batch{Records: []record.Record{r}, Next: r.Offset + 1}, c.now)
}

// Join finds a key in any partition, as a processor does once it has seen one that is misplaced.
func (c *tableCopy) Join(_ int32, key string) ([]byte, error) { return c.Lookup(key) }

func (c *tableCopy) Lookup(key string) ([]byte, error) { return c.local.Find(key, 0) }

func (c *tableCopy) JoinCollections(_ int32, key string) (*collections.Set, error) {
	return c.LookupCollections(key)
}

func (c *tableCopy) LookupCollections(key string) (*collections.Set, error) {
	return c.local.FindCollections(key, 0)
}

func (c *tableCopy) Readable() (localstore.Partitions, int32, error) {
	return c.local, int32(len(c.local)), nil
}

func (c *tableCopy) Run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func (c *tableCopy) CatchUp(context.Context) error { return nil }

func (c *tableCopy) Progress() (replica.Progress, bool) {
	return replica.Progress{Warm: true, Checked: time.Now()}, true
}

func (c *tableCopy) Watch(onChanges replica.OnChanges) { c.onChanges = onChanges }

func (c *tableCopy) Observe(*stats.Snapshot) {}
