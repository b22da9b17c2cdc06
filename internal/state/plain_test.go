package state

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

func stamped(offset int64, key, value string, stamp record.Stamp) record.Record {
	return record.Record{Key: []byte(key), Value: []byte(value), Offset: offset, Timestamp: noon, Headers: stamp.Headers()}
}

// restored opens a store, and reads what it lacks of the records.
func restored(t *testing.T, store storage.Store, log record.Changelog, now time.Time, records ...record.Record) *Partition {
	t.Helper()
	log.End, log.DeleteRetention, log.CompactionLag, log.MaxRecordBytes = records[len(records)-1].Offset+1, 100*time.Hour, time.Hour, 1<<20
	p, err := Open(store, log, now, nil)
	for _, r := range records {
		if err == nil && r.Offset >= p.Next().Offset {
			err = p.Restore(record.Batch{Records: []record.Record{r}, Next: r.Offset + 1}, 0, nil)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func emptyStore() storage.Store {
	store, _ := storage.Memory(storage.Spec{})
	return store
}

func TestTheFenceOfAKeyThatIsWrittenFromOutsideOutlastsCompaction(t *testing.T) {
	t.Parallel()
	at := func(through int64) []record.Cursor { return []record.Cursor{{Input: 1, Lineage: 1, Through: through}} }
	for _, value := range [][]byte{[]byte("plain"), nil} {
		log := record.Changelog{Owned: true, Inputs: at(40)}
		p := restored(t, emptyStore(), log, noon,
			stamped(0, "k", "ahead", record.Stamp{Epoch: 1, Inputs: at(44)}),
			record.Record{Key: []byte("k"), Value: value, Offset: 1})
		if _, err := p.Claim(2); err != nil {
			t.Fatal(err)
		}
		if _, _, err := p.Get([]byte("k")); err != nil {
			t.Fatal(err)
		}
		compacted := record.Record{Key: []byte("k"), Value: value, Offset: 1}
		for r := range p.Records(p.Seal([]int64{40}, 0)) {
			compacted = record.Record{Key: []byte("k"), Value: r.Value, Headers: r.Headers, Offset: 3}
		}
		p = restored(t, emptyStore(), log, noon, compacted)
		if got, _, _ := p.Get([]byte("k")); string(got) != string(value) || !p.Fenced([]byte("k"), 0, 43) {
			t.Errorf("after the plain value %q the key has %q, and its fence is kept: %t", value, got, p.Fenced([]byte("k"), 0, 43))
		}
	}
}

func TestACopyStopsOnlyIfAStaleRecordMayHaveReplacedTheRightOne(t *testing.T) {
	t.Parallel()
	former, present := record.Stamp{Epoch: 1}, record.Stamp{Epoch: 2}
	first, other, right, stale := stamped(0, "k", "first", former), stamped(1, "other", "", present), stamped(2, "k", "right", present), stamped(4, "k", "stale", former)
	staleEntry := stamped(4, string(record.EntryKey("k", "slot")), "stale", record.Stamp{Epoch: 1, Entry: true})
	filler, tombstone := stamped(3, "filler", "", present), record.Record{Key: []byte("k"), Offset: 5}
	type records = []record.Record
	for name, c := range map[string]struct {
		had, reads records
		age        time.Duration
		stops      bool
	}{
		"compacted":                       {nil, records{other, stale}, 2 * time.Hour, true},
		"an entry":                        {nil, records{other, staleEntry}, 2 * time.Hour, true},
		"an older value on the disk":      {records{first}, records{other, stale}, 2 * time.Hour, true},
		"too young to be compacted":       {nil, records{other, stale}, time.Minute, false},
		"compacted only further back":     {nil, records{other, right, stale}, 2 * time.Hour, false},
		"the right value on the disk":     {records{other, right, filler}, records{stale}, 2 * time.Hour, false},
		"read before it was compacted":    {records{first, other, right, filler, stale}, records{stale, stamped(9, "other", "", present)}, 2 * time.Hour, false},
		"repaired":                        {nil, records{other, stale, stamped(5, "k", "right", present)}, 2 * time.Hour, false},
		"settled by a tombstone":          {nil, records{other, stale, tombstone}, 2 * time.Hour, false},
		"an entry settled by a tombstone": {nil, records{other, staleEntry, tombstone}, 2 * time.Hour, false},
	} {
		store := emptyStore()
		if c.had != nil {
			restored(t, store, record.Changelog{}, noon, c.had...)
		}
		for start := range 3 {
			err := restored(t, store, record.Changelog{}, noon.Add(c.age), c.reads...).CaughtUp(noon)
			if stops := strings.Contains(fmt.Sprint(err), `["k"]`); stops != c.stops || stops != (err != nil) {
				t.Errorf("%s, start %d: %v", name, start, err)
			}
		}
	}
}
