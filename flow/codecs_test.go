package flow

import (
	"reflect"
	"testing"

	"github.com/goka/goka/codec"
)

func survivesARoundTrip[T any](t *testing.T, c codec.Codec[T], data []byte) {
	t.Helper()
	decoded, err := c.Decode(data)
	if err != nil {
		return
	}
	encoded, err := c.Encode(decoded)
	if again, decodeErr := c.Decode(encoded); err != nil || decodeErr != nil || !reflect.DeepEqual(decoded, again) {
		t.Errorf("%s: %+v comes back as %+v: %v, %v", describe(c), decoded, again, err, decodeErr)
	}
}

func FuzzFields(f *testing.F) {
	const time = "\x09\x00\x00\x00\x00\x00\x00\x00\x07"
	for _, seed := range []string{"\x00\x02a", "\x02a\x02b", time + "\x01", "\x02a" + time + time + time + time, "\x02a\x00\x01\x02k\x02l"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text := codec.String()
		survivesARoundTrip(t, changeCodec(text), data)
		survivesARoundTrip(t, referringCodec(text), data)
		survivesARoundTrip(t, datedCodec(text), data)
		survivesARoundTrip(t, resultCodec(text), data)
		survivesARoundTrip(t, requestCodec(), data)
		survivesARoundTrip(t, answerCodec(text), data)
		survivesARoundTrip(t, publicationCodec(text), data)
	})
}

// An app's commits hold these, so a codec's type that is renamed would have deploys refused.
func TestCodecsKeepTheirDescriptions(t *testing.T) {
	type Order struct{ Item string }
	upgrade := func(item string) (Order, error) { return Order{item}, nil }
	for want, got := range map[string]string{
		"Order as json":      describe(codec.JSON[Order]()),
		"Order as exactJSON": describe(codec.ExactJSON[Order]()),
		"Order as versioned": describe(codec.Versioned(1, codec.JSON[Order](), codec.String(), upgrade)),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
