// Package demo lets a program try goka without Kafka, as the examples do. [Run] starts a broker
// inside the process, and a [Cluster] sends it a sample and runs a graph or an app until that is handled.
//
// That broker keeps its records in memory, and is for development only. A real service needs nothing from here.
package demo

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/standin"
)

const partitions = 4

// A Cluster is the brokers that [Run] has started or was given.
type Cluster struct {
	Brokers []string
	Options []goka.Option // those given to Run, with a log that shows only trouble
	Dir     string        // a directory that Run removes when it returns

	cfg      config.Config
	admin    *kafka.Admin
	embedded *kfake.Cluster
	scratch  []string
}

// Run calls a program with some brokers, and then cleans up. If there are none, it starts one
// on loopback. The program's context ends at SIGINT or SIGTERM, and a second signal is not caught.
func Run(brokers []string, program func(context.Context, *Cluster) error, options ...goka.Option) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	c := &Cluster{Brokers: brokers, Options: append([]goka.Option{goka.WithLogger(quiet)}, options...)}
	err := c.connect()
	if err == nil {
		err = program(ctx, c)
	}
	return errors.Join(err, c.close())
}

func (c *Cluster) connect() (err error) {
	if len(c.Brokers) == 0 {
		if c.embedded, err = standin.Start(kfake.NumBrokers(1)); err != nil {
			return err
		}
		c.Brokers = c.embedded.ListenAddrs()
	}
	if c.cfg, err = config.New(config.Processor, c.Brokers, c.Options); err != nil {
		return err
	}
	if c.Dir, err = os.MkdirTemp("", "goka-example-"); err != nil {
		return err
	}
	c.admin, err = kafka.NewAdmin(c.cfg, "goka-example")
	return err
}

func (c *Cluster) close() error {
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

// With returns the options for something that has a store: Options, Dir as its state directory, and some more.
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

// DeleteAtEnd has [Run] delete a topic before it returns.
func (c *Cluster) DeleteAtEnd(topic string) { c.scratch = append(c.scratch, topic) }

// CreateTopics makes the topics that are missing, with four partitions. Empty names are passed over.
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
