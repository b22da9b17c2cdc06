package gokatest_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/gokatest"
)

// arrivals returns the order in which a stage gets the letters of two sources. Those of the second take a trip.
func arrivals(t *testing.T, direct, rekeyed string, options ...gokatest.Option) string {
	first, second := goka.NewStream("first", codec.String()), goka.NewStream("second", codec.String())
	app := flow.NewApp("race")
	all := flow.From(app, first).Merge(flow.From(app, second).KeyBy(func(string, string) string { return "key" }))
	seen := flow.Aggregate("seen", all, func(seen, letter string) string { return seen + letter }, codec.String())
	tt := gokatest.New(t, options...)
	gokatest.StartApp(tt, app)

	var messages []goka.Message
	for _, letter := range direct {
		messages = append(messages, first.Message("key", string(letter)))
	}
	for _, letter := range rekeyed {
		messages = append(messages, second.Message("other", string(letter)))
	}
	tt.Send(messages...)
	return gokatest.Values(tt, seen.Topic())["key"]
}

func TestAShuffledDeliveryShowsEachOrderThatKeepsThePartitions(t *testing.T) {
	found := map[string]bool{}
	for seed := range uint64(200) {
		found[arrivals(t, "ab", "xy", gokatest.WithShuffledDelivery(seed))] = true
	}
	if got, want := slices.Sorted(maps.Keys(found)), strings.Fields("abxy axby axyb xaby xayb xyab"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := arrivals(t, "ab", "xy"); got != "abxy" {
		t.Errorf("without the option, got %s", got)
	}
}

func TestAShuffledDeliveryRepeatsWithItsSeedAndCanLeaveAPartitionFarBehind(t *testing.T) {
	direct, rekeyed, overtaken := strings.Repeat("a", 20), strings.Repeat("x", 20), false
	for seed := range uint64(40) {
		got := arrivals(t, direct, rekeyed, gokatest.WithShuffledDelivery(seed))
		if again := arrivals(t, direct, rekeyed, gokatest.WithShuffledDelivery(seed)); again != got {
			t.Fatalf("seed %d gives %s, and then %s", seed, got, again)
		}
		overtaken = overtaken || got == rekeyed+direct
	}
	if !overtaken {
		t.Error("with no seed do all the later messages come first")
	}
}
