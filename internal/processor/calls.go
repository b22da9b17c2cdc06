package processor

import (
	"sync"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/task"
)

// lookahead is how many messages may wait, for each call that may run. Results
// wait for those before them, so one slow call would otherwise idle the rest.
const lookahead = 4

// calls runs the slow parts of an asynchronous input ahead of its task.
type calls struct {
	source  *frame.InputPartition
	input   plan.Input
	running *sync.WaitGroup
	wake    func()

	// Only the worker's goroutine touches these.
	callable func(*record.Record) bool
	batch    record.Batch // taken from the feed, and not yet in the window
	window   []*slot      // in offset order

	mu     sync.Mutex
	active int
	ready  []*slot          // may start when there is room
	latest map[string]*slot // of each key that has a call under way or waiting
}

type slot struct {
	record *record.Record // nil if it only moves the position on
	next   int64

	// Guarded by the mutex.
	call      *frame.Call
	done      bool
	holdsKey  bool
	successor *slot // the key's next message
}

// fill starts calls for as many messages as the window takes.
func (c *calls) fill(feed *kafka.Feed) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.dispatch()
	for len(c.window) < lookahead*c.input.CallLimit {
		if len(c.batch.Records) == 0 {
			batch, ok, err := feed.Take()
			if !ok {
				return err
			}
			if c.batch = batch; len(batch.Records) == 0 {
				c.window = append(c.window, &slot{next: batch.Next, done: true})
				continue
			}
		}
		r := &c.batch.Records[0]
		s := &slot{record: r, next: r.Offset + 1}
		if c.batch.Records = c.batch.Records[1:]; len(c.batch.Records) == 0 {
			s.next = c.batch.Next
		}
		c.window = append(c.window, s)
		if c.callable(r) {
			c.admit(s)
		} else {
			s.done = true
		}
	}
	return nil
}

func (c *calls) admit(s *slot) {
	if s.holdsKey = s.record.Key != nil; s.holdsKey {
		earlier := c.latest[string(s.record.Key)]
		if c.latest[string(s.record.Key)] = s; earlier != nil {
			earlier.successor = s
			return
		}
	}
	c.ready = append(c.ready, s)
}

func (c *calls) dispatch() {
	for ; c.active < c.input.CallLimit && len(c.ready) > 0 && c.source.Context.Err() == nil; c.active++ {
		s := c.ready[0]
		c.ready[0], c.ready = nil, c.ready[1:]
		c.running.Go(func() {
			call := frame.Call{Err: errGoexit}
			defer c.finish(s, &call)
			if err := task.Guard(func() error { call = c.input.Call(c.source, s.record); return nil }); err != nil {
				call.Err = err
			}
		})
	}
}

// finish keeps the key of a failed call, whose retry must come before the key's next message.
func (c *calls) finish(s *slot, call *frame.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.call, s.done = call, true
	c.active--
	if call.Err == nil {
		c.releaseKey(s)
	}
	c.dispatch()
	c.wake()
}

func (c *calls) releaseKey(s *slot) {
	if !s.holdsKey {
		return
	}
	if s.holdsKey = false; s.successor != nil {
		c.ready = append(c.ready, s.successor)
	} else {
		delete(c.latest, string(s.record.Key))
	}
}

// head returns the next message, if its call is over.
func (c *calls) head() *slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.window) == 0 || !c.window[0].done {
		return nil
	}
	return c.window[0]
}

// pop follows the handling of the head, and returns the offset after it.
func (c *calls) pop() (next int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.releaseKey(c.window[0])
	next, c.window[0], c.window = c.window[0].next, nil, c.window[1:]
	c.dispatch()
	return next
}

// again repeats the head's call, if that is what failed.
func (c *calls) again() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.window[0]; s.call != nil && s.call.Err != nil {
		s.done, c.ready = false, append([]*slot{s}, c.ready...)
		c.dispatch()
	}
}
