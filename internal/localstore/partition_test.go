package localstore

import (
	"reflect"
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

func TestTheBookmarkKeepsItsFormat(t *testing.T) {
	store, _ := storage.Memory(storage.Spec{})
	const stored = `{"version":1,"topic":"t","position":{"offset":7,"epoch":2},"caughtUp":"2026-01-01T00:00:00Z","inputs":[9],"partitions":8,"timers":3,"expiries":4}`
	want := Bookmark{
		Version: 1, TopicID: "t", Position: record.Position{Offset: 7, Epoch: 2}, CaughtUp: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC),
		Inputs: []record.InputID{9}, Partitions: 8, Timers: 3, Expiries: 4,
	}
	if err := store.Write([]storage.Change{{Key: []byte("\x00\x00\x00\x05\x00"), Value: []byte(stored)}}); err != nil {
		t.Fatal(err)
	}
	if got, err := (Partition{Store: store, Number: 5}).Bookmark(); err != nil || !reflect.DeepEqual(got, &want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzRow(f *testing.F) {
	for _, c := range []record.Change{{Value: []byte{}}, {Value: []byte("v"), KeyMetadata: []byte{7, 0}}, {KeyMetadata: []byte{7, 0}}, {Timestamp: 300}} {
		f.Add(AppendRow(nil, c))
	}
	f.Add([]byte{rowAbsent | rowCollections, 1, 7}) // without the key metadata that should come with them
	f.Add([]byte("\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, row []byte) {
		if c, err := ParseRow("k", row); err == nil {
			if again, err := ParseRow("k", AppendRow(nil, c)); err != nil || !reflect.DeepEqual(again, c) {
				t.Fatalf("%+v was stored, and came back as %+v, %v", c, again, err)
			}
		}
	})
}
