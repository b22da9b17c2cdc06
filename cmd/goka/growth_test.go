package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

const numberedKeys = 300

// A numbering counts each key's messages. They are numbered, so it notices one that is missing, repeated or out of order.
type numbering struct {
	*kafkatest.Cluster
	t                        *testing.T
	group, input, table, dir string
	declared, producers      record.Partitioner
	options                  []goka.Option
	change                   func(*goka.Graph[int64]) *goka.Graph[int64]
	declare                  func(goka.Stream[int64]) goka.Input[int64, int64]
	hasLoop                  bool
	observe                  func(*goka.Context[int64])

	sent  [numberedKeys]int
	mu    sync.Mutex
	wrong []string
}

func newNumbering(t *testing.T, partitions int32) *numbering {
	t.Parallel()
	c := kafkatest.New(t)
	nb := &numbering{Cluster: c, t: t, group: c.Name("numbering"), input: c.Create(c.Name("in"), partitions), dir: t.TempDir()}
	nb.table = c.Own(nb.group + "-table")
	nb.declare = func(in goka.Stream[int64]) goka.Input[int64, int64] { return goka.On(in, nb.count) }
	return nb
}

// backlogsOf also has them deleted when the test ends.
func backlogsOf(t *testing.T, c *kafkatest.Cluster, table string) (names []string) {
	topics, err := c.Admin.ListTopics(t.Context())
	kafkatest.Must(t, err)
	for _, name := range topics.Names() {
		if strings.HasPrefix(name, table+"-goka-backlog") {
			names = append(names, c.Own(name))
		}
	}
	return names
}

func (nb *numbering) backlogs() []string { return backlogsOf(nb.t, nb.Cluster, nb.table) }

func (nb *numbering) note(format string, args ...any) {
	nb.mu.Lock()
	defer nb.mu.Unlock()
	nb.wrong = append(nb.wrong, fmt.Sprintf(format, args...))
}

func (nb *numbering) count(ctx *goka.Context[int64], number int64) error {
	if number != ctx.Value()+1 || ctx.Topic() != nb.input {
		nb.note("%s has %d at message %d of %s", ctx.Key(), ctx.Value(), number, ctx.Topic())
	}
	if nb.observe != nil {
		nb.observe(ctx)
	}
	ctx.SetValue(ctx.Value() + 1)
	return nil
}

// start returns once the processor runs or has ended.
func (nb *numbering) start() (result func() error, stop func()) {
	declared := goka.PartitionedBy(goka.Partitioner(nb.declared))
	g := goka.Define(nb.group, goka.NewTable(nb.table, codec.Int64(), declared)).Input(nb.declare(goka.NewStream(nb.input, codec.Int64(), declared)))
	if nb.change != nil {
		g = nb.change(g)
	}
	p, err := goka.NewProcessor(nb.Brokers, g, append([]goka.Option{goka.WithStateDir(nb.dir),
		goka.WithCommitInterval(50 * time.Millisecond), goka.WithLogger(slog.New(slog.DiscardHandler))}, nb.options...)...)
	kafkatest.Must(nb.t, err)
	ctx, cancel := context.WithTimeout(nb.t.Context(), kafkatest.Patience)
	result = sync.OnceValue(func() error { return p.Run(ctx) })
	go func() { _ = result() }()
	nb.t.Cleanup(func() { cancel(); _ = result() })
	_ = p.WaitReady(ctx) // the result tells
	return result, func() {
		nb.t.Helper()
		cancel()
		kafkatest.Must(nb.t, result())
	}
}

// next returns one more message for each key. The even keys have one producer and the odd ones another, each with the count that it knows.
func (nb *numbering) next(even, odd int32) (records []*kgo.Record) {
	for i := range nb.sent {
		nb.sent[i]++
		key := fmt.Sprint("key-", i)
		partition, _ := nb.producers.Partition([]byte(key), []int32{even, odd}[i%2])
		records = append(records, kafkatest.Record(nb.input, partition, key, strconv.Itoa(nb.sent[i])))
	}
	return records
}

func (nb *numbering) send(even, odd int32) { nb.Produce(nb.next(even, odd)...) }

func (nb *numbering) awaitNoLag() {
	nb.t.Helper()
	kafkatest.Eventually(nb.t, "the group has no lag", func() bool { return nb.Lag(nb.group, append(nb.backlogs(), nb.input)...) == 0 })
}

