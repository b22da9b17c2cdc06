package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/stats"
)

// An Outage tracks how long something has been failing in ways that may pass.
type Outage struct {
	Deadline time.Duration
	Log      *slog.Logger
	Brokers  []string
	Errors   *stats.ErrorLog // may be nil

	since, logged time.Time
}

// NewOutage returns one with the configured deadline.
func NewOutage(cfg config.Config) Outage {
	return Outage{Deadline: cfg.OutageDeadline, Log: cfg.Logger, Brokers: cfg.Brokers, Errors: cfg.Errors}
}

// Over records a success.
func (o *Outage) Over() { o.since = time.Time{} }

// Excuse leaves time that was spent on useful work out of the outage.
func (o *Outage) Excuse(d time.Duration) {
	if !o.since.IsZero() {
		o.since = o.since.Add(d)
	}
}

// Endure records a failure, and waits before the next attempt. It returns an
// error if ctx ends or the failures have lasted past the deadline.
func (o *Outage) Endure(ctx context.Context, cause error) error {
	now := time.Now()
	if o.since.IsZero() {
		o.since = now
	}
	lasted := now.Sub(o.since)
	if lasted >= o.Deadline {
		return fmt.Errorf("still failing after %s (WithOutageDeadline) on brokers %s: %w", o.Deadline, o.Brokers, cause)
	}
	if ctx.Err() == nil {
		o.Errors.Add(cause)
	}
	if ctx.Err() == nil && now.Sub(o.logged) > 5*time.Second {
		o.logged = now
		o.Log.Warn("trying again", "error", cause)
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	case <-time.After(min(20*time.Millisecond+lasted/4, time.Second)):
		return nil
	}
}
