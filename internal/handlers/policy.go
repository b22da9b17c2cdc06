package handlers

import (
	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// A Failure converts to the public type of that name.
type Failure struct {
	Topic     string
	Partition int32
	Offset    int64
	Key       string
	Timer     *context.Timer
	Attempt   int
	Err       error
}

// An Action converts to and from the public type of that name.
type Action struct{ decision topology.Decision }

// NewAction returns the action that stands for a decision.
func NewAction(d topology.Decision) Action { return Action{d} }

// Decide returns a node's function for an error policy.
func Decide(policy func(Failure) Action) func(*frame.Frame, int, error) topology.Decision {
	return func(f *frame.Frame, attempt int, err error) topology.Decision {
		return policy(Failure{f.Input.Topic, f.Input.Partition, f.Record.Offset, f.Key, Firing(f), attempt, err}).decision
	}
}
