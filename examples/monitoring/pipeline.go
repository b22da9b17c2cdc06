package main

import (
	"fmt"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/window"
)

type sale struct {
	At    time.Time
	Cents int64
}

// takings are a shop's sales in one window.
type takings struct {
	Start time.Time
	Cents int64
}

// All are keyed by shop.
var (
	sales         = goka.NewStream("sales", codec.JSON[sale]())
	rejected      = goka.NewStream("rejected-sales", codec.Bytes())
	openWindows   = goka.NewTable("takings-table", window.Codec(codec.Int64()))
	latestTakings = goka.NewTable("latest-takings", codec.JSON[takings]())
)

// graph adds up each shop's sales. The windows are short, so that timers fire from the start.
func graph() (*goka.Graph[window.State[int64]], error) {
	totals, err := window.NewAggregator(window.Aggregation[sale, int64]{
		Windows: window.Tumbling(time.Second),
		Grace:   500 * time.Millisecond,
		Add:     func(cents int64, s sale) int64 { return cents + s.Cents },
		OnClose: func(e goka.Event, r window.Result[int64]) error {
			e.Emit(latestTakings.Message(e.Key(), takings{r.Start, r.Value}))
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	onSale := func(ctx *goka.Context[window.State[int64]], s sale) error {
		if s.Cents <= 0 {
			return fmt.Errorf("a sale of %d cents", s.Cents)
		}
		return totals.OnMessage(ctx, s)
	}
	return goka.Define("takings", openWindows).
		Input(goka.On(sales, onSale).EventTime(func(s sale) time.Time { return s.At })).
		OnTimer(totals.OnTimer).
		OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(rejected) }).
		Output(latestTakings, rejected), nil
}
