package state

import (
	"math"
	"testing"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

var oneInput = []record.Cursor{{Input: 1, Lineage: 1}}

func plain(offset int64, key, value string) record.Record {
	return record.Record{Key: []byte(key), Value: []byte(value), Offset: offset, Timestamp: noon}
}

// claimed returns the first owner's claim of an empty changelog.
func claimed(t *testing.T) record.Record {
	p, err := Open(emptyStore(), record.Changelog{}, noon, nil)
	if err != nil {
		t.Fatal(err)
	}
	claim, err := p.Claim(1)
	if err != nil {
		t.Fatal(err)
	}
	return record.Record{Key: claim.Key, Headers: claim.Headers}
}

func TestTheTailPassesPlainRecordsOnceNoneIsHidden(t *testing.T) {
	t.Parallel()
	p := restored(t, emptyStore(), record.Changelog{Owned: true, Inputs: oneInput}, noon,
		claimed(t), plain(1, "z", "plain"), plain(2, "a", "plain"), plain(3, "b", "plain"), stamped(4, "z", "unaware", record.Stamp{Epoch: 1}))
	if _, err := p.Claim(2); err != nil {
		t.Fatal(err)
	}
	for wantsSeal := false; !wantsSeal; {
		var err error
		if wantsSeal, err = p.Tend(); err != nil {
			t.Fatal(err)
		}
	}
	marked := []int64{0}
	changes := p.Seal(marked, 0)
	var logged string
	for r := range p.Records(changes) {
		logged += string(r.Key) + "=" + string(r.Value)
	}
	if tail := p.Tail(marked).Offset; logged != "z=plain" || tail != 1 {
		t.Errorf("it logs %q, with the tail at %d", logged, tail)
	}
	if err := p.Store(changes, 7); err != nil {
		t.Fatal(err)
	}
	if tail := p.Tail(marked).Offset; tail != 7 || !p.NeedsTending() {
		t.Errorf("the tail is at %d, and other records still wait: %t", tail, p.NeedsTending())
	}
}

func TestAHiddenPlainRecordIsAdoptedAfterTheCommitsAreLost(t *testing.T) {
	t.Parallel()
	earlierRelease := claimed(t)
	earlierRelease.Headers = record.Stamp{Epoch: 1, Claim: true}.Headers()
	// An owner of an earlier release may have run on for days, so what it has logged since counts.
	for want, claim := range map[string]record.Record{"plain": claimed(t), "unaware": earlierRelease} {
		records := []record.Record{claim, plain(1, "k", "plain"), stamped(2, "k", "unaware", record.Stamp{Epoch: 1})}
		for had := range 2 {
			store := emptyStore()
			if had > 0 {
				restored(t, store, record.Changelog{}, noon, records[:had]...)
			}
			p := restored(t, store, record.Changelog{Owned: true, Inputs: oneInput, Tail: record.Position{Offset: math.MaxInt64}}, noon, records...)
			if got, _, err := p.Get([]byte("k")); string(got) != want || err != nil {
				t.Errorf("a disk that had %d records finds %q in place of %q: %v", had, got, want, err)
			}
		}
	}
}

type countedReads struct {
	storage.Store
	reads int
}

func (s *countedReads) Get(key []byte) ([]byte, error) {
	s.reads++
	return s.Store.Get(key)
}

func TestANewDiskRestoresSeededValuesWithoutReadingItsRows(t *testing.T) {
	t.Parallel()
	store := &countedReads{Store: emptyStore()}
	restored(t, store, record.Changelog{Owned: true, Inputs: oneInput}, noon, claimed(t), plain(1, "a", "1"), plain(2, "b", "2"), plain(3, "c", "3"))
	if store.reads > 1 { // of the bookmark
		t.Errorf("it has read the store %d times", store.reads)
	}
}
