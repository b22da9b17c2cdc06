//go:build unix

package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// These contenders have several stages. They are timed until none of those has any lag.

const (
	// A left row's foreign key is the start of its value, which is in base 32.
	foreignKeyBytes = 3
	base32Letters   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	joinedBytes     = 50 // of each side

	lagPoll = 50 * time.Millisecond
)

func (c contender) asApp() contender {
	c.exactlyOnce = true
	if c.peerTask == "" {
		c.adjust = func(j *job) { j.Table = j.Group + ".store.table" }
	}
	return c
}

// withBudget also gives the peer's record cache the size that ours has then.
func (c contender) withBudget(mebibytes int64) contender {
	adjust := c.adjust
	c.name = fmt.Sprintf("%s, budget %d MiB", c.name, mebibytes)
	c.adjust = func(j *job) {
		j.BudgetBytes, j.CacheBytes = mebibytes<<20, config.Budget(mebibytes<<20).Cache()
		if adjust != nil {
			adjust(j)
		}
	}
	return c
}

func countWords(ctx context.Context, j job) (result, error) {
	return runApp(ctx, j, func(app *flow.App, begin func()) {
		words := flow.FlatMap(flow.From(app, goka.NewStream(j.Topic, codec.String())), func(_, line string) []string {
			begin()
			return strings.Fields(strings.ToLower(line))
		}, codec.String())
		flow.Count("store", words.KeyBy(func(_, word string) string { return word }))
	}, nil)
}

func joinForeign(ctx context.Context, j job) (result, error) {
	return runApp(ctx, j, func(app *flow.App, begin func()) {
		beginWithAnyMessage(app, begin)
		flow.JoinForeign("store", flow.FromTable(app, goka.NewTable(j.Topic, codec.String())), flow.FromTable(app, goka.NewTable(j.RightTopic, codec.String())),
			func(_, left string) string { return left[:foreignKeyBytes] },
			func(left, right string) string { return left[:joinedBytes] + right[:joinedBytes] }, codec.String())
	}, nil)
}

// beginWithAnyMessage is for an app in which no function of ours sees the first message.
func beginWithAnyMessage(app *flow.App, begin func()) {
	app.Use(func(_ goka.Event, next func() error) error {
		begin()
		return next()
	})
}

func idleApp(ctx context.Context, j job) (result, error) {
	return runApp(ctx, j, func(app *flow.App, begin func()) {
		beginWithAnyMessage(app, begin)
		counts := flow.Count("0", flow.From(app, goka.NewStream(j.Topic, codec.Bytes())))
		for i := 1; i < 5; i++ {
			counts = flow.Count(strconv.Itoa(i), counts.Updates())
		}
	}, noteRest)
}

// runApp is like process. The app that is declared must call begin at its first message.
func runApp(ctx context.Context, j job, declare func(app *flow.App, begin func()), after func(*goka.Processor) (string, error)) (r result, err error) {
	app, begin := flow.NewApp(j.Group), sync.OnceFunc(r.begin)
	declare(app, begin)
	p, err := flow.NewProcessor(j.Brokers, app, goka.WithStateDir(j.Dir), goka.WithMemoryBudget(cmp.Or(j.BudgetBytes, int64(config.DefaultBudget))), quiet)
	if err != nil {
		return r, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- p.Run(ctx)
		stop()
	}()
	if err = p.WaitReady(ctx); err == nil {
		err = awaitNoLag(ctx, j, lagPoll)
	}
	begin()
	r.end()
	if err == nil && after != nil {
		r.Note, err = after(p)
	}
	stop()
	return r, errors.Join(<-ended, err)
}

// awaitNoLag reads the commits first, so all that their transactions have sent on lies below the ends.
func awaitNoLag(ctx context.Context, j job, period time.Duration) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(j.Brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	for admin := kadm.NewClient(client); wait.Sleep(ctx, period) == nil; {
		commits, err := admin.FetchOffsets(ctx, j.Group)
		if kerr.IsRetriable(err) || errors.Is(err, kerr.GroupIDNotFound) { // a new broker has no coordinator yet
			continue
		}
		if err != nil {
			return err
		}
		// An app also commits in its tables and in the topic of its tasks, which it reads no messages from.
		read := slices.DeleteFunc(slices.Collect(maps.Keys(commits)), func(topic string) bool {
			return strings.HasSuffix(topic, ".table") || topic == topology.TasksTopic(j.Group)
		})
		if _, begun := commits[j.Topic]; !begun {
			continue
		}
		ends, err := admin.ListEndOffsets(ctx, read...)
		lags := false
		ends.Each(func(end kadm.ListedOffset) {
			markers := int64(0)
			if strings.HasPrefix(end.Topic, j.Group) {
				markers = 1
			}
			lags = lags || commits[end.Topic][end.Partition].At+markers < end.Offset
		})
		if err != nil || !lags {
			return err
		}
	}
	return ctx.Err()
}

// playForeign adds a right table, with a row for each foreign key that begins with that key.
func (c *cluster) playForeign(ctx context.Context, s scenario, runs int) ([][]result, error) {
	s.RightTopic = c.name()
	if _, err := c.admin.CreateTopic(ctx, int32(s.Partitions), -1, nil, s.RightTopic); err != nil {
		return nil, err
	}
	var rows []*kgo.Record
	for i := range 1 << (5 * foreignKeyBytes) {
		key := []byte{base32Letters[i>>10], base32Letters[i>>5%32], base32Letters[i%32]}
		rows = append(rows, &kgo.Record{Topic: s.RightTopic, Key: key, Value: fmt.Appendf(nil, "%-*s", s.ValueBytes, key)})
	}
	if err := c.client.ProduceSync(ctx, rows...).FirstErr(); err != nil {
		return nil, err
	}
	return c.playBacklog(ctx, s, runs)
}

func (c *cluster) checkWords(ctx context.Context, j job) error {
	counts, want := map[string]int{}, map[string]string{}
	err := c.consume(ctx, j.Topic, func(r *kgo.Record) {
		for word := range strings.FieldsSeq(strings.ToLower(string(r.Value))) {
			counts[word]++
		}
	})
	for word, count := range counts {
		want[word] = strconv.Itoa(count)
		if j.Contender == peer {
			want[word] = string(binary.BigEndian.AppendUint64(nil, uint64(count)))
		}
	}
	return errors.Join(err, c.checkRows(ctx, j, want))
}

func (c *cluster) checkJoined(ctx context.Context, j job) error {
	want := map[string]string{}
	err := c.consume(ctx, j.Topic, func(r *kgo.Record) {
		want[string(r.Key)] = fmt.Sprintf("%s%-*s", r.Value[:joinedBytes], joinedBytes, r.Value[:foreignKeyBytes])
	})
	return errors.Join(err, c.checkRows(ctx, j, want))
}

func (c *cluster) checkRows(ctx context.Context, j job, want map[string]string) error {
	got := map[string]string{}
	err := c.consume(ctx, j.Table, func(r *kgo.Record) { got[string(r.Key)] = string(r.Value) })
	for key, value := range want {
		if err == nil && got[key] != value {
			err = fmt.Errorf("key %s has %q, and should have %q", key, got[key], value)
		}
	}
	return err
}
