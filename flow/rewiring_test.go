package flow_test

import (
	"bytes"
	"context"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

// A stall is a log that holds an instance up when it is about to rewire.
type stall struct {
	reached atomic.Bool
	over    <-chan struct{}
}

func (s *stall) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("events take other ways")) {
		s.reached.Store(true)
		<-s.over
	}
	return len(line), nil
}

func TestASlowRewiringDoesNotUndoWhatAnotherInstanceHasCommitted(t *testing.T) {
	s := newSite(t)
	in, before := s.stream("in", 1), flow.NewApp(s.name)
	countInStages(flow.From(before, in), 2, rekeyed).To(s.outputOfChain())
	s.start(before).caughtUp().stop()

	ctx, goOn := context.WithCancel(t.Context())
	defer goOn()
	log := &stall{over: ctx.Done()}
	slow := s.start(s.chain(in, 2), goka.WithLogger(slog.New(slog.NewTextHandler(log, nil))))
	kafkatest.Eventually(t, "it is about to rewire", log.reached.Load)
	s.sendToKeys(in, 3)
	s.start(s.chain(in, 2)).caughtUp().stop()
	goOn()
	slow.ready().caughtUp().stop()
	s.hasCounted(1, 3, 1)
}
