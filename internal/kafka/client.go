package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/config"
)

// A client is what all of our clients share: a log, and a guard against use
// after Close, which in librdkafka is a use after free.
type client struct {
	log        *slog.Logger
	logs       chan ck.LogEvent
	goroutines sync.WaitGroup

	closing atomic.Bool
	inUse   sync.RWMutex
}

// open creates a librdkafka handle whose log goes to the configured logger.
func open[H any](c *client, cfg config.Config, r role, own ck.ConfigMap, create func(*ck.ConfigMap) (H, error)) (H, error) {
	c.log = cfg.Logger.With("component", "librdkafka", "client", string(r))
	c.logs = make(chan ck.LogEvent, 64)
	own["go.logs.channel.enable"], own["go.logs.channel"] = true, c.logs
	handle, err := create(settings(cfg, r, own))
	if err != nil {
		return handle, fmt.Errorf("create the Kafka %s client: %w", r, err)
	}
	c.goroutines.Go(func() {
		for e := range c.logs {
			c.log.Log(context.Background(), level(e), e.Message, "tag", e.Tag)
		}
	})
	return handle, nil
}

// level maps a syslog level. librdkafka calls every dropped connection an
// error; what it cannot mend reaches the application as a Go error.
func level(e ck.LogEvent) slog.Level {
	switch syslog := e.Level; {
	case strings.Contains(e.Message, "gapless.guarantee"), strings.Contains(e.Message, "gap-less guarantee"):
		return slog.LevelDebug // a Resender asks for that, and recovers from it
	case syslog <= 2:
		return slog.LevelError
	case syslog <= 4:
		return slog.LevelWarn
	case syslog <= 6:
		return slog.LevelInfo
	default:
		return slog.LevelDebug
	}
}

// use runs call unless the client is closing. Close waits for it.
func (c *client) use(call func() error) error {
	if c.closing.Load() {
		return ErrClosed // without queueing behind a Close that waits for someone else
	}
	c.inUse.RLock()
	defer c.inUse.RUnlock()
	if c.closing.Load() {
		return ErrClosed
	}
	return call()
}

// close calls destroy once no call is under way.
func (c *client) close(destroy func()) {
	if c.closing.Swap(true) {
		return
	}
	c.inUse.Lock()
	c.inUse.Unlock() //nolint:staticcheck // a barrier: later calls see closing
	destroy()
	close(c.logs)
	c.goroutines.Wait()
}
