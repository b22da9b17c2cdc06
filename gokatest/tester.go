// Package gokatest runs graphs in memory, with no broker and no sleeping. It
// runs the same engine as a processor does.
//
//	tt := gokatest.New(t)
//	gokatest.Start(tt, graph)
//	tt.Send(clicks.Message("ann", click))
//	got := gokatest.Values(tt, counts)
package gokatest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

const (
	maxRecordBytes = 1048588 // Kafka's default

	// maxSteps ends a loop or a retry that would go on for ever.
	maxSteps = 1_000_000

	jobPatience = 10 * time.Second
)

// A Tester holds topics and the graphs that run on them. Every topic exists,
// with the same number of partitions. Only the test's goroutine may call it.
//
// Messages are handled in the order in which they were written, unless [WithShuffledDelivery] is given.
// The delay of a retry is passed over, and an asynchronous input makes its calls one by one.
// The clock stands still until [Tester.Advance] moves it, so a batch that is not full waits for that.
type Tester struct {
	t          testing.TB
	partitions int32

	topics   map[string]*topic
	changes  int64          // counts records and commits
	failures map[string]int // emits that are still to fail, by topic
	workers  []*worker
	matchers []*matcher
	commits  map[string]map[eventtime.Place]record.Commit // by group
	wake     wait.Signal

	mode      record.Mode // empty if each graph decides
	shuffle   *rand.Rand  // nil if a replay keeps the order
	race      *race       // nil if a first delivery does
	replaying bool        // a partition has started again, and messages still wait

	clock atomic.Pointer[time.Time] // views read it on any goroutine
}

type topic struct {
	route      *record.Route
	partitions [][]stored
	copies     []*tableCopy
}

type stored struct {
	record.Record
	sequence int64 // among all topics
}

// An Option is a setting of a [Tester].
type Option struct{ apply func(*Tester) }

// WithPartitions sets the number of partitions of all topics. The default is one.
func WithPartitions(n int32) Option { return Option{func(tt *Tester) { tt.partitions = n }} }

// WithStartTime sets the clock. The default is the real time.
func WithStartTime(t time.Time) Option { return Option{func(tt *Tester) { tt.setClock(t) }} }

// WithExactlyOnce runs all graphs as [goka.WithExactlyOnce] does: what they write is
// seen only when it is committed.
func WithExactlyOnce() Option { return Option{func(tt *Tester) { tt.mode = record.ExactlyOnce }} }

// WithAtLeastOnce runs all graphs as [goka.WithAtLeastOnce] does. Apps keep their transactions.
func WithAtLeastOnce() Option { return Option{func(tt *Tester) { tt.mode = record.AtLeastOnce }} }

// WithShuffledReplay has a replay take turns between inputs, partitions and graphs in
// an order that follows from the seed, as real ones may. Try some seeds with
// [Tester.SendAndCrash] to find results that depend on that order.
func WithShuffledReplay(seed uint64) Option {
	return Option{func(tt *Tester) { tt.shuffle = rand.New(rand.NewPCG(seed, 0)) }}
}

// New returns a tester without graphs.
func New(t testing.TB, options ...Option) *Tester {
	t.Helper()
	tt := &Tester{t: t, partitions: 1, topics: map[string]*topic{}, failures: map[string]int{}, commits: map[string]map[eventtime.Place]record.Commit{}, wake: wait.NewSignal()}
	tt.setClock(time.Now().Truncate(time.Millisecond))
	for _, o := range options {
		if o.apply != nil {
			o.apply(tt)
		}
	}
	if tt.partitions < 1 {
		t.Fatalf("WithPartitions: %d is not positive", tt.partitions)
	}
	return tt
}

func (tt *Tester) must(err error) {
	tt.t.Helper()
	if err != nil {
		tt.t.Fatal(err)
	}
}

func (tt *Tester) topic(name string) *topic {
	if tt.topics[name] == nil {
		tt.topics[name] = &topic{route: record.NewRoute(tt.partitions, maxRecordBytes), partitions: make([][]stored, tt.partitions)}
	}
	return tt.topics[name]
}

