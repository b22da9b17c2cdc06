package record

// A Placement says where and when one of a key's rows was written. A key has rows in
// several partitions once its topic has grown, or if a writer has misplaced it.
type Placement struct {
	Partition int32
	Timestamp int64
	HasValue  bool
}

// IsValueAt reports whether it is a value in the key's home, which is the partition that the declared partitioner names.
func (p Placement) IsValueAt(home int32) bool { return p.Partition == home && p.HasValue }

// Supersedes reports whether p is the later of a key's rows in two partitions. A value in its home that
// has no timestamp, as in a processor's own partitions, is never superseded.
func (p Placement) Supersedes(other Placement, home int32) bool {
	switch {
	case p.IsValueAt(home) && p.Timestamp == 0 || other.IsValueAt(home) && other.Timestamp == 0:
		return p.Partition == home
	case p.Timestamp != other.Timestamp:
		return p.Timestamp > other.Timestamp
	}
	return p.Partition == home || other.Partition != home && p.Partition > other.Partition
}
