package engine

// A LoopPurge says how much of one partition of the loop or an inbox may be deleted. That is the
// only copy of its messages, so it is never more than the group has committed.
type LoopPurge struct {
	Purged    int64 // the driver sets it once all below is deleted
	committed int64
}

// Next is called now and then for a running partition, with its latest commit and the one that
// the brokers have. It stays a call behind, since a commit that timed out can land after a later one.
func (l *LoopPurge) Next(sent, stored int64) (below int64, due bool) {
	committed := min(sent, stored)
	below, l.committed = min(l.committed, committed), committed
	return below, below > l.Purged
}
