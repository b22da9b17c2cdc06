// Package window aggregates a stream over tumbling, hopping, sliding, session, calendar
// or count windows, and joins two streams by key and time.
//
//	var table = goka.NewTable("hourly-table", window.Codec(codec.Int64()))
//
//	counts, err := window.NewAggregator(window.Aggregation[Click, int64]{
//		Windows: window.Tumbling(time.Hour),
//		Grace:   time.Minute,
//		Add:     func(n int64, _ Click) int64 { return n + 1 },
//		OnClose: publish,
//	})
//	g := goka.Define("hourly", table).Input(goka.On(clicks, counts.OnMessage)).OnTimer(counts.OnTimer)
//
// A key's open windows, or its join buffer, are kept in the graph's table,
// and so have the table's guarantees. Times are kept in milliseconds.
package window