func (nb *numbering) catchUpExactly() {
	nb.t.Helper()
	_, stop := nb.start()
	nb.awaitNoLag()
	if loop := nb.group + "-loop"; nb.hasLoop {
		kafkatest.Eventually(nb.t, "the loop has no lag", func() bool { return nb.Lag(nb.group, loop) == 0 })
	}
	stop()
	want := map[string]string{}
	for i, n := range nb.sent {
		want[fmt.Sprint("key-", i)] = strconv.Itoa(n)
	}
	nb.wantNothingWrong()
	equal(nb.t, "the counts", nb.Table(nb.table), want)
}

func (nb *numbering) wantNothingWrong() {
	nb.t.Helper()
	if len(nb.wrong) > 0 {
		nb.t.Fatalf("%d messages went wrong; the first: %s", len(nb.wrong), nb.wrong[0])
	}
}

func (nb *numbering) tool(args ...string) {
	nb.t.Helper()
	_, err := try(nb.t, nb.Cluster, nil, args...)
	kafkatest.Must(nb.t, err)
}

// commandIn returns the arguments of the one command that an error names.
func commandIn(t *testing.T, err error) []string {
	t.Helper()
	commands := regexp.MustCompile(`"goka ([^"]+)"`).FindAllStringSubmatch(fmt.Sprint(err), -1)
	if len(commands) != 1 {
		t.Fatalf("the error should name one command: %v", err)
	}
	return strings.Fields(commands[0][1])
}

func TestNoKeyStartsFromEmptyWhenAnInputGrowsUnderLoad(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*numbering){
		"one input":                 func(*numbering) {},
		"an undeclared partitioner": func(nb *numbering) { nb.producers = record.CRC32 },
		"exactly once":              func(nb *numbering) { nb.options = []goka.Option{goka.WithExactlyOnce()} },
		"slow calls": func(nb *numbering) {
			nb.declare = func(in goka.Stream[int64]) goka.Input[int64, int64] {
				return goka.OnAsync(in, 8, func(_ context.Context, _ string, number int64) (int64, error) { return number, nil },
					func(ctx *goka.Context[int64], _, number int64) error { return nb.count(ctx, number) })
			}
		},
		"two inputs": func(nb *numbering) {
			other := goka.NewStream(nb.Create(nb.Name("other"), 4), codec.Int64())
			nb.change = func(g *goka.Graph[int64]) *goka.Graph[int64] { return g.Input(goka.On(other, nb.count)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			nb := newNumbering(t, 4)
			prepare(nb)
			nb.send(4, 4)
			result, _ := nb.start()
			nb.awaitNoLag()
			nb.send(4, 4)
			nb.Grow(nb.input, 6)
			for range 5 {
				nb.send(6, 4)
			}
			stopped := result()
			nb.wantNothingWrong()
			if _, misfit := errors.AsType[*goka.TopicError](stopped); !misfit {
				t.Fatalf("it stopped with %v", stopped)
			}
			nb.send(6, 4)
			nb.send(6, 6)
			result, _ = nb.start()
			equal(t, "the command at the next start", commandIn(t, result()), commandIn(t, stopped))

			before := nb.Ends(nb.input)
			nb.tool(commandIn(t, stopped)...)
			equal(t, "the input, which others read too", nb.Ends(nb.input), before)
			nb.send(6, 6)
			nb.catchUpExactly()
		})
	}
}

func TestNoKeyStartsFromEmptyUnderAPartitionerOfTheProducersOwn(t *testing.T) {
	nb := newNumbering(t, 4)
	send := func(partitions int32) {
		records := nb.next(1, 1)
		for i, r := range records {
			r.Partition = int32(i) % partitions
		}
		nb.Produce(records...)
	}
	send(4)
	result, _ := nb.start()
	nb.awaitNoLag()
	nb.Grow(nb.input, 6)
	send(6)
	wantError(t, result(), "has grown to 6")
	nb.wantNothingWrong()
}

func TestARekeyedInputThatGrowsNeedsNoBacklog(t *testing.T) {
	nb := newNumbering(t, 4)
	nb.hasLoop = true
	nb.Own(nb.group + "-loop")
	nb.producers = record.FNV1a
	nb.declare = func(in goka.Stream[int64]) goka.Input[int64, int64] {
		return goka.On(in, func(ctx *goka.Context[int64], _ int64) error {
			ctx.SetValue(ctx.Value() + 1)
			return nil
		}).Rekey(func(key string, _ int64) string { return key })
	}
	nb.send(4, 4)
	result, _ := nb.start()
	nb.Grow(nb.input, 6)
	nb.send(6, 4)
	stopped := result()
	nb.send(6, 4)
	nb.tool(commandIn(t, stopped)...)
	equal(t, "the number of backlogs", len(nb.backlogs()), 0)
	nb.catchUpExactly()
}

