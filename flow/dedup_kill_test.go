package flow_test

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

var countsWithoutRepeats = newService("counts without repeats", func(app *flow.App, n siteNames) {
	visits := flow.From(app, n.stream("by-page"))
	flow.Count("all", visits)
	flow.Count("counts", visits.Dedup("fresh", time.Hour))
})

const rekeyingGraph = "rekeying graph"

// newRekeyer has no transactions, and commits so rarely that a kill has it send all again.
func newRekeyer(brokers []string, n siteNames, options ...goka.Option) (*goka.Processor, error) {
	byPage := n.stream("by-page")
	g := goka.Stateless(n.of("rekeyer")).EmitIDs().Output(byPage).Input(goka.On(n.stream("by-user"), func(ctx *goka.Context[goka.None], page string) error {
		ctx.Emit(byPage.Message(page, ctx.Key()))
		return nil
	}))
	return goka.NewProcessor(brokers, g, append(options, goka.WithCommitInterval(time.Hour))...)
}

func TestAnAppDropsWhatAGraphRepeatsAfterASIGKILL(t *testing.T) {
	s := newSite(t)
	byUser, byPage := s.stream("by-user", 3), s.stream("by-page", 2)
	visits, sent := map[string]int{}, 0
	visit := func(count int) {
		var records []*kgo.Record
		for end := sent + count; sent < end; sent++ {
			page := fmt.Sprint("page-", sent%97)
			records = append(records, kafkatest.Keyed(byUser.Name(), 3, fmt.Sprint("user-", sent%50), page))
			visits[page]++
		}
		s.Produce(records...)
	}
	app := s.launch(countsWithoutRepeats)
	launchGraph := func() *kafkatest.Process {
		return kafkatest.Program(t, rekeyingGraph, app.names.suffix, strings.Join(s.Brokers, ","), "member", "").Launch()
	}

	visit(2000)
	graph := launchGraph()
	graph.Until("all is sent", func() bool { return len(s.Read(byPage.Name())) == sent })
	equal(t, "the graph's exit code", graph.Signal(syscall.SIGKILL), -1)
	app.caughtUp().kill(0) // so the ids must outlast a crash of the app too

	repeats := int(s.Lag(app.names.of("rekeyer"), byUser.Name()))
	equal(t, "the graph has left work uncommitted", repeats > 0, true)
	visit(500)
	graph = launchGraph()
	graph.Until("all is sent again", func() bool { return len(s.Read(byPage.Name())) == sent+repeats })
	equal(t, "the graph's exit code", graph.Signal(os.Interrupt), 0)
	app.caughtUp().stop()

	want := map[string]string{}
	for page, count := range visits {
		want[page] = strconv.Itoa(count)
	}
	equal(t, "the counts", s.Table(s.name+".counts.table"), want)
	equal(t, "the counts without Dedup are right too", maps.Equal(s.Table(s.name+".all.table"), want), false)
}
