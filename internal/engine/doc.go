// Package engine holds every rule for owning a partition, from its restore to
// its drain. It starts no goroutine, sets no timer and has no client.
//
// A driver gives it those. The processor, gokatest and the simulation all run this loop:
//
//	for p.Phase() != engine.Stopped {
//		p.Step(now, event)   // for each thing that has happened
//		work := p.Ready(now) // and carry the work out
//		if !p.Handle(now) {  // runs the application's handlers
//			// sleep until something happens, or for work.Wait
//		}
//	}
//
// A [Partition] lasts while an instance owns partition N of a topology. It runs one task at a
// time, each from the last commit, so a crash, a rebalance and a failed write all recover in the same way.
//
// A task has a node for a graph, or for each source partition and stage of an app. A message and all that it
// causes in those are a unit, which takes effect as a whole. The task's ledger gathers units into checkpoints,
// and takes those to their commit. A [Committer] gathers what an instance's partitions have to
// commit, and a [Durability] is how their records reach Kafka.
package engine
