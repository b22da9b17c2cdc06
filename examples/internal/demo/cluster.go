// Package demo is the scaffolding that lets an example run on a file and exit:
// an embedded broker, scratch topics, and a wait for the end of the input. A
// real service needs none of it.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

const partitions = 4

// A Cluster is the brokers that an example runs on.
type Cluster struct {
	Brokers []string
	Options []goka.Option // those given to Connect, with a log that shows only trouble
	Dir     string        // a scratch directory

	cfg      config.Config
	admin    *kafka.Admin
	embedded *kfake.Cluster
	scratch  []string
}

// Connect uses the given brokers, or starts one if there are none.
func Connect(brokers []string, options []goka.Option) (_ *Cluster, err error) {
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	c := &Cluster{Brokers: brokers, Options: append([]goka.Option{goka.WithLogger(quiet)}, options...)}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	if len(brokers) == 0 {
		if c.embedded, err = kfake.NewCluster(kfake.NumBrokers(1)); err != nil {
			return nil, err
		}
		c.Brokers = c.embedded.ListenAddrs()
	}
	if c.cfg, err = config.New(config.Processor, c.Brokers, c.Options); err != nil {
		return nil, err
	}
	if c.Dir, err = os.MkdirTemp("", "goka-example-"); err != nil {
		return nil, err
	}
	c.admin, err = kafka.NewAdmin(c.cfg)
	return c, err
}

// Scratch returns a name that is new on the cluster. Close deletes the topic of that name.
func (c *Cluster) Scratch(prefix string) string {
	name := prefix + "-" + strings.ToLower(rand.Text()[:10])
	c.DeleteOnClose(name)
	return name
}

// DeleteOnClose has Close delete a topic.
func (c *Cluster) DeleteOnClose(topic string) { c.scratch = append(c.scratch, topic) }

// Close removes what the example has left behind.
func (c *Cluster) Close() (err error) {
	if c.admin != nil {
		if len(c.scratch) > 0 {
			if err := c.admin.Delete(context.Background(), c.scratch...); err != nil {
				c.cfg.Logger.Warn("scratch topics may be left behind", "error", err)
			}
		}
		c.admin.Close()
	}
	if c.embedded != nil {
		c.embedded.Close()
	}
	return os.RemoveAll(c.Dir)
}

// CreateTopics makes the topics that are missing. Empty names are passed over.
func (c *Cluster) CreateTopics(ctx context.Context, names ...string) error {
	for _, name := range names {
		if name == "" {
			continue
		}
		err := c.admin.Persist(ctx, func() error {
			err := c.admin.Create(ctx, kafka.Topic{Name: name, Partitions: partitions}, nil)
			if err == nil {
				_, err = c.admin.Await(ctx, name)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) logs(ctx context.Context, topic string) (logs []record.Log, err error) {
	err = c.admin.Persist(ctx, func() error {
		found, err := c.admin.Await(ctx, topic)
		if err == nil {
			logs, err = c.admin.Logs(ctx, found[topic], found[topic].Numbers()...)
		}
		return err
	})
	return logs, err
}

// RunUntilCaughtUp runs a service until its group has committed all that is in the topic now.
func (c *Cluster) RunUntilCaughtUp(ctx context.Context, service func(context.Context) error, group, topic string) error {
	logs, err := c.logs(ctx, topic)
	if err != nil {
		return err
	}
	reader, err := kafka.NewFetcher(c.cfg, group)
	if err != nil {
		return err
	}
	defer reader.Close()
	running, stop := context.WithCancel(ctx)
	result := make(chan error, 1)
	go func() {
		result <- service(running)
		stop()
	}()
	for p := 0; p < len(logs) && err == nil; {
		commits := []record.Commit{{Topic: topic, Partition: int32(p)}}
		err = c.admin.Persist(running, func() error { return reader.StableCommitted(commits) })
		if commits[0].Offset >= logs[p].End {
			p++
		} else {
			time.Sleep(20 * time.Millisecond)
			err = cmp.Or(err, running.Err())
		}
	}
	stop()
	if failure := <-result; failure != nil {
		return failure
	}
	return err
}

// ReadTable returns the latest value of each key in a group's table topic.
func ReadTable[T any](ctx context.Context, c *Cluster, group, topic string, values codec.Codec[T]) (map[string]T, error) {
	logs, err := c.logs(ctx, topic)
	if err != nil {
		return nil, err
	}
	fetcher, err := kafka.NewFetcher(c.cfg, group)
	if err != nil {
		return nil, err
	}
	defer fetcher.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(fetcher.Run(ctx)) }()

	table := map[string]T{}
	for p, log := range logs {
		err := fetcher.Read(ctx, kafka.Partition{Topic: topic, Number: int32(p)}, log.Start, log.End, func(batch record.Batch) (err error) {
			for _, r := range batch.Records {
				if r.Value == nil {
					delete(table, string(r.Key))
				} else if table[string(r.Key)], err = values.Decode(r.Value); err != nil {
					return fmt.Errorf("topic %s partition %d offset %d: %w", topic, p, r.Offset, err)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return table, nil
}
