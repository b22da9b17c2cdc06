package integration_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

func TestAFailedMessageLeavesNoTraceAndStopsTheCommit(t *testing.T) {
	t.Parallel()
	unencodable := goka.NewStream("unencodable", codec.JSON[func()]())
	undeclared := goka.NewStream("undeclared", codec.String())
	for name, c := range map[string]struct {
		fail func(*goka.Context[int64], goka.Stream[string]) error
		want string
	}{
		"error": {func(*goka.Context[int64], goka.Stream[string]) error { return errors.New("no good") }, "no good"},
		"panic": {func(*goka.Context[int64], goka.Stream[string]) error { panic("oh no") }, "handler_test.go"},
		"codec": {func(ctx *goka.Context[int64], _ goka.Stream[string]) error {
			ctx.Emit(unencodable.Message("k", func() {}))
			return nil
		}, "unsupported type"},
		"undeclared output": {func(ctx *goka.Context[int64], _ goka.Stream[string]) error {
			ctx.Forward(undeclared)
			return nil
		}, `"undeclared" is not an output`},
		"large output": {func(ctx *goka.Context[int64], out goka.Stream[string]) error {
			ctx.Emit(out.Message("k", strings.Repeat("x", 2<<20)))
			return nil
		}, "max.message.bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 1)
			out := a.stream("out", 1)
			a.send("k", "k", "k", "k")
			err := a.start(a.graph(func(ctx *goka.Context[int64], _ string) error {
				ctx.SetValue(ctx.Value() + 1)
				ctx.Emit(out.Message("k", fmt.Sprint(ctx.Offset())))
				if ctx.Offset() == 2 {
					ctx.Defer() // dropped with the rest, or the drain would wait for it
					return c.fail(ctx, out)
				}
				return nil
			}).Output(out)).result()
			failure := as[*goka.MessageError](t, err)
			equal(t, "the blame", []any{failure.Topic, failure.Partition, failure.Offset}, []any{a.in.Name(), int32(0), int64(2)})
			mentions(t, err, c.want)
			if name == "panic" {
				equal(t, "the panic", as[*goka.PanicError](t, err).Value, any("oh no"))
			}
			a.wantCommitted(2)
			a.wantTable(map[string]string{"k": "2"})
			equal(t, "the output", values(a.Read(out.Name())), []string{"0", "1"})
		})
	}
}

func TestWhatCannotBeDecodedStopsRun(t *testing.T) {
	a := newApp(t, 1)
	a.Create(a.counts.Name(), 1, "cleanup.policy=compact")
	a.Produce(kafkatest.Record(a.counts.Name(), 0, "k", "not a number"))
	a.send("k")
	mentions(t, as[*goka.MessageError](t, a.start(a.graph(count)).result()), `state of key "k"`, "not a number")

	numbers := goka.NewStream(a.in.Name(), codec.Int64())
	g := goka.Define(a.group, a.counts).Input(goka.On(numbers, func(*goka.Context[int64], int64) error { return nil }))
	mentions(t, as[*goka.MessageError](t, a.start(g).result()), "offset 0", "decode the value")
	a.wantCommitted(0)
}

func TestAContextThatOutlivesItsHandlerCanReadButNotWrite(t *testing.T) {
	a := newApp(t, 1)
	a.send("first", "second")
	var kept list[*goka.Context[int64]]
	p := a.start(a.graph(func(ctx *goka.Context[int64], _ string) error {
		kept.add(ctx)
		return nil
	}))
	p.caughtUp()
	first := kept.all()[0]
	equal(t, "the key", first.Key(), "first")
	first.SetValue(7)
	mentions(t, as[*goka.MessageError](t, p.result()), "offset 0", "SetValue was called after")
	a.wantTable(map[string]string{})
}

func TestAHandlerThatEndsItsGoroutineStopsRun(t *testing.T) {
	a := newApp(t, 1)
	a.send("k")
	mentions(t, a.start(a.graph(func(*goka.Context[int64], string) error {
		runtime.Goexit()
		return nil
	})).result(), "ended its goroutine")
	a.wantCommitted(0)
}

