package topology

import "math"

const (
	// headroomBytes is for the new key and the headers that a record gains on its way to a topic of ours.
	headroomBytes = 4 << 10

	// rowsInAnAppsRecord allows for the change of a join's result, which is two rows before and two after.
	rowsInAnAppsRecord = 4
)

// OwnRecordBytes returns how large a record the tables, the loop and the inboxes must take, given the largest of an input.
func (t *Topology) OwnRecordBytes(inputBytes int) int {
	if t.IsApp() {
		inputBytes *= rowsInAnAppsRecord
	}
	return min(inputBytes+headroomBytes, math.MaxInt32)
}
