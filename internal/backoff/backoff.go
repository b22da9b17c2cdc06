// Package backoff decides how long to wait after a failure that may pass, and when to give up.
package backoff

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/wait"
)

// An Outage tracks how long something has been failing in ways that may pass.
type Outage struct {
	Deadline time.Duration
	Log      *slog.Logger    // may be nil
	Brokers  []string        // may be nil
	Errors   *stats.ErrorLog // may be nil

	since, logged time.Time
}

// New returns an outage with the configured deadline.
func New(cfg config.Config) Outage {
	return Outage{Deadline: cfg.OutageDeadline, Log: cfg.Logger, Brokers: cfg.Brokers, Errors: cfg.Errors}
}

// Ongoing reports whether there has been a failure since the last success.
func (o *Outage) Ongoing() bool { return !o.since.IsZero() }

// Over records a success.
func (o *Outage) Over() { o.since = time.Time{} }

// Excuse leaves time that was spent on useful work out of the outage.
func (o *Outage) Excuse(d time.Duration) {
	if o.Ongoing() {
		o.since = o.since.Add(d)
	}
}

// Failed records a failure, and returns how long to wait before the next attempt.
// It returns an error if the failures have lasted past the deadline.
func (o *Outage) Failed(now time.Time, cause error) (delay time.Duration, err error) {
	if !o.Ongoing() {
		o.since = now
	}
	lasted := now.Sub(o.since)
	if lasted >= o.Deadline {
		return 0, o.GiveUp(cause)
	}
	o.Errors.Add(cause)
	if o.Log != nil && now.Sub(o.logged) > 5*time.Second {
		o.logged = now
		o.Log.Warn("trying again", "error", cause)
	}
	return min(20*time.Millisecond+lasted/4, time.Second), nil
}

// GiveUp returns the error for failures that have lasted past the deadline.
func (o *Outage) GiveUp(cause error) error {
	where := ""
	if o.Brokers != nil {
		where = fmt.Sprintf(" on brokers %s", o.Brokers)
	}
	return fmt.Errorf("still failing after %s (WithOutageDeadline)%s: %w", o.Deadline, where, cause)
}

// Endure records a failure, and waits before the next attempt. It returns an
// error if ctx ends or the failures have lasted past the deadline.
func (o *Outage) Endure(ctx context.Context, cause error) error {
	if ctx.Err() != nil { // the failure is most likely the cancellation's doing, so nobody is told of it
		o = &Outage{Deadline: o.Deadline, Brokers: o.Brokers, since: o.since}
	}
	delay, err := o.Failed(time.Now(), cause)
	if err != nil {
		return err
	}
	if err := wait.Sleep(ctx, delay); err != nil {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return nil
}

// Tolerate takes the result of one of many attempts. It endures a transient
// failure, and returns an error if there should be no next attempt.
func (o *Outage) Tolerate(ctx context.Context, result error) error {
	if record.IsTransient(result) {
		return o.Endure(ctx, result)
	}
	o.Over()
	return result
}

// Retry repeats an attempt while it fails in ways that may pass.
func (o *Outage) Retry(ctx context.Context, mayPass func(error) bool, attempt func() error) error {
	for {
		err := attempt()
		if !mayPass(err) {
			return err
		}
		if err := o.Endure(ctx, err); err != nil {
			return err
		}
	}
}
