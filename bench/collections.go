//go:build unix

package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/window"
)

// These contenders have large state under one key. They are timed only once it has grown to its size.

// holding gives a contender the size of its state, and the part of the input that it is timed on.
func (c contender) holding(size, timedFrom, timedTo int) contender {
	c.name = fmt.Sprintf("%s, %d", c.name, size)
	c.adjust = func(j *job) { j.Size, j.Untimed, j.Messages = size, timedFrom, timedTo }
	return c
}

// keepNewest appends to a map, drops its oldest entry, and reads the newest ten.
func keepNewest(ctx context.Context, j job) (result, error) {
	entries := goka.NewMap[int64]("entries", codec.Bytes())
	g := goka.Define(j.Group, goka.NewTable(j.Table, codec.Int64())).Keep(entries)
	return process(ctx, j, g, func(ctx *goka.Context[int64], value []byte) error {
		mine, at := entries.Of(ctx), ctx.Offset()
		mine.Put(at, value)
		mine.Delete(at - int64(j.Size))
		next := at
		for key, value := range mine.Backward() {
			if key != next || len(value) != j.ValueBytes {
				return fmt.Errorf("entry %d has %d bytes, and should be entry %d", key, len(value), next)
			}
			if next--; next == at-10 {
				break
			}
		}
		if mine.Len() != min(at+1, int64(j.Size)) {
			return fmt.Errorf("the map has %d entries after offset %d", mine.Len(), at)
		}
		return nil
	}, nil)
}

// joinHalves joins the even offsets with the odd ones of the same millisecond. The grace decides how many are buffered.
func joinHalves(ctx context.Context, j job) (result, error) {
	type state = window.JoinState[[]byte, []byte]
	matches := 0
	joiner, err := window.NewJoiner(window.Join[[]byte, []byte]{
		Grace:   time.Duration(j.Size) * messageInterval,
		OnMatch: func(goka.Event, []byte, []byte) error { matches++; return nil },
	})
	if err != nil {
		return result{}, err
	}
	g := goka.Define(j.Group, goka.NewTable(j.Table, window.JoinCodec(codec.Bytes(), codec.Bytes()))).OnTimer(joiner.OnTimer)
	return process(ctx, j, g, func(ctx *goka.Context[state], value []byte) error {
		if ctx.Offset()%2 == 0 {
			return joiner.OnLeft(ctx, value)
		}
		return joiner.OnRight(ctx, value)
	}, func(*goka.Processor) (string, error) { return fmt.Sprint(matches, " matches"), nil })
}

// countDistinct gives each message a new id to be remembered by.
func countDistinct(ctx context.Context, j job) (result, error) {
	var ids int64
	nextID := func([]byte) string { ids++; return strconv.FormatInt(ids, 10) }
	return process(ctx, j, goka.Define(j.Group, goka.NewTable(j.Table, codec.Int64())), func(ctx *goka.Context[int64], _ []byte) error {
		ctx.SetValue(ctx.Value() + 1)
		return nil
	}, nil, func(in goka.Input[int64, []byte]) goka.Input[int64, []byte] { return in.DedupBy(time.Hour, nextID) })
}
