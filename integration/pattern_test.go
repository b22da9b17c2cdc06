package integration_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
)

// tenants reads all topics that tenant has named, and notes the messages of all but the busy one.
func (a *app) tenants(seen *list[string]) *goka.Graph[goka.None] {
	all := goka.NewStreamPattern(regexp.QuoteMeta(a.group)+`\.\w+`, codec.String())
	return goka.Stateless(a.group).Input(goka.On(all, func(ctx *goka.Context[goka.None], value string) error {
		if ctx.Topic() != a.group+".busy" {
			seen.add(fmt.Sprint(ctx.Topic()[len(a.group):], " ", ctx.Offset(), " ", value))
		}
		return nil
	}).StartAt(goka.Latest))
}

// tenant creates a topic with some messages, and returns its name.
func (a *app) tenant(name string, values ...string) string {
	topic := a.Create(a.Own(a.group+"."+name), 2)
	for _, value := range values {
		a.Produce(kafkatest.Record(topic, 1, "k", value))
	}
	return topic
}

func TestATopicThatAppearsLaterIsReadFromItsStart(t *testing.T) {
	a := newApp(t, 1)
	var seen list[string]
	p := start(a, a.tenants(&seen))
	p.logged("no topic matches")
	must(t, p.WaitReady(t.Context()))
	a.tenant("no-match", "x")
	a.tenant("ann", keys(10, 10)...)
	p.until("it has all", seen.has(10))
	p.stop()
	equal(t, "the first message", seen.all()[0], ".ann 0 key-0")

	a.tenant("bob", "while it was stopped")
	start(a, a.tenants(&seen)).until("it has the next tenant's", seen.has(11))
	equal(t, "the later messages", seen.all()[10:], []string{".bob 0 while it was stopped"})
}

func TestStartAtIsForTheTopicsThatMatchAtFirst(t *testing.T) {
	a := newApp(t, 1)
	var seen list[string]
	ann := a.tenant("ann", "old")
	p := start(a, a.tenants(&seen))
	p.runs(2)
	p.logged("StartAt(Latest) skips")
	a.Produce(kafkatest.Record(ann, 1, "k", "new"))
	p.until("it has a message", seen.has(1))
	equal(t, "messages", seen.all(), []string{".ann 1 new"})
}

func TestAMatchingTopicThatIsDeletedDoesNotStopTheOthers(t *testing.T) {
	t.Parallel()
	for name, option := range map[string]goka.Option{
		"classic": {}, "KIP-848": goka.WithProperty("group.protocol", "consumer"), "exactly-once": goka.WithExactlyOnce(),
	} {
		for _, waits := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", with a wait: ", waits), func(t *testing.T) {
				a := newApp(t, 1)
				if name == "KIP-848" && a.Fake != nil {
					t.Skip("kfake overlooks a member's new subscription under this protocol")
				}
				var seen list[string]
				busy := a.tenant("busy")
				p := start(a, a.tenants(&seen), option, goka.WithProperty("transaction.timeout.ms", "3000"))
				p.runs(2)
				stop := a.Load(busy, 2)
				defer stop()
				commitsMore := func() {
					end := a.Ends(busy)[0]
					p.until("the other topic is committed further", func() bool { return a.Committed(a.group, busy)[0] > end })
				}

				ann := a.tenant("ann", "a", "b", "c")
				p.until("it has read the topic", seen.has(3))
				a.Produce(kafkatest.Record(ann, 1, "k", "its commit may find no topic"))
				p.until("it has read more", seen.has(4))
				a.Delete(ann)
				if waits {
					p.until("it has given the topic up", func() bool { return len(stats.Of(p.Processor).Processor.Partitions) == 2 })
					commitsMore()
					p.ready()
				}
				a.tenant("ann", "v", "w", "x", "y", "z")
				p.until("the new topic is committed", func() bool { return a.Committed(a.group, ann)[1] == 5 })
				for offset, value := range []string{"v", "w", "x", "y", "z"} {
					equal(t, "it has read "+value, slices.Contains(seen.all(), fmt.Sprint(".ann ", offset, " ", value)), true)
				}
				commitsMore()
				stop()
				must(t, p.Commit(t.Context()))
				p.stop()
			})
		}
	}
}

func TestAPatternIsOnlyAnInputOfAStatelessGraph(t *testing.T) {
	brokers, pattern := []string{"unused"}, goka.NewStreamPattern("in-.*", codec.String())
	table := goka.NewTable("table", codec.Int64())
	reading := func(in goka.Stream[string]) *goka.Graph[goka.None] {
		return goka.Stateless("g").Input(goka.On(in, func(*goka.Context[goka.None], string) error { return nil }))
	}
	_, err := goka.NewProcessor(brokers, goka.Define("g", table).Input(goka.On(pattern, count)))
	mentions(t, err, "can only be an input of a stateless graph")
	for want, g := range map[string]*goka.Graph[goka.None]{
		"can only be an input": reading(pattern).Output(pattern),
		"in-dead is an output": reading(pattern).Output(goka.NewStream("in-dead", codec.Bytes())),
		"not go with a join":   reading(pattern).Join(table),
		"missing closing":      reading(goka.NewStreamPattern("in-(", codec.String())),
	} {
		_, err := goka.NewProcessor(brokers, g)
		mentions(t, err, want)
	}
}
