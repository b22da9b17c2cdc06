package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

func TestAnAppWithASourceByPatternIsDescribedAndResetAfterATopicHasGone(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, kafkatest.New(t))
	gone := p.Create(p.Name("gone"), 1)
	app := flow.NewApp(p.name)
	events := flow.From(app, goka.NewStreamPattern(regexp.QuoteMeta(p.input)+"|"+regexp.QuoteMeta(gone), codec.String()))
	flow.Count("updates", flow.Count("counts", events).Updates())
	kafkatest.Must(t, p.runApp(app))
	wantText(t, p.tool("describe", p.name), p.input+" 1", gone+" 0", p.own("counts.in")+" in use")

	p.Delete(gone)
	kafkatest.Eventually(t, "the brokers have dropped its commits", func() bool { return len(p.Committed(p.name, gone)) == 0 })
	equal(t, "the deleted topic is listed", strings.Contains(p.tool("describe", p.name), gone), false)
	p.tool(p.reset()...)
	kafkatest.Must(t, p.runApp(app))
	p.wantCounts("4", "2")

	p.tool(p.reset("-empty-app")...)
	equal(t, "the app's own topics", p.existing(ownParts...), nil)
	kafkatest.Must(t, p.runApp(app))
	p.wantCounts("2", "1")
}
