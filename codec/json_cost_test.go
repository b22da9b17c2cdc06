package codec_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/lossless"
)

// BenchmarkJSONState sets the search for unknown fields beside the other work on 1 kB of state that has none.
func BenchmarkJSONState(b *testing.B) {
	type profile struct {
		Visits int64
		Pages  []string
	}
	type line struct {
		Product      string
		Count, Cents int64
	}
	benchmarkState(b, "texts", profile{7, slices.Repeat([]string{strings.Repeat("page ", 20)}, 10)})
	benchmarkState(b, "structs", slices.Repeat([]line{{"green tea", 2, 1250}}, 22))
}

func benchmarkState[T any](b *testing.B, name string, state T) {
	c := codec.JSON[T]()
	stored, err := c.Encode(state)
	if err != nil {
		b.Fatal(err)
	}
	b.Run(name+"/decode and encode", func(b *testing.B) {
		for b.Loop() {
			v, _ := c.Decode(stored)
			_, _ = c.Encode(v)
		}
	})
	b.Run(name+"/search", func(b *testing.B) {
		for b.Loop() {
			_, _ = lossless.KeepUnknownFields(c, stored, stored)
		}
	})
}
