package localstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/wait"
	"github.com/goka/goka/storage"
)

const (
	// stuckAfter is how long a call of a store may take, unless the outage deadline is shorter.
	stuckAfter = 30 * time.Second

	// leastCloseTime lets a store save its last writes, even if the time to stop is used up.
	leastCloseTime = 10 * time.Second
)

// A Monitor notices that a store is stuck or has failed, whoever has implemented it and whoever calls it.
type Monitor struct {
	table string
	store storage.Store

	// Calls are counted by the turn in which they began, so they read no clock.
	// The next turn begins once all calls of the previous one have returned.
	turn     atomic.Uint32
	calls    [2]atomic.Int64
	turning  sync.Mutex
	turnedAt time.Time

	damage     atomic.Pointer[error]
	readFailed wait.Signal
}

// NewMonitor takes over a table's store.
func NewMonitor(table string, store storage.Store) *Monitor {
	return &Monitor{table: table, store: store, readFailed: wait.NewSignal()}
}

// Store returns the store through which all calls must go.
func (m *Monitor) Store() storage.Store { return monitored{m} }

// Damaged reports whether a call has found the store corrupt.
func (m *Monitor) Damaged() bool { return m.damage.Load() != nil }

// Stuck returns an error if a call has been under way for longer than patience.
// It counts from the first time that it has seen the call, so it must be asked again and again.
func (m *Monitor) Stuck(patience time.Duration) error {
	m.turning.Lock()
	defer m.turning.Unlock()
	if m.calls[(m.turn.Load()+1)%2].Load() == 0 {
		m.turn.Add(1)
		m.turnedAt = time.Now()
	} else if lasted := time.Since(m.turnedAt); lasted > patience {
		return fmt.Errorf("a call of the local store of table %s has not returned for %s", m.table, lasted.Round(time.Second))
	}
	return nil
}

// Observe makes the store's user unready while a call is stuck, and unhealthy from the outage deadline on.
func (m *Monitor) Observe(snapshot *stats.Snapshot, outageDeadline time.Duration) {
	if err := m.Stuck(outageDeadline); err != nil {
		snapshot.Unhealthy = err.Error()
	}
	if err := m.Stuck(min(stuckAfter, outageDeadline)); err != nil {
		snapshot.Unready = err.Error()
	}
}

// Watch logs a call that is stuck. It returns an error once a read shows that the store
// has failed, since the reader may be the application, and the next write far off. Otherwise it lasts until ctx ends.
func (m *Monitor) Watch(ctx context.Context, log *slog.Logger, outageDeadline time.Duration) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for warned := false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-m.readFailed:
			if damage := m.damage.Load(); damage != nil {
				return *damage
			}
			if err := m.call(false, m.tryRead); err != nil { // or else the failure has passed
				return err
			}
		case <-ticker.C:
			stuck := m.Stuck(min(stuckAfter, outageDeadline))
			if stuck != nil && !warned {
				log.Warn("the local store is stuck", "error", stuck)
			}
			warned = stuck != nil
		}
	}
}

func (m *Monitor) tryRead() error {
	_, err := m.store.Get(Partition{}.appendPrefix(nil, kindBookmark))
	return err
}

// Close closes stores side by side. One that outlasts the deadline, as on a disk that hangs, goes on in the background.
func Close(deadline time.Time, monitors ...*Monitor) error {
	limited, cancel := context.WithTimeout(context.Background(), max(time.Until(deadline), leastCloseTime))
	defer cancel()
	problems := make([]error, len(monitors))
	var closing sync.WaitGroup
	for i, m := range monitors {
		closing.Go(func() { problems[i] = m.close(limited) })
	}
	closing.Wait()
	return errors.Join(problems...)
}

func (m *Monitor) close(ctx context.Context) error {
	result := make(chan error, 1)
	go func() { result <- m.store.Close() }()
	select {
	case <-ctx.Done():
		return fmt.Errorf("the local store of table %s has not closed in time, and stays locked until it has", m.table)
	case err := <-result:
		if err != nil {
			return fmt.Errorf("close the local store: %w", err)
		}
		return nil
	}
}

// call counts a call of the store while it is under way, and takes note of its error.
func (m *Monitor) call(wakesWatch bool, do func() error) error {
	calls := &m.calls[m.turn.Load()%2]
	calls.Add(1)
	defer calls.Add(-1)
	err := do()
	if err == nil {
		return nil
	}
	if errors.Is(err, storage.ErrCorrupt) {
		m.damage.CompareAndSwap(nil, new(err))
	}
	if wakesWatch {
		m.readFailed.Notify()
	}
	return err
}

type monitored struct{ m *Monitor }

func (s monitored) Get(key []byte) (value []byte, err error) {
	err = s.m.call(true, func() (err error) {
		value, err = s.m.store.Get(key)
		return err
	})
	return value, err
}

func (s monitored) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	return s.m.call(true, func() error { return s.m.store.Scan(from, to, visit) })
}

func (s monitored) ScanBackward(from, to []byte, visit func(key, value []byte) bool) error {
	return s.m.call(true, func() error { return s.m.store.ScanBackward(from, to, visit) })
}

func (s monitored) Write(changes []storage.Change) error {
	return s.m.call(false, func() error { return s.m.store.Write(changes) })
}

func (s monitored) DeleteRange(from, to []byte) error {
	return s.m.call(false, func() error { return s.m.store.DeleteRange(from, to) })
}

func (s monitored) Close() error { return s.m.store.Close() }

// Measure is for [stats.OfStore].
func (s monitored) Measure() (stats.Store, bool) {
	if measured := stats.OfStore(s.m.table, s.m.store); measured != nil {
		return measured[0], true
	}
	return stats.Store{}, false
}
