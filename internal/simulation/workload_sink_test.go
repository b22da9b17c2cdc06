package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// In the sink workload, batches go to a database that fails now and then, and never takes a bad
// message. No offset may be committed before its message is in the database, or has its dead letter.
type sink struct {
	world   *world
	size    int
	sent    map[*log][]string
	ids     map[string]string // of the messages in the database
	letters map[string]bool
}

var (
	rows        = graph.NewStream("rows", codec.String())
	refusedRows = graph.NewStream("refused-rows", codec.Bytes())
)

func isBad(row string) bool { return strings.HasPrefix(row, "bad") }

func newSink(w *world) workload {
	s := &sink{world: w, size: anyOf(w, 1, 4, 50), sent: map[*log][]string{}, ids: map[string]string{}, letters: map[string]bool{}}
	p, err := topology.Of(graph.Stateless("sink").Input(graph.OnBatch(rows, s.size, anyOf(w, 0, 50*time.Millisecond, 5*time.Second), s.write)).
		Output(refusedRows).OnError(s.policy))
	w.must(err)
	g := w.deploy(p, anyOf[int32](w, 1, 3))
	g.onCommit = func(l *log, offset int64) {
		for _, row := range s.sent[l][:offset] {
			w.require(s.ids[row] != "" || s.letters[row], "%s is committed, and neither written nor set aside", row)
		}
	}
	for _, l := range w.topics[refusedRows.Name()] {
		l.onAppend = func(r record.Record) {
			w.require(isBad(string(r.Value)), "%s is set aside", r.Value)
			s.letters[string(r.Value)] = true
		}
	}
	g.startAtRandom()
	w.inBursts(80, func(n int) {
		key, row := w.anyKey(), fmt.Sprint(anyOf(w, "bad", "r", "r", "r", "r", "r", "r", "r"), n)
		l := w.home(rows.Name(), key)
		s.sent[l] = append(s.sent[l], row)
		l.append(record.Record{Key: []byte(key), Value: []byte(row)})
	})
	return s
}

func (s *sink) write(_ context.Context, batch []graph.Received[string]) error {
	w := s.world
	w.tell("%s writes %d from %s", w.current.process.name, len(batch), batch[0].Value)
	w.require(len(batch) <= s.size, "a batch has %d messages", len(batch))
	if w.strikes(failedHandler) || slices.ContainsFunc(batch, func(m graph.Received[string]) bool { return isBad(m.Value) }) {
		return errInjected
	}
	for _, m := range batch {
		w.require(s.ids[m.Value] == "" || s.ids[m.Value] == m.ID, "%s comes again under another id", m.Value)
		for _, earlier := range s.sent[w.current.logs[0]][:m.Offset] {
			w.require(s.ids[earlier] != "" || isBad(earlier), "%s is written before %s", m.Value, earlier)
		}
		s.ids[m.Value] = m.ID
	}
	return nil
}

func (s *sink) policy(f graph.Failure) graph.Action {
	if isBad(s.sent[s.world.current.logs[0]][f.Offset]) {
		return graph.DeadLetter(refusedRows)
	}
	return graph.Retry(100 * time.Millisecond)
}

// missing leaves it to the commits, which must reach the end.
func (s *sink) missing() error { return nil }
