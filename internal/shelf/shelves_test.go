package shelf

import (
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"testing"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

func TestATimestampedRowKeepsItsFormat(t *testing.T) {
	for stored, want := range map[string]record.Change{
		"\x06\xac\x02\x01nv": {Timestamp: 300, Notes: []byte("n"), Value: []byte("v")},
		"\x05\xac\x02":       {Timestamp: 300},
	} {
		if got, err := ParseRow("", []byte(stored)); err != nil || !reflect.DeepEqual(got, want) || string(AppendRow(nil, want)) != stored {
			t.Errorf("%q: got %+v, %v", stored, got, err)
		}
	}
}

// Timestamps are few, so that many tie. Zero is that of a row from before there were any.
func TestFindAndFromAgreeOnAKeysLatestRow(t *testing.T) {
	const key, partitions = "k", 4
	home, _ := record.Murmur2.Partition([]byte(key), partitions)
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		store, _ := storage.Memory(storage.Spec{})
		var all Shelves
		var want record.Change
		for p := range int32(partitions) {
			s, placement := Shelf{Store: store, Partition: p, NewestStray: new(atomic.Int64)}, Placement{Partitions: partitions}
			all = append(all, s)
			row := record.Change{Key: key, Timestamp: random.Int64N(3), Value: [][]byte{nil, {byte(p)}}[random.IntN(2)]}
			if row.Empty() {
				continue
			}
			placement.Note([]byte(key), p, row.Timestamp)
			s.NewestStray.Store(placement.NewestStray)
			batch := Batch{Shelf: s}
			batch.Add(row)
			if err := batch.Write(Bookmark{}); err != nil {
				t.Fatal(err)
			}
			atHome, _ := Shelf{Store: store, Partition: home}.Get(key)
			if row.Timestamp >= want.Timestamp {
				want = row
			}
			if !atHome.Empty() && atHome.Timestamp == want.Timestamp {
				want = atHome
			}
		}
		var listed []byte
		for row, err := range all.From("", func(string) int32 { return home }) {
			if err != nil {
				t.Fatal(err)
			}
			listed = append(listed, row.Value...)
		}
		if found, err := all.Find(key, home); err != nil || string(found) != string(want.Value) || string(listed) != string(want.Value) {
			t.Fatalf("seed %d: found %v and listed %v, want %v; %v", seed, found, listed, want.Value, err)
		}
	}
}
