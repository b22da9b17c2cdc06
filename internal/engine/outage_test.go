package engine

import (
	"slices"
	"testing"
	"time"

	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// afterAnOutage has a key whose value expired while the brokers were out of reach for four minutes.
func afterAnOutage(t *testing.T, handle func(*frame.Frame) error) (begun *task, now *time.Time) {
	now = new(time.UnixMilli(1e9))
	begun = begunTask(t, topology.Node{
		Table:  &topology.Topic{Name: "table", TimeToLive: time.Minute},
		Inputs: []topology.Input{{Dated: true, Handle: handle}},
		Time:   eventtime.Settings{Ordered: true, IdleTimeout: time.Minute, AdvanceWhenIdle: true},
	}, func() time.Time { return *now })
	if err := begun.handle(begun.inputs[0], &record.Record{Key: []byte("k"), Value: []byte("v"), Timestamp: *now}, nil); err != nil {
		t.Fatal(err)
	}
	begun.sawEnds(EndsSeen{Inputs: []int64{1}, Changelogs: []int64{0}, At: *now, Since: *now})
	*now = now.Add(4 * time.Minute)
	return begun, now
}

func TestAnOutageIsNotIdleness(t *testing.T) {
	task, now := afterAnOutage(t, func(*frame.Frame) error { return nil })
	back := *now
	for _, c := range []struct{ after, advanced time.Duration }{{0, 0}, {time.Minute, 0}, {61 * time.Second, time.Second}} {
		task.sawEnds(EndsSeen{Inputs: []int64{1}, Changelogs: []int64{0}, At: back.Add(c.after), Since: back})
		if got := task.nodes[0].clock.Watermark() - 1e9; got != c.advanced.Milliseconds() {
			t.Errorf("%s after the outage the watermark has advanced by %d ms", c.after, got)
		}
	}
}

func TestAMessageThatWaitedOutAnOutageStillFindsItsValue(t *testing.T) {
	var found []string
	task, _ := afterAnOutage(t, func(f *frame.Frame) error {
		found = append(found, string(f.State))
		return f.Put([]byte("live"))
	})
	if err := task.handle(task.inputs[0], &record.Record{Key: []byte("k"), Value: []byte("v"), Offset: 1}, nil); err != nil || !slices.Equal(found, []string{"", "live"}) {
		t.Error(found, err)
	}
}