// Raw returns a message for a topic with the given bytes, which no codec has seen. Nil is null.
func Raw(to goka.Topic, key, value []byte) goka.Message {
	d := topology.TopicOf(to).Draft(key)
	d.Value = value
	return goka.Message(d.Message())
}

// Send writes messages, and returns when all graphs have handled them and all
// that follows from them. A message for a table seeds it. If a graph stops, the
// test fails at once, with the stack if a handler panicked.
func (tt *Tester) Send(messages ...goka.Message) {
	tt.t.Helper()
	tt.must(tt.Try(messages...))
}

// Try is Send for messages that should stop a graph. It returns what Run would.
// That graph handles nothing more until [Tester.Crash].
func (tt *Tester) Try(messages ...goka.Message) error { return tt.deliver(messages) }

// FailNextEmit has the next write of a graph to a topic time out. Its partition
// then starts again from the last commit.
func (tt *Tester) FailNextEmit(to goka.Topic) { tt.failures[to.Name()]++ }

// Wait returns when all deferred jobs are done. Until then their messages'
// changes are not in the table's topic.
func (tt *Tester) Wait() {
	tt.t.Helper()
	timeout := time.After(jobPatience)
	for {
		tt.must(tt.settle())
		if !slices.ContainsFunc(tt.workers, func(w *worker) bool { return !w.deployment.stopped && w.partition.Busy() }) {
			return
		}
		select {
		case <-tt.wake:
		case <-timeout:
			tt.t.Fatalf("deferred jobs are not done after %s", jobPatience)
		}
	}
}

// Visit is [goka.Visit] for the graph that owns a table.
func Visit[S any](tt *Tester, table goka.Table[S], visit func(*goka.Context[S]) error) (visited int64, err error) {
	err = fmt.Errorf("no graph that runs has table %s", table.Name())
	var count atomic.Int64
	for _, w := range tt.workers {
		if w.task.Owner(table.Name()) == nil || w.deployment.stopped {
			continue
		}
		done := false
		w.step(engine.VisitAsked{Context: tt.t.Context(), Table: table.Name(), Handle: frame.Visitor(table.Codec(), visit), Visited: &count, Done: func(result error) {
			done, err = true, result
		}})
		for w.handle(); !done; w.handle() {
			if _, err := w.advance(); err != nil {
				return count.Load(), err
			}
		}
		if err != nil {
			break
		}
	}
	return count.Load(), errors.Join(err, tt.settle())
}

func (tt *Tester) deliver(messages []goka.Message) error {
	tt.race.begin()
	for i, m := range messages {
		d := record.Message(m).Draft()
		for _, w := range tt.workers {
			if p := w.task.Owner(d.Topic); p != nil {
				d.Partitioner = p.Inputs[len(p.Inputs)-1].Partitioner // state lies where its messages go
			}
		}
		if err := cmp.Or(d.Err, tt.topic(d.Topic).route.Address(&d.Outgoing, d.Partitioner, 0)); err != nil {
			return err
		}
		if _, err := tt.write(&d.Outgoing); err != nil {
			return err
		}
		var err error
		if tt.race != nil && i < len(messages)-1 {
			_, err = tt.run(tt.race.steps())
		} else {
			err = tt.settle()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (tt *Tester) write(o *record.Outgoing) (offset int64, err error) {
	to := tt.topic(o.Topic)
	r := record.Record{
		Key: bytes.Clone(o.Key), Value: bytes.Clone(o.Value), Headers: slices.Clone(o.Headers),
		Offset: int64(len(to.partitions[o.Partition])), Timestamp: cmp.Or(o.Timestamp, tt.Now()).Truncate(time.Millisecond),
	}
	tt.changes++
	to.partitions[o.Partition] = append(to.partitions[o.Partition], stored{r, tt.changes})
	for _, c := range to.copies {
		err = errors.Join(err, c.apply(o.Partition, r))
	}
	return r.Offset, err
}
