package flow_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

// The stage before the sink draws a number in each run, so a result of an aborted transaction differs from the one that is committed.
func TestSavedBatchesEqualABatch(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, r trial) {
		app := flow.NewApp("app").OnError(func(f goka.Failure) goka.Action {
			if errors.Is(f.Err, errService) {
				return goka.Retry(time.Second)
			}
			return goka.Skip()
		})
		runs, size := 0, 1+r.IntN(8)
		drawn := flow.Map(flow.From(app, clicks), func(_, click string) string { runs++; return fmt.Sprint(click, "#", runs) }, codec.String()).ToTable("latest").Updates()
		drawn.To(results)
		ids, saved := map[string]string{}, map[string][]string{}
		drawn.ToBatches("save", size, time.Second, func(_ context.Context, batch []goka.Received[string]) error {
			equal(t, "the batch is within its size", len(batch) <= size, true)
			if r.IntN(4) == 0 {
				return errService
			}
			if slices.ContainsFunc(batch, func(m goka.Received[string]) bool { return strings.HasPrefix(m.Value, "bad") }) {
				return errors.New("refused")
			}
			for _, m := range batch {
				if _, repeat := ids[m.ID]; !repeat {
					ids[m.ID], saved[m.Key] = m.Value, append(saved[m.Key], m.Value)
				}
				equal(t, "the event with id "+m.ID, m.Value, ids[m.ID])
			}
			return nil
		})
		messages := make([]goka.Message, 60)
		for i := range messages {
			messages[i] = clicks.Message(r.pick("k", 5), []string{"bad", "a", "b", "c", "d", "e"}[r.IntN(6)])
		}
		r.play(app, messages)
		r.Advance(time.Minute)

		want, committed := map[string][]string{}, gokatest.Records(r.Tester, results)
		for _, result := range committed {
			if !strings.HasPrefix(result.Value, "bad") {
				want[result.Key] = append(want[result.Key], result.Value)
			}
		}
		equal(t, "the results", len(committed), len(messages))
		equal(t, "some transactions were aborted", runs > len(messages), true)
		equal(t, "each key's saved events", saved, want)
	})
}

func TestABatchIsSavedWhenItIsFullOrDueOrTheAppStops(t *testing.T) {
	t.Parallel()
	var batches []string
	app := flow.NewApp("app")
	flow.FromTable(app, regions).ToBatches("save", 3, time.Second, func(_ context.Context, batch []goka.Received[string]) error {
		var changes []string
		for _, m := range batch {
			changes = append(changes, fmt.Sprintf("%s=%s/%t", m.Key, m.Value, m.Deleted))
		}
		batches = append(batches, strings.Join(changes, " "))
		return nil
	})
	tt := gokatest.New(t)
	gokatest.StartApp(tt, app)
	tt.Send(regions.Message("a", "north"), regions.Message("b", ""), regions.Tombstone("a"), regions.Message("c", "east"))
	equal(t, "a full batch", batches, []string{"a=north/false b=/false a=/true"})
	tt.Advance(time.Second)
	equal(t, "a batch that is due", batches[1:], []string{"c=east/false"})
	tt.Send(regions.Message("d", "west"))
	tt.Stop("app")
	equal(t, "the last batch", batches[2:], []string{"d=west/false"})
	gokatest.StartApp(tt, app)
	tt.Advance(time.Second)
	equal(t, "batches after a restart", len(batches), 3)
}

func TestATableThatHasGrownIsSavedAsAViewReadsIt(t *testing.T) {
	s := newSite(t)
	source := s.table("source", 2)
	var mu sync.Mutex
	database := map[string]string{"compacted": "old"} // of which the topic has only the deletion left
	app := flow.NewApp(s.name)
	flow.FromTable(app, source).ToBatches("save", 10, 0, func(_ context.Context, batch []goka.Received[string]) error {
		mu.Lock()
		defer mu.Unlock()
		for _, m := range batch {
			if database[m.Key] = m.Value; m.Deleted {
				delete(database, m.Key)
			}
		}
		return nil
	})
	key := keyIn(0, 2)
	s.send(source.Message(key, "new"), source.Tombstone("compacted"))
	p := s.start(app).caughtUp()
	stray := kafkatest.Record(source.Name(), 1, key, "old")
	stray.Timestamp = time.Now().Add(-time.Hour)
	s.Produce(stray)
	p.caughtUp().stop()
	equal(t, "the database", database, map[string]string{key: "new"})
}

func TestAnInboxIsCommittedOnlyOnceItsBatchIsSaved(t *testing.T) {
	s := newSite(t)
	in := s.stream("in", 2)
	var isUp atomic.Bool
	var attempts, saved atomic.Int64
	app := flow.NewApp(s.name).OnError(func(goka.Failure) goka.Action { return goka.Retry(50 * time.Millisecond) })
	flow.From(app, in).ToBatches("save", 10, 10*time.Millisecond, func(_ context.Context, batch []goka.Received[string]) error {
		if attempts.Add(1); !isUp.Load() {
			return errService
		}
		saved.Add(int64(len(batch)))
		return nil
	})
	messages := []goka.Message{gokatest.Raw(in, nil, []byte("no key"))}
	for i := range 49 {
		messages = append(messages, in.Message(fmt.Sprint("k", i), "v"))
	}
	s.send(messages...)
	first := s.start(app)
	first.until("the source has gone on while the writes fail", func() bool { return attempts.Load() > 20 && s.Lag(s.name, in.Name()) == 0 })
	first.stop()
	equal(t, "the inbox's commits", s.Committed(s.name, s.name+".save.in"), map[int32]int64{0: 0, 1: 0})
	isUp.Store(true)
	s.start(app).caughtUp()
	equal(t, "saved events", saved.Load(), 50)
}
