package flow_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
)

var classic = goka.WithProperty("group.protocol", "classic")

func (in *instance) ready() *instance {
	in.site.t.Helper()
	ctx, cancel := context.WithTimeout(in.site.t.Context(), kafkatest.Patience)
	defer cancel()
	kafkatest.Must(in.site.t, in.WaitReady(ctx))
	return in
}

func TestAStaticMemberComesBackWithOtherStages(t *testing.T) {
	for _, stages := range [][]int{{2, 1}, {1, 2}, {1, 0, 1}} {
		t.Run(fmt.Sprint(stages), func(t *testing.T) {
			s := newSite(t)
			in, events := s.stream("in", 2), make([]int, 2)
			for i, count := range stages {
				// The session outlasts the test's patience, so the member must get its old assignment back.
				p := s.start(s.chain(in, count), classic, goka.WithProperty("group.instance.id", "only"), goka.WithProperty("session.timeout.ms", "120000")).ready()
				s.sendToKeys(in, 6)
				p.caughtUp().stop()
				for stage := range count {
					events[stage]++
					s.hasCounted(stage, 6, events[stage])
				}
				equal(t, "the outputs", len(s.Read(s.Name("out"))), 6*(i+1))
			}
		})
	}
}

// A share is what one instance runs.
type share struct {
	mu      sync.Mutex
	running map[goka.PartitionChange]bool
}

func (s *share) follow() goka.Option {
	s.running = map[goka.PartitionChange]bool{}
	return goka.WithPartitionChanges(func(c goka.PartitionChange) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running[goka.PartitionChange{Topic: c.Topic, Partition: c.Partition}] = c.State == goka.PartitionRunning
	})
}

func (s *share) of(topic string) (partitions int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c, runs := range s.running {
		if runs && c.Topic == topic {
			partitions++
		}
	}
	return partitions
}

func TestTwoInstancesShareEachStage(t *testing.T) {
	for _, stages := range []int{1, 4} {
		t.Run(fmt.Sprint(stages), func(t *testing.T) {
			s := newSite(t)
			in := s.stream("in", 4)
			var first, second share
			s.start(s.chain(in, stages), classic, first.follow()).ready()
			p := s.start(s.chain(in, stages), classic, second.follow())
			for stage := range stages {
				p.until("each has half of "+s.tableOf(stage), func() bool { return first.of(s.tableOf(stage)) == 2 && second.of(s.tableOf(stage)) == 2 })
			}
			s.sendToKeys(in, 20)
			p.caughtUp()
			s.hasCounted(stages-1, 20, 1)
		})
	}
}

func TestAnInstanceThatGetsNoTaskIsReady(t *testing.T) {
	for _, protocol := range []string{"classic", "consumer"} {
		option := goka.WithProperty("group.protocol", protocol)
		t.Run("app/"+protocol, func(t *testing.T) {
			s := newSite(t)
			in := s.stream("in", 1)
			first := s.start(s.chain(in, 1), option).ready()
			spare := s.start(s.chain(in, 1), option).ready()
			first.stop()
			s.sendToKeys(in, 1)
			spare.caughtUp()
			s.hasCounted(0, 1, 1)
		})
		t.Run("graph/"+protocol, func(t *testing.T) {
			s := newSite(t)
			in := s.stream("in", 1)
			for range 2 {
				s.startCounter(s.name, in, s.outputOfChain(), option).ready()
			}
		})
	}
}
