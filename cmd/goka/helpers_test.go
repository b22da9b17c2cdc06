package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

func TestMain(m *testing.M) { kafkatest.Main(m, programUnderTest) }

const (
	keys = 24

	// perFiring is what a timer adds to its key's count.
	perFiring = 1000
)

var pages = goka.NewList("pages", codec.String())

// A service counts each key's messages, and again under another key by way of
// its loop. A key's first message sets an event timer for an hour later.
type service struct {
	*kafkatest.Cluster
	t                         *testing.T
	group, input, table, loop string
	dir                       string
	partitions                int32
	began                     time.Time
	options                   []goka.Option
	pages                     bool                  // each message adds a large entry to a list
	more                      []goka.Stream[string] // inputs whose messages it ignores
}

// newService returns one that has counted two messages for each key, and has stopped.
func newService(t *testing.T, options ...goka.Option) *service {
	t.Parallel()
	return newServiceOn(t, kafkatest.New(t), options...)
}

func newServiceOn(t *testing.T, c *kafkatest.Cluster, options ...goka.Option) *service {
	s := &service{Cluster: c, t: t, group: c.Name("counter"), dir: t.TempDir(), partitions: 4, options: options}
	s.began = time.Now().Add(-3 * time.Hour).Truncate(time.Second)
	s.input, s.loop = c.Create(c.Name("in"), 4), c.Own(s.group+"-loop")
	s.table = c.Create(c.Own(s.group+"-table"), 4, "cleanup.policy=compact", "delete.retention.ms=1234567890")
	c.Own(record.StageName(s.table))
	s.send(0)
	s.send(time.Minute)
	s.catchUp()
	return s
}

func (s *service) graph() *goka.Graph[int64] {
	loop := goka.NewLoop(s.group, codec.String())
	add := func(ctx *goka.Context[int64], n int64) error {
		ctx.SetValue(ctx.Value() + n)
		return nil
	}
	g := goka.Define(s.group, goka.NewTable(s.table, codec.Int64(), goka.TimeToLive(24*time.Hour))).Keep(pages).
		Input(goka.On(goka.NewStream(s.input, codec.String()), func(ctx *goka.Context[int64], _ string) error {
			if !ctx.Exists() {
				ctx.SetEventTimer("bonus", ctx.EventTime().Add(time.Hour))
				ctx.SetTimer("distant", time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))
			}
			if s.pages {
				pages.Of(ctx).Append(fmt.Sprintf("%-600d", len(maps.Collect(pages.Of(ctx).All()))))
			}
			ctx.Emit(loop.Message("echo-"+ctx.Key(), ""))
			return add(ctx, 1)
		})).
		Loop(goka.On(loop, func(ctx *goka.Context[int64], _ string) error { return add(ctx, 1) })).
		OnTimer(func(ctx *goka.Context[int64], _ goka.Timer) error { return add(ctx, perFiring) })
	for _, in := range s.more {
		g.Input(goka.On(in, func(*goka.Context[int64], string) error { return nil }))
	}
	return g
}

// send writes one message for each key, dated from the service's beginning.
func (s *service) send(after time.Duration) {
	var records []*kgo.Record
	for i := range keys {
		r := kafkatest.Keyed(s.input, s.partitions, fmt.Sprint("key-", i), "click")
		r.Timestamp = s.began.Add(after)
		records = append(records, r)
	}
	kafkatest.Must(s.t, s.Client().ProduceSync(s.t.Context(), records...).FirstErr())
}

func (s *service) processor() *goka.Processor {
	p, err := goka.NewProcessor(s.Brokers, s.graph(), append([]goka.Option{goka.WithStateDir(s.dir),
		goka.WithCommitInterval(50 * time.Millisecond), goka.WithLogger(slog.New(slog.DiscardHandler))}, s.options...)...)
	kafkatest.Must(s.t, err)
	return p
}

// start returns once the service has no lag, in offsets or in event time.
func (s *service) start() (stop func()) {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.t.Context())
	p, ended := s.processor(), make(chan error, 1)
	go func() { ended <- p.Run(ctx) }()
	if err := p.WaitReady(ctx); err != nil {
		cancel()
		s.t.Fatal(err, <-ended)
	}
	kafkatest.Eventually(s.t, "the service has no lag", func() bool {
		return len(ended) > 0 || s.Lag(s.group, append(backlogsOf(s.t, s.Cluster, s.table), s.input, s.loop)...) == 0
	})
	kafkatest.Eventually(s.t, "the watermarks have followed", func() bool { return len(ended) > 0 || s.isOnTime() })
	return func() {
		s.t.Helper()
		cancel()
		kafkatest.Must(s.t, <-ended)
	}
}

