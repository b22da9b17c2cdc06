package record

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

// frugally fails if a parser allocates far more than it is given.
func frugally(t *testing.T, inputBytes int, parse func()) {
	t.Helper()
	const perByte, slack = 64, 1 << 20 // the slack is for the fuzzer's own goroutines
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	parse()
	runtime.ReadMemStats(&after)
	if took := after.TotalAlloc - before.TotalAlloc; took > uint64(perByte*inputBytes+slack) {
		t.Fatalf("parsing %d bytes allocated %d", inputBytes, took)
	}
}

func wantSame[T any](t *testing.T, parsed, again T, err error) {
	t.Helper()
	if err != nil || !reflect.DeepEqual(parsed, again) {
		t.Fatalf("%+v was encoded, and came back as %+v, %v", parsed, again, err)
	}
}

func sampleKeyMetadata() []byte {
	metadata := KeyMetadata{Expires: 7, Seen: new(Seen)}
	metadata.Set(Timer{"a", EventClock, 5, 2})
	metadata.Seen.AddID(ID{Lineage: 15, Emit: Emit{43, 1}, Floor: 42}, 9)
	metadata.Seen.AddDigest(Digest{1}, 8)
	return metadata.Encode()
}

func TestAFalseCountClaimsLittleMemory(t *testing.T) {
	const size = 1 << 20
	for _, count := range []uint64{size / 17, size / 13, size / 11, size / 2, size, 1 << 62} {
		for _, filler := range []byte{0, 1, 0xff} {
			list := func(before string) []byte {
				return append(binary.AppendUvarint([]byte(before), count), bytes.Repeat([]byte{filler}, size)...)
			}
			cursors := list("\x01\x00\x00")
			frugally(t, size, func() { _, _ = ParseStamp(cursors) })
			for _, metadata := range [][]byte{list("\x00"), list("\x00\x00"), list("\x00\x00\x01lineage.\x00\x00"), list("\x00\x00\x00")} {
				frugally(t, size, func() { _, _ = ParseKeyMetadata(metadata) })
			}
		}
	}
}

func TestSeenOffsetsThatOverflowAreRefused(t *testing.T) {
	metadata := AppendNumbers([]byte("\x00\x00\x01lineage."), 0, 1, 1, math.MaxInt64, 0, 0)
	if got, err := ParseKeyMetadata(metadata); err == nil {
		t.Errorf("got %+v", got.Seen)
	}
}

func FuzzStamp(f *testing.F) {
	f.Add(FindStamp(Stamp{Epoch: 300, Claim: true}.Headers()))
	f.Add(FindStamp(Stamp{Epoch: 2, Entry: true}.Headers()))
	f.Add([]byte{stampVersion, flagEntry | flagClaim, 2})
	f.Add(FindStamp(Stamp{Epoch: 2, KeyMetadata: sampleKeyMetadata(), Collections: []byte{0, 0}}.Headers()))
	f.Add(FindStamp(Stamp{Epoch: 1, Inputs: []Cursor{{1, 2, 3}, {4, 5, 6}}, Watermark: 9, KeyMetadata: sampleKeyMetadata(), Absent: true}.Headers()))
	f.Fuzz(func(t *testing.T, data []byte) {
		var stamp Stamp
		var err error
		frugally(t, len(data), func() { stamp, err = ParseStamp(data) })
		if err == nil {
			again, err := ParseStamp(FindStamp(stamp.Headers()))
			wantSame(t, stamp, again, err)
		}
	})
}

func FuzzKeyMetadata(f *testing.F) {
	f.Add(sampleKeyMetadata())
	f.Add((&KeyMetadata{CollectionsDue: Never}).Encode())
	f.Add([]byte(storedWinners))
	f.Add([]byte(storedWaiting))
	f.Add((&KeyMetadata{CollectionsDue: 5, Winners: Winners(nil).With(Winner{Inlet: 1}), Waiting: []byte{0}}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		var metadata KeyMetadata
		var err error
		frugally(t, len(data), func() { metadata, err = ParseKeyMetadata(data) })
		schedule, scheduleErr := ScheduleOf(data)
		if err != nil {
			return
		}
		wantSame(t, len(metadata.Timers), int(schedule.Timers), scheduleErr)
		if metadata.Seen.Size() == 0 {
			metadata.Seen = nil
		}
		again, err := ParseKeyMetadata(metadata.Encode())
		wantSame(t, metadata, again, err)

		// What was read is then searched and added to.
		if id := (ID{Lineage: 15, Emit: Emit{Offset: 50}, Floor: 45}); metadata.Seen != nil && !metadata.Seen.HasID(id) {
			metadata.Seen.AddID(id, 1)
		}
	})
}

func FuzzID(f *testing.F) {
	f.Add([]byte("f-43-1/42"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var id ID
		var err error
		frugally(t, len(data), func() { id, err = ParseID(data) })
		if err == nil {
			again, err := ParseID(id.Header().Value)
			wantSame(t, id, again, err)
		}
	})
}

func FuzzMetadata(f *testing.F) {
	f.Add(Metadata{Offset: 5, TopicID: "in", Lineage: 1 << 63, Epoch: 3, Watermark: 10, Tail: Position{7, 2}, TableID: "t", Partitions: 8}.Encode())
	f.Add(Metadata{Unfinished: &Unfinished{Command: "goka reset", Job: []byte(`{"step":1}`)}}.Encode())
	f.Add("goka/1 " + strings.Repeat("[", 4000))
	f.Fuzz(func(t *testing.T, text string) {
		var m Metadata
		var ours bool
		frugally(t, len(text), func() { m, ours, _ = ParseMetadata(text) })
		if ours {
			again, _, err := ParseMetadata(m.Encode())
			wantSame(t, m.Encode(), again.Encode(), err)
		}
	})
}

func FuzzEntryKey(f *testing.F) {
	f.Add(EntryKey("key", "slot"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if key, slot, err := ParseEntryKey(data); err == nil {
			keyAgain, slotAgain, err := ParseEntryKey(EntryKey(key, slot))
			wantSame(t, [2]string{key, slot}, [2]string{keyAgain, slotAgain}, err)
		}
	})
}
