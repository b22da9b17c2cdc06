package record

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"reflect"
	"strings"
	"testing"
)

func TestPartitionersAgreeWithTheirClients(t *testing.T) {
	for _, c := range []struct {
		partitioner Partitioner
		key         string
		want        int32
	}{
		{FNV1a, "a", 6}, {FNV1a, "b", 9}, {FNV1a, "key", 8}, {FNV1a, "order-42", 2},
		{CRC32, "123456789", 0xcbf43926 % 10}, // the checksum's own test value
	} {
		if got, keyed := c.partitioner.Partition([]byte(c.key), 10); got != c.want || !keyed {
			t.Errorf("%s puts %q in partition %d, want %d", c.partitioner, c.key, got, c.want)
		}
	}
	for p, wantKeyed := range map[Partitioner]bool{Murmur2: true, FNV1a: true, CRC32: false} {
		_, nullKeyed := p.Partition(nil, 10)
		if _, keyed := p.Partition([]byte{}, 10); keyed != wantKeyed || nullKeyed {
			t.Errorf("%s hashes the empty key: %t, and the null key: %t", p, keyed, nullKeyed)
		}
	}
}

func TestTheStampKeepsItsFormat(t *testing.T) {
	stamp := Stamp{Epoch: 300, Claim: true, Watermark: 9, Inputs: []Cursor{{IDOf("123456789"), 0x0102030405060708, 5}}}
	encoded := FindStamp(stamp.Headers())
	if got, want := hex.EncodeToString(encoded), "01"+"01"+"ac02"+"01"+"cbf43926"+"0102030405060708"+"05"+"09"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if got, err := ParseStamp(encoded); err != nil || !reflect.DeepEqual(got, stamp) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for n := range encoded {
		if _, err := ParseStamp(encoded[:n]); err == nil {
			t.Errorf("the first %d bytes pass for a stamp", n)
		}
	}
	for want, data := range map[string]string{"format version 2": "\x02\x00\x00\x00", "flags 0x40": "\x01\x40\x00\x00", "malformed": "\x01\x00\x00\x00\x00!"} {
		if _, err := ParseStamp([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about %s, got %v", want, err)
		}
	}
}

func TestTheMetadataKeepsItsFormat(t *testing.T) {
	m := Metadata{Offset: 5, TopicID: "in", Lineage: 1 << 63, Epoch: 3, Watermark: 10, EventTime: 11, Tail: Position{7, 2}, TableID: "t", Partitions: 8}
	const want = `goka/1 {"offset":5,"topic":"in","lineage":"9223372036854775808","epoch":3,"watermark":10,"eventTime":11,"tail":{"offset":7,"epoch":2},"table":"t","partitions":8}`
	if got := m.Encode(); got != want {
		t.Fatal(got)
	}
	if got, ours, err := ParseMetadata(strings.Replace(want, "{", `{"later":1,`, 1)); !reflect.DeepEqual(got, m) || !ours || err != nil {
		t.Fatalf("got %+v, %t, %v", got, ours, err)
	}
	unfinished := Metadata{Unfinished: &Unfinished{Command: "goka reset", Job: []byte(`{"phase":1}`)}}.Encode()
	if want := `goka/1 {"offset":0,"topic":"","lineage":"0","unfinished":{"command":"goka reset","job":{"phase":1}}}`; unfinished != want {
		t.Error(unfinished)
	}
	for _, foreign := range []string{"", "AQAAAXw", "{}"} {
		if _, ours, err := ParseMetadata(foreign); ours || err != nil {
			t.Errorf("%q: %t, %v", foreign, ours, err)
		}
	}
	for want, text := range map[string]string{"format version 3": "goka/3 {}", "malformed": "goka/1 {"} {
		if _, _, err := ParseMetadata(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about %s, got %v", want, err)
		}
	}
}

// A firing that is repeated after an upgrade must get the same id.
func TestAFiringsIDKeepsItsFormat(t *testing.T) {
	got := FiringHeader(FiringID("key", Timer{Name: "name", Clock: EventClock, Due: 5, Cause: 7}), 2)
	if got.Key != "goka-id" || string(got.Value) != "t14b4de3f3f5c311cf1786cb72bd9c968-2" || !IsFiringID(got.Value) {
		t.Errorf("%s", got)
	}
}

func TestKeyMetadataKeepsItsFormat(t *testing.T) {
	seen := new(Seen)
	for _, text := range []string{"f-43-1/42", "f-41-0/41", "f-44-0/43"} {
		id, err := ParseID([]byte(text))
		if err != nil || string(id.Header().Value) != text {
			t.Fatalf("%s: %+v, %v", text, id, err)
		}
		if !seen.HasID(id) {
			seen.AddID(id, 9)
		}
	}
	seen.AddDigest(Digest{15: 1}, 8)
	metadata := KeyMetadata{Expires: 7, Seen: seen}
	metadata.Set(Timer{"b", WallClock, 6, 1})
	metadata.Set(Timer{"a", EventClock, 5, 2})
	encoded := metadata.Encode()
	timers := "07" + "02" + "0105" + "0000000000000002" + "0161" + "0006" + "0000000000000001" + "0162"
	want := timers + "01" + "000000000000000f" + "09" + "2b" + "02" + "0001" + "0100" + "01" + strings.Repeat("00", 15) + "01" + "08"
	if got := hex.EncodeToString(encoded); got != want || len(encoded) > metadata.Size() {
		t.Fatalf("got %s, want %s", got, want)
	}
	if back, err := ParseKeyMetadata(encoded); err != nil || !reflect.DeepEqual(back, metadata) {
		t.Fatalf("got %+v, %v", back, err)
	}
	for n := range encoded {
		if _, err := ParseKeyMetadata(encoded[:n]); (err == nil) != (n == len(timers)/2) {
			t.Errorf("the first %d bytes: %v", n, err)
		}
	}
	if !seen.Expire(9) || (&KeyMetadata{Seen: seen}).Encode() != nil {
		t.Error("nothing should be left")
	}
}

const storedWaiting = "\x00\x02" + "\x04\x06change" + "\x00\x06\x00\x00\x00\x00\x00\x00\x00\x01\x01b"

func TestAWaitingChangeKeepsItsFormat(t *testing.T) {
	metadata := KeyMetadata{Waiting: []byte("change")}
	metadata.Set(Timer{"b", WallClock, 6, 1})
	if got := string(metadata.Encode()); got != storedWaiting {
		t.Fatalf("got %q, want %q", got, storedWaiting)
	}
	withAll := metadata
	withAll.Expires, withAll.CollectionsDue, withAll.Winners, withAll.Seen = 7, 8, Winners(nil).With(Winner{Inlet: 1}), new(Seen)
	withAll.Seen.AddDigest(Digest{1}, 9)
	for _, want := range []KeyMetadata{metadata, withAll, {Waiting: []byte("change")}, {Waiting: make([]byte, 1<<16)}} {
		encoded := want.Encode()
		got, err := ParseKeyMetadata(encoded)
		wantSame(t, want, got, err)
		schedule, err := ScheduleOf(encoded)
		wantSame(t, len(want.Timers), int(schedule.Timers), err)
		if len(encoded) > want.Size() {
			t.Errorf("it takes %d bytes, and its size is %d", len(encoded), want.Size())
		}
	}
	for n := 1; n < len(storedWaiting); n++ {
		if _, err := ParseKeyMetadata([]byte(storedWaiting[:n])); err == nil {
			t.Errorf("the first %d bytes are accepted", n)
		}
	}
	if _, err := ParseKeyMetadata([]byte("\x00\x02\x04\x00" + storedWaiting[10:])); err == nil {
		t.Error("an empty change is accepted")
	}
}

func TestAnAbsentKeysSecondHeaderFitsTheStampsRoomAndReachesNoHandler(t *testing.T) {
	stamp := Stamp{Epoch: math.MaxUint32, Inputs: []Cursor{{Through: math.MaxInt64}}, Watermark: math.MaxInt64, KeyMetadata: make([]byte, 1<<20), Absent: true}
	r := &Record{Value: []byte{}, Headers: stamp.Headers()}
	if got := FindHeader(r.Headers, "goka-deleted"); string(got) != "true" {
		t.Errorf("the header is %q", got)
	}
	const seenCountsBytes = 2 * binary.MaxVarintLen32
	if added := r.Size() - new(Record).Size() - len(stamp.KeyMetadata) + seenCountsBytes; added > MaxStampBytes(1) {
		t.Errorf("the headers add %d bytes, and there is room for %d", added, MaxStampBytes(1))
	}
	if seen := AsInput(r); seen.Value != nil || len(seen.Headers) != 1 || len(r.Headers) != 2 {
		t.Errorf("a handler sees value %q and %d of %d headers", seen.Value, len(seen.Headers), len(r.Headers))
	}
}
