package goka

// A PartitionState is what an instance is doing with a partition.
type PartitionState string

// The states of a partition. Later releases may add more.
const (
	// PartitionRestoring means that the partition is assigned to this instance, or starts
	// again after a failed write, and handles no messages yet.
	PartitionRestoring PartitionState = "restoring"

	// PartitionRunning means that it handles messages.
	PartitionRunning PartitionState = "running"

	// PartitionReleased means that it has drained, committed and been given up, at a
	// rebalance or a shutdown.
	PartitionReleased PartitionState = "released"

	// PartitionLost means that it was given up before it could drain and commit.
	PartitionLost PartitionState = "lost"

	// PartitionStandby means that another instance owns it, and the local copy has caught up.
	PartitionStandby PartitionState = "standby"
)

// A PartitionChange says that a partition has entered a state.
type PartitionChange struct {
	// Topic is the graph's table, which stands for that partition of all inputs
	// too. In a stateless graph it is one input.
	Topic     string
	Partition int32
	State     PartitionState
}
