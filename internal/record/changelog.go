package record

import "time"

// A Changelog describes one partition of a table's topic to the code that
// keeps a copy of it.
type Changelog struct {
	Topic      string
	Partition  int32
	Partitions int32 // of the topic
	Log

	// DeleteRetention is how long tombstones outlive compaction.
	DeleteRetention time.Duration

	// Inputs holds the owner's committed offsets, and Tail the position from
	// which records may be ahead of them. Both are zero for a mere reader.
	Inputs []Cursor
	Tail   Position
}

// A Change is one key's state. Nothing remains of a key with neither Value nor Seen.
type Change struct {
	Key   string
	Value []byte // nil if it has none
	Seen  []byte // encoded
}

// Changes are the dirty keys of one checkpoint.
type Changes struct {
	Number  uint64 // counts a task's checkpoints from 1
	List    []Change
	Bytes   int64 // the memory that they hold
	Through []int64
}
