package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka/rdkafka"
)

// A client is what all of our clients share: a log, and a guard against use
// after Close, which in librdkafka is a use after free.
type client struct {
	log        *slog.Logger
	goroutines sync.WaitGroup
	requests   gate
	stopTokens context.CancelFunc // nil if it needs none

	closing atomic.Bool
	inUse   sync.RWMutex
}

// properties are librdkafka's, with values of any type.
type properties map[string]any

// open creates a librdkafka handle whose log goes to the configured logger.
func open[H tokenTaker](c *client, cfg config.Config, r role, own properties, create func(map[string]string, rdkafka.Logger) (H, error)) (H, error) {
	c.log = cfg.Logger.With("component", "librdkafka", "client", string(r))
	c.requests = newRequestGate()
	handle, err := create(settings(cfg, r, own), func(syslog int, tag, text string) {
		c.log.Log(context.Background(), level(syslog, text), text, "tag", tag)
	})
	if err != nil {
		return handle, fmt.Errorf("create the Kafka %s client: %w", r, err)
	}
	if cfg.Tokens != nil {
		var ctx context.Context
		ctx, c.stopTokens = context.WithCancel(context.Background())
		c.goroutines.Go(func() { c.keepToken(ctx, cfg, handle) })
	}
	return handle, nil
}

// level maps a syslog level. librdkafka calls every dropped connection an
// error; what it cannot mend reaches the application as a Go error.
func level(syslog int, text string) slog.Level {
	switch {
	case strings.Contains(text, "gapless.guarantee"), strings.Contains(text, "gap-less guarantee"):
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

// note is for an error that changes nothing, or that is reported elsewhere.
func (c *client) note(err error) {
	if err != nil {
		c.log.Debug(err.Error())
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
	if c.stopTokens != nil {
		c.stopTokens()
	}
	c.inUse.Lock()
	c.inUse.Unlock() //nolint:staticcheck // a barrier: later calls see closing
	destroy()
	c.goroutines.Wait()
}
