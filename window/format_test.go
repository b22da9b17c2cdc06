package window_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/window"
)

var (
	stateCodec = window.Codec(codec.String())
	joinCodec  = window.JoinCodec(codec.String(), codec.String())
)

// These are in version 1 of the format, and must stay readable.
const (
	twoWindows   = "\x01w\x02" + "\x14\x0a\x02hi" + "\x28\x0a\x00"
	threeRecords = "\x01j\x02" + "\x0a\x01\x01a" + "\x00\x00\x01b" + "\x01" + "\x01\x00\x01c"
)

var badStates = map[string]string{
	"":                                  "cut short",
	"\x02w\x00":                         "format version 2",
	threeRecords:                        "of kind 'j'",
	twoWindows + "\x00":                 "bytes follow",
	"\x01w\xff\xff\xff\xff\xff\x0f":     "too short for its count",
	"\x01w\x01\x14\x0a\x7f":             "a value is cut short",
	"\x01w\x01\x14\x00\x00":             "empty",
	"\x01w\x02\x14\x0a\x00\x01\x0a\x00": "out of order",
	"\x01w\x01\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01\x01\x00": "out of range",
}

func TestVersion1IsReadAndWritten(t *testing.T) {
	state, err := stateCodec.Decode([]byte(twoWindows))
	must(t, err)
	span := func(start, end int64) window.Span {
		return window.Span{Start: time.UnixMilli(start).UTC(), End: time.UnixMilli(end).UTC()}
	}
	equal(t, "windows", state.Open(), []window.Result[string]{{Span: span(0, 10), Value: "hi"}, {Span: span(20, 30)}})
	data, err := stateCodec.Encode(state)
	must(t, err)
	equal(t, "encoded windows", string(data), twoWindows)

	buffer, err := joinCodec.Decode([]byte(threeRecords))
	must(t, err)
	data, err = joinCodec.Encode(buffer)
	must(t, err)
	equal(t, "encoded buffer", string(data), threeRecords)
}

func TestBadBytesAreNamed(t *testing.T) {
	for data, want := range badStates {
		_, err := stateCodec.Decode([]byte(data))
		failsWith(t, err, want)
	}
	_, err := window.Codec(codec.Int64()).Decode([]byte(twoWindows))
	failsWith(t, err, "decode an aggregate")
	for n := range len(threeRecords) {
		_, err := joinCodec.Decode([]byte(threeRecords[:n]))
		failsWith(t, err, "damaged")
	}
}

func TestACountIsDecodedAndEncodedInThreeAllocations(t *testing.T) {
	counts, data := window.Codec(codec.Int64()), []byte("\x01w\x01\x80\x80\x80\x80\x80\x60\x80\xdd\xdb\x01\x041234")
	allocations := testing.AllocsPerRun(100, func() {
		state, err := counts.Decode(data)
		if err == nil {
			_, err = counts.Encode(state)
		}
		must(t, err)
	})
	if allocations > 3 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzWhatDecodesSurvivesARoundTrip(f *testing.F) {
	f.Add([]byte(twoWindows))
	for data := range badStates {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip(t, stateCodec, data)
		roundTrip(t, joinCodec, data)
	})
}

func roundTrip[S any](t *testing.T, c codec.Codec[S], data []byte) {
	first, err := c.Decode(data)
	if err != nil {
		return
	}
	encoded, err := c.Encode(first)
	must(t, err)
	second, err := c.Decode(encoded)
	must(t, err)
	if !reflect.DeepEqual(first, second) {
		t.Errorf("%v became %v", first, second)
	}
}
