package codec_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/lossless"
)

type (
	profile struct {
		Visits int64    `json:"visits"`
		Pages  []string `json:"pages"`
	}
	line struct {
		Product      string
		Count, Cents int64
	}
	triple struct{ Auction, Bidder, Price int64 }
)

var kilobyteProfile = profile{7, slices.Repeat([]string{strings.Repeat("page ", 20)}, 10)}

// BenchmarkJSON sets the codec beside encoding/json.
func BenchmarkJSON(b *testing.B) {
	type numbers struct{ Auction, Bidder, Price, Time int64 }
	type bid struct {
		numbers
		Channel, URL, Extra string
	}
	event := []byte(`{"bid":{"auction":1100,"bidder":2001,"price":4731902,"channel":"channel-7301",` +
		`"url":"https://www.example.com/abcde/fghij/klmno/item.htm?query=1&channel_id=7301",` +
		`"time":1700000000123,"extra":"` + strings.Repeat("x", 63) + `"}}`)
	benchmarkJSON[struct{ Bid *numbers }](b, "part of a bid", event)
	benchmarkJSON[struct{ Bid *bid }](b, "bid", event)
	benchmarkJSON[map[string]any](b, "bid as a map", event)
	benchmarkJSON[triple](b, "three integers", encoded(b, triple{1100, 2001, 4731902}))
	benchmarkJSON[profile](b, "1 kB of texts", encoded(b, kilobyteProfile))
	benchmarkJSON[[]line](b, "10 kB of structs", encoded(b, slices.Repeat([]line{{"green tea", 2, 1250}}, 220)))
}

func encoded[T any](b *testing.B, v T) []byte {
	data, err := codec.JSON[T]().Encode(v)
	if err != nil {
		b.Fatal(err)
	}
	return data
}

func benchmarkJSON[T any](b *testing.B, name string, data []byte) {
	c := codec.JSON[T]()
	v, err := c.Decode(data)
	if err != nil {
		b.Fatal(err)
	}
	run := func(step string, do func()) {
		b.Run(name+"/"+step, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				do()
			}
		})
	}
	run("decode", func() { _, _ = c.Decode(data) })
	run("standard decode", func() { _ = json.Unmarshal(data, new(T)) })
	run("encode", func() { _, _ = c.Encode(v) })
	run("standard encode", func() { _, _ = json.Marshal(&v) })
}

// BenchmarkJSONState sets the search for unknown fields beside the other work on 1 kB of state that has none.
func BenchmarkJSONState(b *testing.B) {
	benchmarkState(b, "texts", kilobyteProfile)
	benchmarkState(b, "structs", slices.Repeat([]line{{"green tea", 2, 1250}}, 22))
}

func benchmarkState[T any](b *testing.B, name string, state T) {
	c, stored := codec.JSON[T](), encoded(b, state)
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