func (s *service) eachCommit(visit func(kadm.Offset, record.Metadata)) {
	commits, err := s.Admin.FetchOffsets(s.t.Context(), s.group)
	kafkatest.Must(s.t, err)
	for _, commit := range commits.Sorted() {
		meta, _, err := record.ParseMetadata(commit.Metadata)
		kafkatest.Must(s.t, err)
		visit(commit.Offset, meta)
	}
}

// isOnTime reports whether each watermark has reached its input's event time, and
// the timers before it have fired. The loop holds it back for a commit or two.
func (s *service) isOnTime() bool {
	onTime := true
	s.eachCommit(func(commit kadm.Offset, meta record.Metadata) {
		if commit.Topic == s.input && meta.Watermark-meta.TimerLag < meta.EventTime {
			onTime = false
		}
	})
	return onTime
}

func (s *service) catchUp() {
	s.t.Helper()
	s.start()()
}

func (s *service) wantNoStart(reason string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), kafkatest.Patience)
	defer cancel()
	wantError(s.t, s.processor().Run(ctx), reason)
}

func (s *service) wantCounts(messages, firings int) {
	s.t.Helper()
	want := map[string]string{}
	for i := range keys {
		want[fmt.Sprint("key-", i)], want[fmt.Sprint("echo-key-", i)] = strconv.Itoa(messages+firings*perFiring), strconv.Itoa(messages)
	}
	equal(s.t, "the table", s.Table(s.table), want)
}

// everything describes all that the tool could change.
func (s *service) everything() string {
	topics, err := s.Admin.ListTopics(s.t.Context(), s.input, s.loop, s.table, record.StageName(s.table))
	commits, commitsErr := s.Admin.FetchOffsets(s.t.Context(), s.group)
	kafkatest.Must(s.t, err, commitsErr)
	text := fmt.Sprint(commits, s.Ends(s.table))
	for _, t := range topics.Sorted() {
		text += fmt.Sprintln(t.Topic, t.ID, len(t.Partitions))
	}
	return text
}

func (s *service) wantTableAsConfigured() {
	s.t.Helper()
	equal(s.t, "the table's partitions", len(s.Ends(s.table)), int(s.partitions))
	configs, err := s.Admin.DescribeTopicConfigs(s.t.Context(), s.table)
	kafkatest.Must(s.t, err)
	settings := map[string]string{}
	for _, c := range configs[0].Configs {
		settings[c.Key] = c.MaybeValue()
	}
	equal(s.t, "the table's settings", settings["cleanup.policy"]+" "+settings["delete.retention.ms"], "compact 1234567890")
}

// refuses runs a command that must fail and change nothing.
func (s *service) refuses(reason string, args ...string) {
	s.t.Helper()
	before := s.everything()
	_, err := try(s.t, s.Cluster, nil, args...)
	wantError(s.t, err, reason)
	equal(s.t, "the cluster", s.everything(), before)
}

func (s *service) tool(args ...string) string {
	s.t.Helper()
	out, err := try(s.t, s.Cluster, nil, args...)
	kafkatest.Must(s.t, err)
	return out
}

// crash ends a command at the first milestone that starts with the given text.
func (s *service) crash(milestone string, args ...string) {
	s.t.Helper()
	crashed := errors.New("crashed")
	milestone = strings.NewReplacer("TABLE", s.table+"$", "STAGE", record.StageName(s.table), "INPUT", s.input, "LOOP", s.loop).Replace(milestone)
	_, err := try(s.t, s.Cluster, func(reached string) error {
		if strings.HasPrefix(reached+"$", milestone) {
			return crashed
		}
		return nil
	}, args...)
	if !errors.Is(err, crashed) {
		s.t.Fatalf("it never reached %q, and ended with %v", milestone, err)
	}
}

// state is the table's dump without partitions, in order.
func (s *service) state() (lines []string) {
	for l := range strings.Lines(s.tool("dump", s.table)) {
		_, rest, _ := strings.Cut(l, ",")
		lines = append(lines, rest)
	}
	slices.Sort(lines)
	return lines
}

func try(t *testing.T, c *kafkatest.Cluster, crash func(string) error, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	var out kafkatest.Log
	err := run(ctx, append(args, "-brokers", strings.Join(c.Brokers, ",")), console{&out, t.Output(), crash})
	return out.String(), err
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s is\n%v\nand should be\n%v", what, got, want)
	}
}

// wantText ignores how columns are padded.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantError(t *testing.T, err error, reason string) {
	t.Helper()
	wantText(t, fmt.Sprint(err), reason)
}
