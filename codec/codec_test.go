package codec

import (
	"math"
	"reflect"
	"testing"
)

func roundTrip[T any](t *testing.T, c Codec[T], v T, want string) {
	t.Helper()
	data, err := c.Encode(v)
	if err != nil || string(data) != want {
		t.Fatalf("Encode(%v) = %q, %v; want %q", v, data, err, want)
	}
	back, err := c.Decode(data)
	clear(data) // must touch neither value
	if err != nil || !reflect.DeepEqual(back, v) {
		t.Fatalf("Decode(%q) = %v, %v; want %v", want, back, err, v)
	}
}

func TestValuesSurviveAndShareNoMemory(t *testing.T) {
	roundTrip(t, Bytes(), []byte("\x00\xff"), "\x00\xff")
	roundTrip(t, String(), "\xffé", "\xffé")
	roundTrip(t, Int64(), math.MinInt64, "-9223372036854775808")
	roundTrip(t, JSON[map[string]int](), map[string]int{"a": 1}, `{"a":1}`)
}

func TestBadBytesAreErrors(t *testing.T) {
	for _, data := range []string{"", "1.5", "9223372036854775808", "1 2"} {
		if n, err := Int64().Decode([]byte(data)); err == nil {
			t.Errorf("Int64 reads %q as %d", data, n)
		}
		if n, err := JSON[int64]().Decode([]byte(data)); err == nil {
			t.Errorf("JSON reads %q as %d", data, n)
		}
	}
}
