package integration_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

func TestEachWriterKeepsAnEventTimeThatItsTopicWouldNot(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	a := appOn(t, kafkatest.New(t), 1)
	a.in = a.stream("history", 1, "retention.ms=-1", "message.timestamp.after.max.ms=9223372036854775807")
	type trial struct {
		setting string
		age     time.Duration
		moved   bool
	}
	trials := []trial{
		{"cleanup.policy=delete", time.Hour, false},
		{"cleanup.policy=delete", 6 * day, true},
		{"cleanup.policy=delete", -2 * time.Hour, true},
		{"retention.ms=-1", 30 * day, false},
		{"cleanup.policy=compact", 30 * day, false},
		{"retention.ms=3600000", time.Hour, true},
		{"message.timestamp.type=LogAppendTime", time.Minute, true},
		{"message.timestamp.before.max.ms=60000", time.Hour, true},
		{"message.timestamp.after.max.ms=1000", -30 * time.Second, true},
	}
	e, err := goka.NewEmitter(a.Brokers)
	must(t, err)
	outputs, want := map[string]goka.Stream[string]{}, map[string]int64{}
	writer := goka.Stateless(a.group).OutputPattern("chosen.*")
	reader, read := goka.Stateless(a.Name("reader")), new(list[goka.Received[string]])
	for i, trial := range trials {
		key, at := fmt.Sprint(i), time.Now().Add(-trial.age)
		outputs[key], want[key] = a.stream([]string{"named", "chosen"}[i%2]+key, 1, trial.setting), at.UnixMilli()
		if i%2 == 0 {
			writer.Output(outputs[key])
		}
		reader.Input(goka.OnBatch(outputs[key], 3, time.Millisecond, func(_ context.Context, batch []goka.Received[string]) error {
			for _, m := range batch {
				read.add(m)
			}
			return nil
		}))
		a.Produce(&kgo.Record{Topic: a.in.Name(), Key: []byte(key), Value: []byte("forwarded"), Timestamp: at})
		must(t, e.EmitSync(t.Context(), outputs[key].Message(key, "from an emitter").WithTimestamp(at)))
	}
	must(t, e.Close(t.Context()))
	start(a, writer.Input(goka.On(a.in, func(ctx *goka.Context[goka.None], _ string) error {
		ctx.Forward(outputs[ctx.Key()])
		ctx.Emit(outputs[ctx.Key()].Message(ctx.Key(), "emitted").WithTimestamp(ctx.EventTime()))
		return nil
	}))).caughtUp()

	for i, trial := range trials {
		for _, r := range a.Read(outputs[fmt.Sprint(i)].Name()) {
			equal(t, fmt.Sprintf("%v, %s: the timestamp has moved", trial, r.Value), r.Timestamp.UnixMilli() != want[string(r.Key)] || len(r.Headers) > 0, trial.moved)
		}
	}
	start(a, reader).until("all are read", read.has(3*len(trials)))
	for _, m := range read.all() {
		equal(t, "the time of "+m.Key+", "+m.Value, m.Timestamp.UnixMilli(), want[m.Key])
	}
}

func TestATimeThatWasFarAheadWhenItWasSentStaysFromTheFuture(t *testing.T) {
	a := newApp(t, 1)
	sent, at := time.Now().Add(-3*time.Hour), time.Now().Add(-time.Hour)
	a.Produce(&kgo.Record{Topic: a.in.Name(), Key: []byte("k"), Value: []byte("v"), Timestamp: sent,
		Headers: []kgo.RecordHeader{{Key: "goka-timestamp", Value: fmt.Append(nil, at.UnixMilli())}}})
	err := a.start(a.graph(count).FutureBound(time.Minute, goka.RejectFuture)).result()
	equal(t, "it is rejected", errors.Is(err, goka.ErrFuture), true)
}

func TestAViewChoosesBetweenRowsByTheirEventTime(t *testing.T) {
	a := newApp(t, 1)
	table := goka.NewTable(a.Create(a.Name("rows"), 3, "cleanup.policy=compact"), codec.String())
	home, now := kafkatest.Keyed("", 3, "k", "").Partition, time.Now()
	older, newer := kafkatest.Record(table.Name(), (home+1)%3, "k", "older"), kafkatest.Record(table.Name(), (home+2)%3, "k", "newer")
	older.Timestamp, newer.Timestamp = now, now.Add(-time.Minute)
	older.Headers = []kgo.RecordHeader{{Key: "goka-timestamp", Value: fmt.Append(nil, now.Add(-time.Hour).UnixMilli())}}
	a.Produce(older, newer)
	view, err := goka.NewView(a.Brokers, table, goka.WithStateDir(a.dir))
	must(t, err)
	ended := make(chan error, 1)
	go func() { ended <- view.Run(t.Context()) }()
	t.Cleanup(func() { <-ended })
	must(t, view.CatchUp(t.Context()))
	row, _, err := view.Get("k")
	must(t, err)
	equal(t, "the row", row, "newer")
}
