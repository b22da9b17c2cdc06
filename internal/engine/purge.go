package engine

// A LoopPurge says how much of one partition of the loop may be deleted. The loop is the
// only copy of its messages, so that is never more than the group has committed.
type LoopPurge struct {
	Purged    int64 // the driver sets it once all below is deleted
	committed int64
}

// Next is called now and then with the partition's commit. One that timed out can still
// land after a later one. So the commit must be read from the brokers, and Next stays a call behind.
func (l *LoopPurge) Next(committed int64) (below int64, due bool) {
	below, l.committed = min(l.committed, committed), committed
	return below, below > l.Purged
}
