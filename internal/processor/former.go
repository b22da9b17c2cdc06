package processor

import (
	"fmt"
	"slices"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/topology"
)

// A former inbox is one that no stage sends to any more. It is read for as long as it exists.

var errInboxDeleted = fmt.Errorf("%w: a former inbox was deleted", errOtherLayout)

func (s *session) isFormerInbox(topic string) bool {
	n := s.nodeOf(topic)
	return n != nil && slices.ContainsFunc(n.Inputs, func(in topology.Input) bool {
		return in.Name == topic && in.Kind == topology.Inlet && !in.Wiring.HasTrips
	})
}

// doWithoutInbox returns the error that ends the session once a former inbox is gone. Another follows if that was drained.
func (s *session) doWithoutInbox(topic string) error {
	for _, w := range s.owned() {
		for i, in := range w.inputs {
			// The last offset is a transaction's marker.
			if meter := w.meterOf(i); in.Name == topic && meter.End.Load()-1 > max(meter.Committed.Load(), 0) {
				return &graph.TopicError{Topic: topic, Reason: fmt.Sprintf("was deleted while its partition %d had unhandled messages, which the next start "+
					`does without. To build all stages again, stop all instances and run "goka reset -to earliest -empty-app -execute %s"`, in.Partition, s.topology.Group)}
			}
		}
	}
	return fmt.Errorf("%w: %s", errInboxDeleted, topic)
}
