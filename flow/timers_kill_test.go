package flow_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

const trailsLast = 40 * time.Second

// A record's value has a user, and an id that is unique.
var trails = newService("trails", func(app *flow.App, n siteNames) {
	byUser := flow.From(app, n.stream("steps")).Filter(notEnd).KeyBy(func(_, step string) string { return strings.Fields(step)[0] })
	fresh := byUser.DedupBy("fresh", time.Minute, itself)
	sorted, _ := fresh.Ordered("sorted", 5*time.Second)
	trail := flow.Aggregate("trail", sorted, concat, codec.String(), flow.Expire(trailsLast))
	trail.To(n.table("trails"))
	trail.Throttle("calm", 200*time.Millisecond).To(n.table("calm"))
	asText(flow.Count("counts", fresh, flow.Expire(trailsLast))).To(n.table("counts"))
})

func TestABacklogIsDedupedSortedExpiredAndThrottledThroughKills(t *testing.T) {
	s := newSite(t)
	steps, trailRows, calm, counts := s.stream("steps", 3), s.uncompacted("trails"), s.uncompacted("calm"), s.uncompacted("counts")
	random, all := rand.New(rand.NewPCG(1, 1)), make([]event, 3000)
	var records []*kgo.Record
	add := func(partition int32, key string, e event) {
		r := kafkatest.Record(steps.Name(), partition, key, e.value)
		r.Timestamp, records = e.at, append(records, r)
	}
	for i := range all {
		user := fmt.Sprint("user", random.IntN(20))
		all[i] = event{user, fmt.Sprint(user, " ", i, ";"), epoch.Add(time.Duration(i) * time.Second)}
	}
	for run := range slices.Chunk(all, 5) {
		for _, i := range random.Perm(len(run)) {
			for range 1 + random.IntN(2) { // a repeat may be in another partition
				add(random.Int32N(3), "server", run[i])
			}
		}
	}
	end := all[len(all)-1].at.Add(10 * time.Second) // so that some rows stay
	for partition := range int32(3) {
		add(partition, "end", event{value: "end", at: end})
	}

	s.Produce(records[:len(records)/3]...)
	app := s.launch(trails)
	for i, part := range [][]*kgo.Record{records[len(records)/3 : 2*len(records)/3], records[2*len(records)/3:]} {
		app.until("a part has left the app", func() bool { return len(s.Read(trailRows.Name())) > 500+1000*i })
		s.Produce(part...)
		app.kill(i)
	}

	changesOf := func(topic string) (changes []string) {
		for _, r := range s.Read(topic) {
			changes = append(changes, strings.TrimSuffix(string(r.Key)+"="+string(r.Value), "="))
		}
		return byKey(changes)
	}
	wantTrails := expiringChanges(all, trailsLast, end.Add(-5*time.Second), concat)
	wantCounts := expiringChanges(all, trailsLast, end, func(count, _ string) string {
		var n int
		_, _ = fmt.Sscan(count, &n) // a new row's is empty
		return fmt.Sprint(n + 1)
	})
	app.until("all changes have come", func() bool {
		return len(s.Read(trailRows.Name())) >= len(wantTrails) && len(s.Read(counts.Name())) >= len(wantCounts)
	})
	app.until("the throttled rows are the same", func() bool { return maps.Equal(s.Table(calm.Name()), s.Table(trailRows.Name())) })
	app.stop()
	equal(t, "the trails", changesOf(trailRows.Name()), wantTrails)
	equal(t, "the counts", changesOf(counts.Name()), wantCounts)
	equal(t, "some rows stay", len(s.Table(calm.Name())) > 0, true)
	equal(t, "few changes pass the throttle", len(s.Read(calm.Name())) < len(wantTrails)/4, true)
}
