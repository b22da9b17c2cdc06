package flow_test

import (
	"fmt"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
)

// Only one side of the first join has fanned out. If the results of that side alone made a trip, those of the other would overtake them.
func TestAJoinsResultsKeepTheirOrderWhicheverSideHasChanged(t *testing.T) {
	forSeeds(t, 8, func(t *testing.T, r trial) {
		app, text := flow.NewApp("app"), codec.String()
		latest := flow.FlatMap(flow.From(app, clicks), func(_, click string) []string { return []string{click} }, text).ToTable("latest")
		joined := flow.JoinTables("joined", latest, flow.FromTable(app, regions), innerPair, text)
		referred := flow.JoinForeign("referred", flow.FromTable(app, rows), joined, byValue, byValue, text)
		messages, want := []goka.Message{}, map[string]string{}
		for i := range 6 {
			key := fmt.Sprint("k", i)
			messages, want[key] = append(messages, rows.Message(key, key), regions.Message(key, "old")), "click+new"
		}
		for i := range 6 {
			key := fmt.Sprint("k", i)
			messages = append(messages, clicks.Message(key, "click"), regions.Message(key, "new"))
		}
		r.play(app, messages)
		equal(t, "referred", viewed(t, r.Tester, referred.Topic()), want)
	})
}
