package gokatest_test

import (
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/frame"
)

func TestAKeyRemembersEachEmitOnce(t *testing.T) {
	var digests, size int
	note := func(ctx *goka.Context[int64], _ string) error {
		frame.Use(ctx, "test", func(f *frame.Frame) error {
			digests, size = f.Seen.Digests(), f.Seen.Size()
			return nil
		})
		return nil
	}
	remember := func(id string, withKeyIndex bool) {
		tt := gokatest.New(t)
		gokatest.Start(tt, goka.Define("group", counts).Input(goka.On(out, note).Dedup(time.Hour)))
		m := out.Message("k", "").WithHeader("goka-id", []byte(id))
		if withKeyIndex {
			m = m.WithHeader("goka-key-index", []byte("0"))
		}
		tt.Send(m, out.Message("k", ""))
	}
	remember("t0123456789abcdef0123456789abcdef-1", true)
	equal(t, digests, 1)

	remember("f-7-134217728/5", false) // an index that takes as much room as one within a key
	one := size
	remember("f-7-1/5", true)
	equal(t, size, one)
}
