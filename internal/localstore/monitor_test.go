package localstore

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/goka/goka/storage"
)

// A scriptedStore answers each Get and Close with a call of its function.
type scriptedStore struct {
	storage.Store
	answer func() error
}

func (s scriptedStore) Get([]byte) ([]byte, error) { return nil, s.answer() }
func (s scriptedStore) Close() error               { return s.answer() }

func TestCloseGivesUpOnAStoreThatHangsAndStillReportsTheOthers(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{0: leastCloseTime, time.Minute: time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			const failing = 20
			healed := make(chan error)
			defer close(healed)
			monitors := []*Monitor{NewMonitor("hung", scriptedStore{answer: func() error { return <-healed }})}
			for range failing {
				monitors = append(monitors, NewMonitor("full", scriptedStore{answer: func() error { return errors.New("no space") }}))
			}
			began := time.Now()
			err := Close(began.Add(timeout), monitors...)
			if took := time.Since(began); took != want || err == nil ||
				!strings.Contains(err.Error(), "table hung has not closed in time") || strings.Count(err.Error(), "no space") != failing {
				t.Errorf("after %s: %v", took, err)
			}
		})
	}
}

func TestAStoreThatHangsAfterAFailedReadCountsAsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := make(chan error, 1)
		defer close(answers)
		answers <- errors.New("the disk is failing")
		m := NewMonitor("t", scriptedStore{answer: func() error { return <-answers }})
		if _, err := m.Store().Get(nil); err == nil {
			t.Fatal("the read has not failed")
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { _ = m.Watch(ctx, slog.New(slog.DiscardHandler), time.Minute) }() // it only makes the read that hangs
		synctest.Wait()
		_ = m.Stuck(time.Second) // it counts from here
		time.Sleep(2 * time.Second)
		if m.Stuck(time.Second) == nil {
			t.Error("it does not count as stuck")
		}
	})
}