func TestAProducerThatKeepsTheOldCountAfterAMoveLosesNoState(t *testing.T) {
	nb := newNumbering(t, 4)
	nb.send(4, 4)
	nb.catchUpExactly()
	nb.Grow(nb.input, 6)
	for range 2 { // the second move takes the first one's backlog along
		nb.send(6, 4)
		nb.tool("repartition", "-partitions", "6", "-execute", nb.group)
	}
	nb.send(6, 4)
	result, _ := nb.start()
	stopped := result()
	nb.wantNothingWrong()
	nb.send(6, 6)
	nb.tool(commandIn(t, stopped)...)
	nb.catchUpExactly()
	equal(t, "the backlogs that remain", len(nb.backlogs()), 1)
}

func TestUnreadMessagesOfASlowPartitionAreNotLateAfterAMove(t *testing.T) {
	nb := newNumbering(t, 2)
	began := time.Now().Add(-time.Hour).Truncate(time.Second)
	timeOf := func(key string, number int) time.Time {
		home, _ := nb.producers.Partition([]byte(key), 2)
		return began.Add(time.Duration(home)*20*time.Minute + time.Duration(number)*time.Second)
	}
	send := func(partitions int32) {
		records := nb.next(partitions, partitions)
		for _, r := range records {
			r.Timestamp = timeOf(string(r.Key), nb.sent[0])
		}
		nb.Produce(records...)
	}
	var latest time.Time
	nb.observe = func(ctx *goka.Context[int64]) {
		number, watermark := int(ctx.Value())+1, ctx.Watermark()
		switch {
		case number == 4:
			latest = watermark
		case !ctx.EventTime().Equal(timeOf(ctx.Key(), number)) || watermark.After(ctx.EventTime()) || watermark.Before(timeOf(ctx.Key(), 1)):
			nb.note("%s has the watermark %s at %s", ctx.Key(), watermark, ctx.EventTime())
		}
	}
	send(2)
	nb.catchUpExactly()
	send(2)
	nb.Grow(nb.input, 3)
	send(3)
	nb.tool("repartition", "-partitions", "3", "-execute", nb.group)
	nb.sent[0]++
	straggler := kafkatest.Keyed(nb.input, 3, "key-0", "4")
	straggler.Timestamp = began
	nb.Produce(straggler)
	nb.catchUpExactly()
	equal(t, "the watermark after the backlog", latest.UnixMilli(), began.Add(20*time.Minute+3*time.Second).UnixMilli())
}

func TestAMoveWithABacklogIsRunAgainAfterACrash(t *testing.T) {
	t.Parallel()
	for _, milestone := range []string{"copied 48 messages", "locked", "noted that the table may", "deleted topic STAGE"} {
		t.Run(milestone, func(t *testing.T) {
			s := newService(t)
			s.send(2 * time.Minute)
			s.Grow(s.input, 6)
			s.partitions = 6
			s.send(3 * time.Minute)
			s.crash(milestone, s.toSix()...)
			s.tool(s.toSix()...)
			s.carryOn(4)
		})
	}
}

func TestRepartitionDoesNotGuessThePartitionerOfOnePartition(t *testing.T) {
	nb := newNumbering(t, 1)
	nb.declared, nb.producers = record.CRC32, record.CRC32
	nb.send(1, 1)
	nb.catchUpExactly()
	toFour := []string{"repartition", "-partitions", "4", "-execute", nb.group}
	_, err := try(t, nb.Cluster, nil, toFour...)
	wantError(t, err, "name the producers' with -partitioner")
	equal(t, "the input's partitions", len(nb.Ends(nb.input)), 1)

	nb.Grow(nb.input, 4)
	nb.send(4, 4)
	_, err = try(t, nb.Cluster, nil, append(toFour, "-partitioner", "java")...)
	wantError(t, err, "not where the Java (murmur2) partitioner puts it")
	nb.tool(toFour...) // the messages in the added partitions tell
	nb.send(4, 4)
	nb.catchUpExactly()
}
