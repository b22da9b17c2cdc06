//go:build unix

package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/examples/nexmark/queries"
)

// TestMain lets the test's program serve as a contender's process.
func TestMain(m *testing.M) {
	if os.Getenv(jobVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func queryNamed(name string) queries.Query { return *scenarios[indexOf(name)].query }

func TestAQueryIsTimedAndChecked(t *testing.T) {
	c, err := connect("")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.close(); err != nil {
			t.Error(err)
		}
	})
	c.events = nexmarkEvents{count: 1000, partitions: 2, perSecond: 100}
	s := scenarios[indexOf("q1")]
	s.Messages, s.Partitions, s.contenders = c.events.count, c.events.partitions, s.contenders[1:2]
	began := time.Now()
	results, err := c.playQuery(t.Context(), s, 1)
	if err != nil {
		t.Fatal(err)
	}
	if r := results[0][0]; r.Outputs != 920 || r.First.Before(began) || !r.Last.After(r.First) {
		t.Errorf("a run that began at %v gave %+v, and should give 920 bids", began, r)
	}

	// The answer now lacks the last bid, so the same outputs have a row too many.
	c.events.decoded = c.events.decoded[:len(c.events.decoded)-1]
	defer func(before time.Duration) { outputPatience = before }(outputPatience)
	outputPatience = 0
	if _, err := c.playQuery(t.Context(), s, 1); err == nil || !strings.Contains(err.Error(), "of 919 rows it lacks 0 [], and it has 1 others") {
		t.Errorf("a run with a surplus row gave %v", err)
	}
}

func TestATallyKeepsEachKeysLastRowsOnlyForTables(t *testing.T) {
	outputs := []*kgo.Record{
		{Key: []byte("a"), Value: []byte(`{"x":1,"y":1,"z":1}`)},
		{Key: []byte("b"), Value: []byte(`{"x":2,"y":2,"z":2}`)},
		{Key: []byte("a"), Value: []byte(`[{"x":3,"y":3,"z":3},{"x":3,"y":3,"z":3}]`)},
		{Key: []byte("b")},
	}
	for _, c := range []struct {
		query     string
		keyedRows bool
		rows      []string
	}{
		{"q5", false, []string{"3 3 3", "2 2 2", "3 3 3", "1 1 1"}},
		{"q5", true, []string{"3 3 3", "3 3 3"}},
		{"q19", false, []string{"3 3 3", "3 3 3"}},
	} {
		got := newTally(queryNamed(c.query), c.keyedRows)
		for _, r := range outputs {
			if err := got.add(r); err != nil {
				t.Fatal(err)
			}
		}
		var right, wrong digest
		right.add(c.rows, 1)
		wrong.add(append(slices.Clone(c.rows[1:]), "3 3 4"), 1)
		if got.digest != right || got.digest == wrong {
			t.Errorf("%+v: %v", c, got.difference(c.rows, nil))
		}
	}
}

func TestARunEndsWhenItsLastOutputIsVisibleOnEveryPartition(t *testing.T) {
	var seen timeline
	for i, visible := range []map[int32]int64{{}, {}, {0: 9}, nil, {0: 9, 1: 5}, {0: 10, 1: 6}} {
		seen = append(seen, sample{time.Unix(int64(i), 0), visible, time.Duration(2*i) * time.Second, time.Duration(i) * time.Second})
	}
	r := result{First: time.Unix(1, 1)}
	if err := seen.complete(&r, map[int32]int64{0: 8, 1: 5}); err != nil || r.Last.Unix() != 4 || r.CPU != 6*time.Second || r.BrokerCPU != 3*time.Second {
		t.Errorf("got %+v and %v", r, err)
	}
	if err := seen.complete(&r, map[int32]int64{1: 7}); err == nil {
		t.Error("an output that no sample saw has been timed")
	}
}

func TestTheSummaryAndTheChartGiveTheRatiosToFlink(t *testing.T) {
	runs := func(peakMB float64, rates ...int) (all []result) {
		for _, rate := range rates {
			all = append(all, result{Messages: rate, Last: time.Time{}.Add(time.Second), PeakMB: peakMB})
		}
		return all
	}
	pair := []contender{{name: flink}, {name: "goka"}}
	ratios := slices.Concat(
		ratiosToFlink(scenario{name: "q1", contenders: pair}, [][]result{runs(1000, 10, 20, 10), runs(200, 90, 80, 70)}),
		ratiosToFlink(scenario{name: "q3", contenders: pair}, [][]result{runs(1000, 10), runs(100, 5)}))
	if r := ratios[0]; r.median != 8 || r.lowest != 4 || r.highest != 9 {
		t.Errorf("q1 has %+v", r)
	}
	var summary strings.Builder
	if err := summarize(&summary, ratios); err != nil || !strings.HasSuffix(summary.String(), "geometric mean 2.00, lowest 0.50 (q3); peak memory at most 0.20 (q1)\n") {
		t.Errorf("got %q and %v", &summary, err)
	}
	var drawn struct {
		Bars []struct {
			Height float64 `xml:"height,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(chart(ratios)), &drawn); err != nil || len(drawn.Bars) != 2 || int(drawn.Bars[0].Height/drawn.Bars[1].Height+0.5) != 16 {
		t.Errorf("the chart has %+v and %v", drawn, err)
	}
	if err := writeChart(filepath.Join(t.TempDir(), "empty.svg"), nil); err == nil {
		t.Error("a chart of nothing was drawn")
	}
}

func TestNexmarkStandsForTwelveQueriesAndAWrongNameIsRefused(t *testing.T) {
	if names, err := expand([]string{"count", "nexmark"}); err != nil || strings.Join(names, " ") != "count q1 q3 q4 q5 q7 q8 q9 q11 q15 q17 q19 q20" {
		t.Errorf("got %v and %v", names, err)
	}
	if _, err := expand([]string{"q1", "q2"}); err == nil || !strings.Contains(err.Error(), `"q2"`) {
		t.Errorf("got %v", err)
	}
}
