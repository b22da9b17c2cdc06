package integration_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/codec/java"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

func TestAGroupFromLovooGokaCarriesOn(t *testing.T) {
	a := newApp(t, 10)
	sarama := goka.PartitionedBy(goka.SaramaPartitioner)
	a.in, a.counts = goka.NewStream(a.in.Name(), codec.String(), sarama), goka.NewTable(a.Own(a.group+"-table"), codec.Int64(), sarama)
	loop := goka.NewLoop(a.group, codec.String())
	a.Create(a.counts.Name(), 10, "cleanup.policy=compact")
	a.Create(a.Own(loop.Name()), 10, "retention.ms=3600000")

	// What that library leaves: plain records at the key's FNV-1a partition, and commits without metadata.
	for key, partition := range map[string]int32{"a": 6, "b": 9, "key": 8, "order-42": 2} {
		a.Produce(kafkatest.Record(a.in.Name(), partition, key, "handled"), kafkatest.Record(a.counts.Name(), partition, key, "1"),
			kafkatest.Record(a.counts.Name(), partition, key, "41"))
	}
	a.ResetTo(a.group, a.in.Name(), a.Ends(a.in.Name()))
	a.Produce(kafkatest.Record(a.in.Name(), 6, "a", "waiting"), kafkatest.Record(loop.Name(), 8, "key", "waiting"))

	g := a.graph(func(ctx *goka.Context[int64], v string) error {
		ctx.Emit(loop.Message("b", v))
		return count(ctx, v)
	}).Loop(goka.On(loop, count))
	ends := a.Ends(a.counts.Name())
	mentions(t, as[*goka.TopicError](t, a.start(g, goka.WithStandby(0)).result()), "lovoo/goka", "WithExactlyOnce", "WithAtLeastOnce")
	equal(t, "the table's ends", a.Ends(a.counts.Name()), ends)

	p := a.start(g, goka.WithAtLeastOnce())
	p.until("it has caught up", func() bool { return a.Lag(a.group, a.in.Name(), loop.Name()) == 0 })
	a.wantTable(map[string]string{"a": "42", "b": "42", "key": "42", "order-42": "41"})
}

func TestAGraphWithALoopKeepsItsTransactionsThroughAReset(t *testing.T) {
	a := newApp(t, 2)
	for run := range int64(2) {
		a.send("payer")
		p := a.start(a.bank())
		p.caughtUp(a.loop())
		p.stop()
		a.wantTable(map[string]string{"payer": fmt.Sprint(-1 - run), "payee": fmt.Sprint(1 + run)})
		for _, topic := range []string{a.in.Name(), a.loop()} {
			a.ResetTo(a.group, topic, a.Ends(topic))
		}
	}
}

func TestAGroupThatAnotherProgramHasCommittedInPartIsAskedWhereToStart(t *testing.T) {
	a := newApp(t, 4)
	a.send(keys(40, 40)...) // which that program has passed over
	a.ResetTo(a.group, a.in.Name(), map[int32]int64{0: a.Ends(a.in.Name())[0]})
	mentions(t, as[*goka.LostOffsetsError](t, a.start(a.graph(count)).result()), "partition 1", "WithLostOffsets")

	p := a.start(a.graph(count), goka.WithLostOffsets(goka.Latest))
	p.runs(4)
	a.send("new")
	p.caughtUp()
	a.wantTable(map[string]string{"new": "1"})
}

func TestAResetOfOneInputDoesNotAnswerForTheOthersOfAnotherProgram(t *testing.T) {
	a := newApp(t, 2)
	other := a.stream("other", 2)
	a.send(keys(40, 40)...)
	a.ResetTo(a.group, a.in.Name(), map[int32]int64{0: a.Ends(a.in.Name())[0]})
	var reset kadm.Offsets // as the tool leaves it
	for p := range int32(2) {
		reset.Add(kadm.Offset{Topic: other.Name(), Partition: p, LeaderEpoch: -1, Metadata: record.Metadata{Lineage: 1}.Encode()})
	}
	must(t, a.Admin.CommitAllOffsets(t.Context(), a.group, reset))
	p := a.start(a.graph(count).Input(goka.On(other, count)))
	mentions(t, as[*goka.LostOffsetsError](t, p.result()), a.in.Name(), "partition 1")
}

func TestPartitionsAndLongsAgreeWithKafkasJavaClient(t *testing.T) {
	if _, err := exec.LookPath("java"); err != nil || os.Getenv("GOKA_BROKERS") == "" {
		t.Skip("needs Java and GOKA_BROKERS")
	}
	a := newApp(t, 11)
	jars, err := exec.CommandContext(t.Context(), "../scripts/kafka.sh", "classpath").Output()
	must(t, err)
	if output, err := exec.CommandContext(t.Context(), "java", "-cp", strings.TrimSpace(string(jars)),
		"testdata/Produce.java", a.Brokers[0], a.in.Name()).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	ours, e := goka.NewStream(a.Create(a.Name("ours"), 11), java.Long()), a.emitter()
	want := map[string]string{}
	for _, r := range a.Read(a.in.Name()) {
		n, err := java.Long().Decode(r.Value)
		equal(t, "the long", fmt.Sprint(n), string(r.Headers[0].Value))
		must(t, err, e.Emit(t.Context(), ours.Message(string(r.Key), n), nil))
		want[string(r.Key)] = fmt.Sprintf("%d %x", r.Partition, r.Value)
	}
	must(t, e.Close(t.Context()))
	got := map[string]string{}
	for _, r := range a.Read(ours.Name()) {
		got[string(r.Key)] = fmt.Sprintf("%d %x", r.Partition, r.Value)
	}
	equal(t, "keys", len(want) > 900, true)
	equal(t, "partitions and bytes", got, want)
}
