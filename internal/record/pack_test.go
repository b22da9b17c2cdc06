package record

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// recordedPack is what the first release with packs wrote for packedEvents. It must never change.
const recordedPack = "\x01" +
	"\x02\x80\xa0\xab\xfe\xf9\x62\x04ann\x02a" +
	"\x03\x0a\x01" +
	"\x00\x13\x01\x02\x05trace\x03t1\x04null\x00\x00" +
	"\x02\xf5\x9f\xab\xfe\xf9\x62\x00\x02b"

var (
	packedHeaders = []Header{{"trace", []byte("t1")}, {"null", nil}}
	packedEvents  = []Outgoing{
		{Key: []byte("ann"), Value: []byte("a"), Timestamp: time.UnixMilli(1_700_000_000_000)},
		{Key: []byte("ann"), Value: []byte{}, Timestamp: time.UnixMilli(1_700_000_000_005)},
		{Key: []byte{}, Headers: packedHeaders, Timestamp: time.UnixMilli(1_699_999_999_995)},
		{Value: []byte("b"), Headers: packedHeaders},
	}
)

func packOf(offset int64, events ...Outgoing) Record {
	var p Pack
	for i := range events {
		p.Add(&events[i])
	}
	out := p.Take()
	return Record{Key: out.Key, Value: out.Value, Headers: out.Headers, Timestamp: out.Timestamp, Offset: offset}
}

func rawPack(value, count string) Record {
	return Record{Value: []byte(value), Headers: []Header{{PackHeader, []byte(count)}}}
}

// unpackAll also checks that no piece passes an offset whose events are still to come.
func unpackAll(t *testing.T, u Unpacker) (events []Record) {
	t.Helper()
	next := int64(0)
	for piece := u.Next(); len(piece.Records) > 0; piece = u.Next() {
		if last := piece.Records[len(piece.Records)-1]; piece.Records[0].Offset < next || piece.Next < last.Next() {
			t.Fatalf("a piece runs from offset %d to %d, after one up to %d", piece.Records[0].Offset, piece.Next, next)
		}
		events, next = append(events, piece.Records...), piece.Next
	}
	return events
}

func contentsOf(events []Record) (all []Outgoing) {
	for _, e := range events {
		all = append(all, Outgoing{Key: e.Key, Value: e.Value, Headers: e.Headers, Timestamp: e.Timestamp})
	}
	return all
}

func TestAPackIsWrittenAndReadAsItWasRecorded(t *testing.T) {
	wantSame(t, rawPack(recordedPack, "4"), packOf(0, packedEvents...), nil)
	read := unpackAll(t, Unpack(Batch{[]Record{rawPack(recordedPack, "4")}, 1}, 0, 0))
	wantSame(t, packedEvents, contentsOf(read), nil)
}

func TestASingleEventIsAPlainRecord(t *testing.T) {
	wantSame(t, packedEvents[2:3], contentsOf([]Record{packOf(0, packedEvents[2])}), nil)
}

func TestUnpackingGoesOnFromAnyEvent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var batch Batch
	var sent []Outgoing
	for _, count := range []int{1, 1, 2, maxUnpacked, 1, 2*maxUnpacked + 1, 3} {
		for range count {
			e := packedEvents[random.IntN(len(packedEvents))]
			e.Value = fmt.Append(nil, len(sent))
			sent = append(sent, e)
		}
		batch.Records, batch.Next = append(batch.Records, packOf(batch.Next, sent[len(sent)-count:]...)), batch.Next+2
	}
	all := unpackAll(t, Unpack(batch, 0, 0))
	wantSame(t, sent, contentsOf(all), nil)
	for i, e := range all {
		rest := Batch{batch.Records[e.Offset/2:], batch.Next}
		wantSame(t, all[i:], unpackAll(t, Unpack(rest, e.Offset, e.Index)), nil)
	}
}

func TestAPackThatFitsIsWithinItsLimit(t *testing.T) {
	for limit := 300; limit < 600; limit++ {
		var p Pack
		for i := 0; p.Fits(&packedEvents[i%4], limit); i++ {
			p.Add(&packedEvents[i%4])
		}
		if out := p.Take(); out.Size() > limit {
			t.Fatalf("a pack takes %d bytes of %d", out.Size(), limit)
		}
	}
}

func TestNoEventOfADamagedPackIsRead(t *testing.T) {
	for cause, packs := range map[string][]Record{
		"format version 2": {rawPack("\x02"+recordedPack[1:], "4")},
		"malformed": {
			rawPack(recordedPack, "3"), rawPack(recordedPack, "5"), rawPack(recordedPack, "four"), rawPack(recordedPack, "9999999999"),
			rawPack(recordedPack[:len(recordedPack)-1], "4"), rawPack("", "2"), rawPack("\x01\x07\x00\x01\x03\x00\x01", "2"),
		},
	} {
		for _, pack := range packs {
			read := unpackAll(t, Unpack(Batch{[]Record{pack}, 1}, 0, 0))
			if err := CheckPack(&pack); err == nil || !strings.Contains(err.Error(), cause) || len(read) != 1 || read[0].Index != Unreadable {
				t.Errorf("%q gives %d events, and %v", pack.Value, len(read), err)
			}
		}
	}
}

func FuzzPack(f *testing.F) {
	f.Add([]byte(recordedPack), "4")
	f.Fuzz(func(t *testing.T, data []byte, count string) {
		pack := rawPack(string(data), count)
		var err error
		frugally(t, len(data), func() { err = CheckPack(&pack) })
		if err != nil {
			return
		}
		events := contentsOf(unpackAll(t, Unpack(Batch{[]Record{pack}, 1}, 0, 0)))
		wantSame(t, fmt.Sprint(len(events)), strings.TrimLeft(count, "0"), nil)
		wantSame(t, events, contentsOf(unpackAll(t, Unpack(Batch{[]Record{packOf(0, events...)}, 1}, 0, 0))), nil)
	})
}
