package window_test

import (
	"encoding/xml"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/window"
)

func TestAWindowTableWithAJSONCodecFailsItsFirstMessage(t *testing.T) {
	t.Parallel()
	counts, err := window.NewAggregator(window.Aggregation[event, int64]{
		Windows: window.Tumbling(time.Hour),
		Add:     func(n int64, _ event) int64 { return n + 1 },
		OnClose: func(goka.Event, window.Result[int64]) error { return nil },
	})
	must(t, err)
	table := goka.NewTable("counts-table", codec.JSON[window.State[int64]]())
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("counts", table).Input(goka.On(events, counts.OnMessage)).OnTimer(counts.OnTimer))
	failsWith(t, tt.Try(event{Key: "a"}.message()), "window.Codec")
}

func TestGenericEncodersRefuseWindowState(t *testing.T) {
	t.Parallel()
	type nested struct {
		Windows window.State[int64]
	}
	_, err := codec.JSON[nested]().Encode(nested{})
	failsWith(t, err, "window.Codec")
	_, err = xml.Marshal(nested{})
	failsWith(t, err, "window.Codec")
	_, err = codec.JSON[window.JoinState[string, string]]().Encode(window.JoinState[string, string]{})
	failsWith(t, err, "window.JoinCodec")
}

func TestWindowStateThatWasStoredAsJSONStillOpens(t *testing.T) {
	t.Parallel()
	state, err := codec.JSON[window.State[int64]]().Decode([]byte("{}"))
	must(t, err)
	equal(t, "open windows", len(state.Open()), 0)
}
