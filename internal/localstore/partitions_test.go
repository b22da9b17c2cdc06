package localstore

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

func TestATimestampedRowKeepsItsFormat(t *testing.T) {
	for stored, want := range map[string]record.Change{
		"\x06\xac\x02\x01nv": {Timestamp: 300, KeyMetadata: []byte("n"), Value: []byte("v")},
		"\x05\xac\x02":       {Timestamp: 300},
	} {
		if got, err := ParseRow("", []byte(stored)); err != nil || !reflect.DeepEqual(got, want) || string(AppendRow(nil, want)) != stored {
			t.Errorf("%q: got %+v, %v", stored, got, err)
		}
	}
}

// Timestamps are few, so that many tie. Zero is that of a row from before there were any.
func TestFindAndValuesAgreeOnAKeysState(t *testing.T) {
	const key, partitions = "k", 4
	home, _ := record.Murmur2.Partition([]byte(key), partitions)
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		store, _ := storage.Memory(storage.Spec{})
		var all Partitions
		var rows []Row
		var want record.Change
		for p := range int32(partitions) {
			s := Partition{Store: store, Number: p}
			all = append(all, s)
			row := record.Change{Key: key, Timestamp: random.Int64N(3), Value: [][]byte{nil, {byte(p)}}[random.IntN(2)]}
			if row.Empty() {
				continue
			}
			batch := Batch{Partition: s}
			batch.Add(row)
			if err := batch.Write(Bookmark{Version: Version}); err != nil {
				t.Fatal(err)
			}
			rows = append(rows, Row{row, p})
		}
		atHome, _ := all[home].Get(key)
		for _, row := range rows {
			if row.Timestamp >= want.Timestamp && (row.Value != nil || atHome.Value == nil) {
				want = row.Change
			}
		}
		if !atHome.Empty() && atHome.Timestamp == want.Timestamp || atHome.Value != nil && atHome.Timestamp == 0 {
			want = atHome
		}
		if seed%2 == 0 { // the partitions know how late their strays are
			all, _ = OfCopy(store, partitions)
			for _, row := range rows {
				all[row.Partition].LatestStray.Store(row.Timestamp)
			}
		}
		var listed []byte
		for row, err := range all.Values(Span{}, func(string) int32 { return home }) {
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

func TestRehomeTellsOfARowThatCameBeforeTheGrowthWasNoticed(t *testing.T) {
	store, _ := storage.Memory(storage.Spec{})
	all := Partitions{{Store: store}, {Store: store, Number: 1}}
	for p, timestamps := range []map[string]int64{{"ahead": 2, "leftover": 2}, {"ahead": 3, "leftover": 1}} {
		batch := Batch{Partition: all[p]}
		for key, timestamp := range timestamps {
			batch.Add(record.Change{Key: key, Timestamp: timestamp, Value: []byte{byte(p)}})
		}
		if err := batch.Write(Bookmark{Version: Version}); err != nil {
			t.Fatal(err)
		}
	}
	var told []record.Change
	err := all.Rehome(t.Context(), func(string) int32 { return 0 }, func(string) int32 { return 1 }, func(c record.Change) error {
		told = append(told, c)
		return nil
	})
	if err != nil || !reflect.DeepEqual(told, []record.Change{{Key: "ahead", Value: []byte{1}}}) {
		t.Errorf("told of %v, %v", told, err)
	}
	for key, want := range map[string]string{"ahead": "\x01", "leftover": "\x00"} {
		if got, err := all.Find(key, 1); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", key, got, err)
		}
	}
}

func TestAValueThatKeepsItsHomeOutlastsAGrowthUnderALaterStray(t *testing.T) {
	store, _ := storage.Memory(storage.Spec{})
	all, home := Partitions{{Store: store}, {Store: store, Number: 1}}, func(string) int32 { return 0 }
	write := func(p int, timestamp int64, value []byte) error {
		batch := Batch{Partition: all[p]}
		batch.Add(record.Change{Key: "k", Timestamp: timestamp, Value: value})
		return batch.Write(Bookmark{Version: Version})
	}
	err := errors.Join(write(0, 1, []byte("at home")), write(1, 2, []byte("stray")), all.Rehome(t.Context(), home, home, nil), write(1, 3, nil))
	if got, findErr := all.Find("k", 0); err != nil || string(got) != "at home" {
		t.Errorf("once the stray is cleared up, the key has %q; %v, %v", got, err, findErr)
	}
}
