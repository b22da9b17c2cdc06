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
	// CompactionLag is how old a record must be before compaction drops its key's earlier ones.
	CompactionLag time.Duration

	// TimeToLive is the table's as it is declared, for the values of plain records.
	TimeToLive time.Duration
	// MaxRecordBytes is how large a record the owner may log.
	MaxRecordBytes int

	// ReadOnly is set if the copy will never be an owner's, and so needs no index of timers.
	ReadOnly bool

	// Whole is set if the copy is read together with all other partitions, which may
	// hold the same keys. It then keeps timestamps and deletions, to tell which is the latest.
	Whole       bool
	Partitioner Partitioner // as declared; only for a whole copy

	// Owned is set for the copy of a task. Inputs and Watermark are what that has committed, and Tail the position
	// from which records may be ahead of that. A table of an app has no Inputs: its transactions leave nothing to fence.
	Owned     bool
	Inputs    []Cursor
	Watermark int64
	Tail      Position
}

// A Change is one key's state. Nothing remains of a key that has only its name.
type Change struct {
	Key         string
	Value       []byte // nil if it has none
	KeyMetadata []byte // encoded
	Collections []byte // encoded; only with KeyMetadata

	Timestamp int64 // of its record, in a whole copy; otherwise zero
}

// Empty reports whether there is nothing to store of the key.
func (c Change) Empty() bool {
	return c.Value == nil && c.KeyMetadata == nil && c.Collections == nil && c.Timestamp == 0
}

// Expires returns when the value does, or zero.
func (c Change) Expires() int64 {
	r := NewReader(c.KeyMetadata)
	return r.Number()
}

// Visible returns the value, or nil if it has expired.
func (c Change) Visible(now func() time.Time) []byte {
	if expires := c.Expires(); expires != 0 && expires <= now().UnixMilli() {
		return nil
	}
	return c.Value
}

// Changes are the dirty keys of one checkpoint.
type Changes struct {
	Number uint64 // counts a task's checkpoints from 1
	Packed []byte // by the table

	Collections map[string][]byte // of the packed keys that have any
	Entries     []KeyEntries
	// Former holds the timers and expiry that the keys had before, if any.
	Former map[string]Schedule
	// Unchanged holds the keys that have kept their value, and whether the record with it was known to be logged.
	Unchanged map[string]bool

	Bytes     int64 // the memory that they hold
	Through   []int64
	Watermark int64
}

// LoopName returns the name of a group's loop topic.
func LoopName(group string) string { return group + "-loop" }
