package emitter

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/wait"
)

// refreshInterval is how soon an emitter notices that a topic has grown.
const refreshInterval = 10 * time.Second

// clients are opened, and their topics looked up, when they are first needed.
type clients struct {
	cfg    config.Config
	ctx    context.Context // ends at close
	cancel context.CancelFunc
	work   sync.WaitGroup
	closed sync.Once

	routes kafka.Routes

	mu    sync.Mutex
	admin *kafka.Admin

	// A topic that takes only small batches needs a producer that makes them.
	// Sizes are rounded down to a power of two, so there are few.
	byBatchBytes map[int]*kafka.Resender
}

func newClients(cfg config.Config) *clients {
	c := &clients{cfg: cfg, byBatchBytes: map[int]*kafka.Resender{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *clients) route(ctx context.Context, topic string) (*kafka.Route, error) {
	if found, _ := c.routes.Find(topic); found != nil {
		return found, nil
	}
	admin, err := c.connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	var described kafka.Topic
	var settings kafka.Settings
	err = admin.Persist(ctx, func() (err error) {
		described, settings, err = admin.Output(ctx, topic)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.add(described, settings)
}

func (c *clients) connect() (*kafka.Admin, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if c.admin == nil {
		admin, err := kafka.NewAdmin(c.cfg, "")
		if err != nil {
			return nil, err
		}
		c.admin = admin
		c.work.Go(c.refresh)
	}
	return c.admin, nil
}

func (c *clients) add(topic kafka.Topic, settings kafka.Settings) (*kafka.Route, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, ErrClosed
	}
	batchBytes := kafka.DefaultBatchBytes
	if allowed := kafka.BatchBytes(settings.Limit()); allowed < batchBytes {
		batchBytes = 1 << (bits.Len(uint(allowed)) - 1)
	}
	producer := c.byBatchBytes[batchBytes]
	if producer == nil {
		var err error
		if producer, err = kafka.NewResender(c.cfg, batchBytes); err != nil {
			return nil, fmt.Errorf("topic %s: %w", topic.Name, err)
		}
		c.byBatchBytes[batchBytes] = producer
	}
	return c.routes.Add(topic, min(producer.MaxRecordBytes(), settings.MaxBatchBytes()), settings.TimeLimits(), producer), nil
}

// check retires a route's producer if err says that it is broken. Later
// messages get a new one.
func (c *clients) check(used *kafka.Route, err error) {
	if !errors.Is(err, kafka.ErrBroken) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.routes.Drop(used.Resender)
	for batchBytes, producer := range c.byBatchBytes {
		if producer == used.Resender {
			delete(c.byBatchBytes, batchBytes)
			c.work.Go(producer.Close)
		}
	}
}

func (c *clients) refresh() {
	for wait.Sleep(c.ctx, refreshInterval) == nil {
		if _, err := c.routes.Refresh(c.ctx, c.admin); err != nil {
			c.cfg.Logger.Debug("keeping the partition counts that we have", "error", err)
		}
	}
}

func (c *clients) close() { c.closed.Do(c.closeClients) }

func (c *clients) closeClients() {
	c.mu.Lock()
	c.cancel()
	if c.admin != nil {
		c.work.Go(c.admin.Close)
	}
	for _, producer := range c.byBatchBytes {
		c.work.Go(producer.Close)
	}
	clear(c.byBatchBytes)
	c.mu.Unlock()
	c.work.Wait()
}
