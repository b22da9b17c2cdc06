package codec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goka/goka/codec"
)

var (
	asList = codec.Versioned(1, codec.JSON[[]int64](), codec.Int64(), func(n int64) ([]int64, error) { return []int64{n}, nil })
	asText = codec.Versioned(10, codec.String(), asList, func(list []int64) (string, error) {
		if len(list) == 0 {
			return "", codec.ErrUnavailable
		}
		return fmt.Sprint("of ", list), nil
	})
)

func TestAVersionedCodecReadsEachEarlierVersion(t *testing.T) {
	for stored, want := range map[string]string{
		"7":                 "of [7]",
		"\x00goka/v1 [7,8]": "of [7 8]",
		"\x00goka/v10 a b":  "a b",
		"\x00goka/v10 ":     "",
		"\x00goka/v11 a":    "error: the value has version 11, which the codec of version 10 does not know: a newer version of the program wrote it",
		"\x00goka/v5 a":     "error: the value has version 5, which the codec of version 10 does not know",
		"\x00goka/v1 []":    "error: upgrade to version 10: unavailable for now",
		"x":                 `error: upgrade to version 10: upgrade to version 1: strconv.ParseInt: parsing "x": invalid syntax`,
	} {
		got, err := asText.Decode([]byte(stored))
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != want {
			t.Errorf("%q is read as %q, want %q", stored, got, want)
		}
	}
	if encoded, err := asText.Encode("a b"); string(encoded) != "\x00goka/v10 a b" || err != nil {
		t.Errorf("the stored format has changed: %q, %v", encoded, err)
	}
}

func TestAVersionMustRise(t *testing.T) {
	_, err := codec.Versioned(10, codec.String(), asText, func(s string) (string, error) { return s, nil }).Encode("")
	if err == nil || !strings.Contains(err.Error(), "version 10 must be above 10") {
		t.Error(err)
	}
}

func FuzzVersioned(f *testing.F) {
	for _, seed := range []string{"", "7", "\x00goka/v1 [1]", "\x00goka/v-1 ", "\x00goka/v10"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = asText.Decode([]byte(text)) // must not panic
		encoded, err := asText.Encode(text)
		if decoded, decodeErr := asText.Decode(encoded); decoded != text || err != nil || decodeErr != nil {
			t.Errorf("%q comes back as %q: %v, %v", text, decoded, err, decodeErr)
		}
	})
}
