package collections

import "testing"

// A queue whose entries have left one by one needs no removed range, since its head has a removal for each.
func TestAnEntryThatTheHeadIsRemovingIsNoOrphan(t *testing.T) {
	stored := oneEntry{Slot: "segmnt\x00a", Value: []byte("\x00value")}
	for _, isRemoved := range []bool{true, false} {
		set, err := Parse(nil, stored, new(Owner))
		if err != nil {
			t.Fatal(err)
		}
		if isRemoved {
			set.setPending(stored.Slot, &change{})
		}
		if found := set.RemoveOrphans(); found == isRemoved {
			t.Errorf("the head removes the entry: %t; it is an orphan: %t", isRemoved, found)
		}
	}
}
