// Package demo is the scaffolding that lets an example run on a file and exit:
// an embedded broker, scratch topics, and a wait for the end of the input. A
// real service needs none of it.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/standin"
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
		if c.embedded, err = standin.Start(kfake.NumBrokers(1)); err != nil {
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
	c.admin, err = kafka.NewAdmin(c.cfg, "goka-example")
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
