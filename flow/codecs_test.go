package flow

import (
	"reflect"
	"testing"

	"github.com/goka/goka/codec"
)

func survivesARoundTrip[T any](t *testing.T, decode func([]byte) (T, error), encode func(T) ([]byte, error), data []byte) {
	t.Helper()
	decoded, err := decode(data)
	if err != nil {
		return
	}
	encoded, err := encode(decoded)
	if again, decodeErr := decode(encoded); err != nil || decodeErr != nil || !reflect.DeepEqual(decoded, again) {
		t.Errorf("%T: %+v comes back as %+v: %v, %v", decoded, decoded, again, err, decodeErr)
	}
}

func encodeFields[T interface{ encode() []byte }](v T) ([]byte, error) { return v.encode(), nil }

func FuzzFields(f *testing.F) {
	const time = "\x09\x00\x00\x00\x00\x00\x00\x00\x07"
	for _, seed := range []string{"\x00\x02a", "\x02a\x02b", time + "\x01", "\x02a" + time + time + time + time, "\x02a\x00\x01\x02k\x02l"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text := formatOf(codec.String())
		survivesARoundTrip(t, changeCodec[string]{text}.Decode, changeCodec[string]{text}.Encode, data)
		survivesARoundTrip(t, resultCodec[string]{text}.Decode, resultCodec[string]{text}.Encode, data)
		survivesARoundTrip(t, datedCodec{}.Decode, datedCodec{}.Encode, data)
		survivesARoundTrip(t, parseKeyedRow, encodeFields, data)
		survivesARoundTrip(t, parseHeld, encodeFields, data)
		survivesARoundTrip(t, parseContender, encodeFields, data)
		survivesARoundTrip(t, parseLeaders, leaders.encode, data)
		survivesARoundTrip(t, topRowsCodec[string](text).Decode, topRowsCodec[string](text).Encode, data)
		survivesARoundTrip(t, parseRequest, encodeFields, data)
		survivesARoundTrip(t, parseAnswer, encodeFields, data)
		survivesARoundTrip(t, parseVersion, encodeFields, data)
		survivesARoundTrip(t, parsePublication, encodeFields, data)
	})
}

// An app's commits hold these, so a codec's type that is renamed would have deploys refused.
func TestCodecsKeepTheirDescriptions(t *testing.T) {
	type Order struct{ Item string }
	upgrade := func(item string) (Order, error) { return Order{item}, nil }
	for want, got := range map[string]string{
		"Order as json":      formatOf(codec.JSON[Order]()).description,
		"Order as exactJSON": formatOf(codec.ExactJSON[Order]()).description,
		"Order as versioned": formatOf(codec.Versioned(1, codec.JSON[Order](), codec.String(), upgrade)).description,
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