func TestAStatelessGraphEmitsAndForwardsWholeRecords(t *testing.T) {
	a := newApp(t, 2)
	other, copies, made := a.stream("other", 3), a.stream("copies", 1), a.stream("made", 1)
	then := time.Now().Add(-time.Minute).Truncate(time.Millisecond)
	headers := []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "h", Value: []byte{}}, {Key: "null"}}
	a.Produce(&kgo.Record{Topic: other.Name(), Partition: 2, Key: []byte("k"), Value: []byte("v"), Headers: headers, Timestamp: then})
	var seen list[[]any]
	handler := func(ctx *goka.Context[goka.None], v string) error {
		seen.add([]any{ctx.Topic(), ctx.Partition(), ctx.Offset(), ctx.Key(), v, ctx.Timestamp().Equal(then), ctx.Headers(), ctx.Exists()})
		ctx.Headers()[0].Value[0] = 'x' // a copy
		ctx.Forward(copies)
		ctx.Emit(made.Message("", "").WithHeader("a", []byte("b")).WithTimestamp(then))
		ctx.Emit(made.Tombstone("k").WithoutKey())
		return nil
	}
	g := goka.Stateless(a.group).Input(goka.On(a.in, handler), goka.On(other, handler)).Output(copies, made)
	start(a, g).caughtUp(other.Name())

	equal(t, "the context", seen.all(), [][]any{{other.Name(), int32(2), int64(0), "k", "v", true,
		[]goka.Header{{Key: "h", Value: []byte("1")}, {Key: "h", Value: []byte{}}, {Key: "null"}}, false}})
	parts := func(r *kgo.Record) []any { return []any{r.Key, r.Value, r.Headers, r.Timestamp.Equal(then)} }
	equal(t, "the copy", parts(a.Read(copies.Name())[0]), []any{[]byte("k"), []byte("v"), headers, true})
	emitted := a.Read(made.Name())
	equal(t, "the empty record", parts(emitted[0]), []any{[]byte{}, []byte{}, []kgo.RecordHeader{{Key: "a", Value: []byte("b")}}, true})
	equal(t, "the null record", parts(emitted[1])[:2], []any{[]byte(nil), []byte(nil)})
}

func TestAStatelessGraphRefusesState(t *testing.T) {
	a := newApp(t, 1)
	a.send("k")
	g := goka.Stateless(a.group).Input(goka.On(a.in, func(ctx *goka.Context[goka.None], _ string) error {
		ctx.Delete()
		return nil
	}))
	mentions(t, start(a, g).result(), "Delete", "stateless")
}

func TestAnotherGroupsTableIsAnInput(t *testing.T) {
	a := newApp(t, 1)
	a.Produce(kafkatest.Record(a.in.Name(), 0, "kept", "set"), kafkatest.Record(a.in.Name(), 0, "gone", "delete"))
	a.catchUp(a.graph(func(ctx *goka.Context[int64], v string) error {
		ctx.SetValue(1)
		if v == "delete" {
			ctx.Delete()
		}
		return nil
	}))

	var seen list[string]
	onValue := goka.On(a.counts, func(ctx *goka.Context[goka.None], n int64) error {
		seen.add(fmt.Sprint(ctx.Key(), "=", n))
		return nil
	})
	reader := a.Name("reader")
	mentions(t, start(a, goka.Stateless(reader).Input(onValue)).result(), "offset 2", "null", "OnNull")
	p := start(a, goka.Stateless(reader).Input(onValue.OnNull(func(ctx *goka.Context[goka.None]) error {
		seen.add(ctx.Key() + " deleted")
		return nil
	})))
	p.until("the table is read", func() bool { return a.Lag(reader, a.counts.Name()) == 0 })
	equal(t, "what it saw", seen.all(), []string{"kept=1", "gone deleted"})
}

func TestChangingAValueDoesNotChangeTheTable(t *testing.T) {
	a := newApp(t, 1)
	a.send("k", "k", "k")
	var seen list[string]
	table := goka.NewTable(a.counts.Name(), codec.Bytes())
	start(a, goka.Define(a.group, table).Input(goka.On(a.in, func(ctx *goka.Context[[]byte], _ string) error {
		value := ctx.Value()
		seen.add(string(value))
		if !ctx.Exists() {
			value = []byte("set")
			ctx.SetValue(value)
		}
		value[0] = 'X'
		return nil
	})), goka.WithStateDir(a.dir)).caughtUp()
	equal(t, "the values", seen.all(), []string{"", "set", "set"})
	a.wantTable(map[string]string{"k": "set"})
}

func TestInputsShareATableIfTheirKeysMeet(t *testing.T) {
	a := newApp(t, 3)
	other := a.stream("other", 3)
	for _, key := range keys(30, 30) {
		a.Produce(kafkatest.Keyed(other.Name(), 3, key, ""))
	}
	a.send(keys(30, 30)...)
	p := a.start(a.graph(count).Input(goka.On(other, count)))
	p.caughtUp(other.Name())
	a.wantTable(each(keys(30, 30), "2"))

	astray := kafkatest.Keyed(other.Name(), 3, "key-0", "")
	astray.Partition = (astray.Partition + 1) % 3
	a.Produce(astray)
	mentions(t, as[*goka.MessageError](t, p.result()), `"key-0" belongs in partition`, "PartitionedBy")
}

func TestAnotherGroupsTableCanBeOneOfSeveralInputs(t *testing.T) {
	a := newApp(t, 8)
	a.send(keys(40, 40)...)
	a.catchUp(a.graph(count))
	upstream := goka.NewTable(a.counts.Name(), codec.String())
	a.group, a.counts = a.Name("second"), goka.NewTable(a.Name("second"), codec.Int64())
	a.start(a.graph(count).Input(goka.On(upstream, count))).caughtUp(upstream.Name())
	a.wantTable(each(keys(40, 40), "2"))
}
