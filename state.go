package goka

import (
	"fmt"

	"github.com/goka/goka/internal/config"
)

// A State is what an instance is doing with a partition.
type State int

// The states of a partition.
const (
	// Restoring means that the partition is assigned to this instance, or starts
	// again after a failed write, and handles no messages yet.
	Restoring = State(config.Restoring)

	// Running means that it handles messages.
	Running = State(config.Running)

	// Released means that it has drained, committed and been given up, at a
	// rebalance or a shutdown.
	Released = State(config.Released)

	// Lost means that it was given up before it could drain and commit.
	Lost = State(config.Lost)

	// Standby means that another instance owns it, and the local copy has caught up.
	Standby = State(config.Standby)
)

func (s State) String() string {
	if s < Restoring || s > Standby {
		return fmt.Sprintf("State(%d)", int(s))
	}
	return [...]string{"restoring", "running", "released", "lost", "standby"}[s-Restoring]
}

// A StateChange says that a partition has entered a state.
type StateChange struct {
	// Topic is the graph's table, which stands for that partition of all inputs
	// too. In a stateless graph it is one input.
	Topic     string
	Partition int32
	State     State
}
