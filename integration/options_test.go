package integration_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
)

var nowhere = []string{"127.0.0.1:1"}

func TestAWrongGraphIsNamed(t *testing.T) {
	in, table := goka.NewStream("in", codec.String()), goka.NewTable("table", codec.Int64())
	valid := func() *goka.Graph[int64] { return goka.Define("group", table).Input(goka.On(in, count)) }
	skip := func(goka.Failure) goka.Action { return goka.Skip() }
	crc := goka.NewStream("crc", codec.String(), goka.PartitionedBy(goka.LibrdkafkaPartitioner))
	for want, g := range map[string]*goka.Graph[int64]{
		"not made by Define or Stateless":    nil,
		"was not made by Define":             {},
		"OnTimer was given nil":              valid().OnTimer(nil),
		"OnError was called twice":           valid().OnError(skip).OnError(skip),
		"topic out is a stream":              valid().Output(goka.NewStream("out", codec.String(), goka.TimeToLive(time.Hour))),
		"the group has no name":              goka.Define("", table).Input(goka.On(in, count)),
		"there is no input":                  goka.Define("group", table),
		"not made by NewStream or NewTable":  goka.Define("group", goka.Table[int64]{}).Input(goka.On(in, count)),
		`"a b" is not a topic name`:          valid().Output(goka.NewStream("a b", codec.String())),
		"topic out has no codec":             valid().Output(goka.NewStream[string]("out", nil)),
		"topic out has unknown partitioner":  valid().Output(goka.NewStream("out", codec.String(), goka.PartitionedBy(9))),
		"input in has no handler":            goka.Define("group", table).Input(goka.On[int64](in, nil)),
		"must start at Earliest or Latest":   goka.Define("group", table).Input(goka.On(in, count).StartAt(0)),
		"topic in is an input twice":         valid().Input(goka.On(in, count)),
		"topic in is an output twice":        valid().Output(in, in),
		"an output is nil":                   valid().Output(nil),
		"the group's table and an output":    valid().Output(table),
		"the group's table and an input":     valid().Input(goka.On(goka.NewStream("table", codec.String()), count)),
		"crc has librdkafka (CRC32)":         valid().Input(goka.On(crc, count)),
		"cannot tell inputs plumless and bu": valid().Input(goka.On(goka.NewStream("plumless", codec.String()), count), goka.On(goka.NewStream("buckeroo", codec.String()), count)),
	} {
		_, err := goka.NewProcessor(nowhere, g)
		mentions(t, err, want)
	}
}

func TestAWrongOptionIsNamed(t *testing.T) {
	in := goka.NewStream("in", codec.String())
	g := goka.Define("group", goka.NewTable("table", codec.Int64())).Input(goka.On(in, count))
	for want, option := range map[string]goka.Option{
		"WithCommitInterval: 0s":               goka.WithCommitInterval(0),
		"WithShutdownTimeout: 20ns":            goka.WithShutdownTimeout(20),
		"WithCommitEvery: -1":                  goka.WithCommitEvery(-1),
		"WithMemoryBudget: 1000":               goka.WithMemoryBudget(1000),
		"WithLogger":                           goka.WithLogger(nil),
		"acks=1 is refused":                    goka.WithProperty("acks", "1"),
		"request.required.acks=0 is refused":   goka.WithProperty("request.required.acks", "0"),
		"topic.acks=0 is refused":              goka.WithProperty("topic.acks", "0"),
		"{topic}.acks=0 is refused":            goka.WithProperty("{topic}.acks", "0"),
		"enable.auto.commit=true is refused":   goka.WithProperty("enable.auto.commit", "true"),
		"enable.idempotence=false is refused":  goka.WithProperty("enable.idempotence", "false"),
		"auto.offset.reset=latest is refused":  goka.WithProperty("auto.offset.reset", "latest"),
		"isolation.level=read_uncommitted is":  goka.WithProperty("isolation.level", "read_uncommitted"),
		"go.delivery.reports=false is refused": goka.WithProperty("go.delivery.reports", "false"),
	} {
		_, err := goka.NewProcessor(nowhere, g, option)
		mentions(t, err, want)
	}
	_, err := goka.NewProcessor(nil, g)
	mentions(t, err, "brokers")
	_, err = goka.NewEmitter(nowhere, goka.WithCommitInterval(time.Second))
	mentions(t, err, "WithCommitInterval does not apply to an emitter")

	p, err := goka.NewProcessor(nowhere, g, goka.WithStateDir(t.TempDir()), goka.WithProperty("no.such.thing", "1"))
	must(t, err)
	mentions(t, p.Run(t.Context()), "no.such.thing")
}

func TestPropertiesReachOnlyTheirClientsAndTheirLogsReachSlog(t *testing.T) {
	a := newApp(t, 1)
	a.send("k")
	p := a.start(a.graph(count),
		goka.WithProperty("debug", "conf"), goka.WithProperty("client.id", "mine"), goka.WithProperty("acks", "all"),
		goka.WithProperty("session.timeout.ms", "7000"), goka.WithProperty("transaction.timeout.ms", "9000"),
		goka.WithProperty("queue.buffering.max.ms", "3"), goka.WithProperty("fetch.wait.max.ms", "77"))
	p.caughtUp()
	for client, setting := range map[string]string{
		"member": "session.timeout.ms = 7000", "producer": "transaction.timeout.ms = 9000",
		"fetcher": "fetch.wait.max.ms = 77", "admin": "client.id = mine",
	} {
		p.logged(setting + `" group=` + a.group + " component=librdkafka client=" + client)
	}
	equal(t, "librdkafka complains", p.log.Has("CONFWARN"), false)
}

func TestTwoInstancesCannotShareADirectory(t *testing.T) {
	a := newApp(t, 1)
	a.send("k")
	a.start(a.graph(count)).caughtUp()
	mentions(t, a.start(a.graph(count)).result(), a.dir, "of its own")
}

func TestAnyMemoryBudgetWorks(t *testing.T) {
	t.Parallel()
	for _, budget := range []int64{64 << 30, math.MaxInt64} {
		t.Run(fmt.Sprint(budget), func(t *testing.T) {
			a, limit := newApp(t, 1), goka.WithMemoryBudget(budget)
			must(t, a.emitter(limit).EmitSync(t.Context(), a.in.Message("k", "")))
			a.catchUp(a.graph(count), limit, goka.WithProperty("receive.message.max.bytes", "100000000"))
			view, _, _ := watch(a, a.counts, limit)
			must(t, view.CatchUp(t.Context()))
			equal(t, "the count", get(t, view, "k"), 1)
		})
	}
}

func TestAPropertyMayBeSpeltInAnyWayThatLibrdkafkaAccepts(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{
		"group.protocol=CONSUMER", "group.protocol= Consumer", "acks=ALL", "acks=-0x1", "enable.idempotence=T",
		"enable.auto.commit=0", "isolation.level=READ_COMMITTED",
		"transaction.timeout.ms= 9000", "message.max.bytes=2000000 ", "batch.size=0x100000",
	} {
		t.Run(setting, func(t *testing.T) {
			a := newApp(t, 1)
			out := a.stream("out", 1, "max.message.bytes=5000")
			a.send(keys(1000, 10)...)
			name, value, _ := strings.Cut(setting, "=")
			p := a.catchUp(a.forwarding(out), goka.WithExactlyOnce(), goka.WithProperty(name, value), goka.WithProperty("debug", "conf"))
			equal(t, "batches fit the output", p.log.Has("batch.size = 5000"), true)
			equal(t, "outputs", len(a.Read(out.Name())), 1000)
		})
	}
}
