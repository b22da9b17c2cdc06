package window

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/record"
)

func TestTheRoomLeavesAKeyWithinMaxOpen(t *testing.T) {
	const minute = 60_000
	for _, c := range []struct {
		windows Windows
		graceMs int64
		want    record.Room
	}{
		{Tumbling(time.Minute), 0, record.Room{Millis: 100 * minute, Messages: 100}},
		{Tumbling(time.Minute), 150 * minute, record.Room{Millis: 50 * minute, Messages: 50}},
		{Hopping(31*time.Minute, time.Minute), 0, record.Room{Millis: 90 * minute, Messages: 2}},
		{Sessions(time.Minute), 0, record.Room{Millis: 100 * minute, Messages: 100}},
		{Days(time.UTC), 0, record.Room{Millis: 100 * 23 * 60 * minute, Messages: 100}},
		{Sliding(time.Minute), 0, record.Room{Messages: defaultMaxBuffered / 4}},
	} {
		if got := newRooms(c.windows, c.graceMs, 302).byCount; got != c.want {
			t.Errorf("%s with a grace of %d ms has %+v, not %+v", c.windows, c.graceMs, got, c.want)
		}
	}
}

func TestOnlyNumbersAndTimesCannotGrow(t *testing.T) {
	type mean struct {
		Sum    [2]float64
		Latest time.Time
	}
	for want, aggregates := range map[bool][]any{
		false: {int64(0), true, mean{}},
		true:  {nil, "", []int{}, map[int]int{}, &mean{}, struct{ Names [1]string }{}},
	} {
		for _, a := range aggregates {
			if canGrow(reflect.TypeOf(a)) != want {
				t.Errorf("%T can grow: want %t", a, want)
			}
		}
	}
}

func TestAChangeOfSomeWindowsLeavesTheOthersAsTheyAre(t *testing.T) {
	c, whole := &stateCodec[int64]{codec.Int64()}, State[int64]{}
	for endMs := int64(10); endMs < 100; endMs += 10 {
		whole.ensure(bounds{endMs - 10, endMs}).value = endMs
	}
	stored, _ := c.Encode(whole)
	for endMs := int64(5); endMs < 110; endMs += 5 {
		part, err := c.read(stored, endMs, endMs)
		if err != nil || len(part.open) > 2 || part.count() != 9 || part.nextEndMs() != 10 {
			t.Fatalf("around %d: read %+v: %v", endMs, part, err)
		}
		for i, w := range part.open { // there is no handler to decode them for
			part.open[i].value, _ = c.aggregate.Decode(w.encoded)
			part.open[i].encoded = nil
		}
		all, _ := c.Decode(stored)
		part.ensure(bounds{endMs - 10, endMs}).value++
		all.ensure(bounds{endMs - 10, endMs}).value++
		got, _ := c.Encode(part)
		if want, _ := c.Encode(all); !bytes.Equal(got, want) {
			t.Errorf("around %d: got %x, want %x", endMs, got, want)
		}
	}
	for length := range stored {
		if _, err := c.read(stored[:length], 1000, 1000); err == nil {
			t.Errorf("the first %d bytes pass for a value", length)
		}
	}
}
