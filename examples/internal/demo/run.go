package demo

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// ParseFlags is for an example that takes flags and no arguments.
func ParseFlags(name, does string) {
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: %s [flags]\nIt %s\n", name, does)
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
}

// Main runs an example on an embedded broker, until it ends or is interrupted.
func Main(run func(context.Context, *Cluster) error) { MainOn("", run) }

// MainOn is Main on some brokers, given with commas between, unless that list is empty.
func MainOn(brokers string, run func(context.Context, *Cluster) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	c, err := Connect(strings.FieldsFunc(brokers, func(r rune) bool { return r == ',' }), nil)
	if err == nil {
		err = errors.Join(run(ctx, c), c.Close())
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// With returns the options for something that has a store, and some more.
func (c *Cluster) With(more ...goka.Option) []goka.Option {
	return slices.Concat(c.Options, []goka.Option{goka.WithStateDir(c.Dir)}, more)
}

// Send creates topics, and writes messages.
func (c *Cluster) Send(ctx context.Context, topics []string, messages []goka.Message) error {
	emitter, err := goka.NewEmitter(c.Brokers, c.Options...)
	if err != nil {
		return err
	}
	err = c.CreateTopics(ctx, topics...)
	for i := 0; i < len(messages) && err == nil; i++ {
		err = emitter.Emit(ctx, messages[i], nil)
	}
	return errors.Join(err, emitter.Close(ctx))
}

// during calls use while a service runs, and then stops it.
func during(ctx context.Context, service, use func(context.Context) error) error {
	running, stop := context.WithCancel(ctx)
	result := make(chan error, 1)
	go func() {
		result <- service(running)
		stop()
	}()
	err := use(running)
	stop()
	return cmp.Or(<-result, err)
}

// RunUntilCaughtUp runs a service until its group has committed all of each topic in turn.
func (c *Cluster) RunUntilCaughtUp(ctx context.Context, service func(context.Context) error, group string, topics ...string) error {
	reader, err := kafka.NewFetcher(c.cfg, group, 0)
	if err != nil {
		return err
	}
	defer reader.Close()
	return during(ctx, service, func(ctx context.Context) error {
		for _, topic := range topics {
			ends, err := c.ends(ctx, topic)
			for p := 0; p < len(ends) && err == nil; {
				commits := []record.Commit{{Topic: topic, Partition: int32(p)}}
				err = c.admin.Persist(ctx, func() error { return reader.StableCommitted(ctx, commits) })
				if commits[0].Offset >= ends[p] {
					p++
				} else {
					time.Sleep(20 * time.Millisecond)
					err = cmp.Or(err, ctx.Err())
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) ends(ctx context.Context, topic string) (ends []int64, err error) {
	err = c.admin.Persist(ctx, func() error {
		found, err := c.admin.Await(ctx, topic)
		if err == nil {
			ends, err = c.admin.Ends(ctx, topic, found[topic].Numbers())
		}
		return err
	})
	return ends, err
}

// Each reads a table through a view, in the order of its keys.
func Each[T any](ctx context.Context, c *Cluster, table goka.Table[T], visit func(key string, value T)) error {
	view, err := goka.NewView(c.Brokers, table, c.With()...)
	if err != nil {
		return err
	}
	return during(ctx, view.Run, func(ctx context.Context) error {
		if err := view.CatchUp(ctx); err != nil {
			return err
		}
		for entry, err := range view.All() {
			if err != nil {
				return err
			}
			visit(entry.Key, entry.Value)
		}
		return nil
	})
}
