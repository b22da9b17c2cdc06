package flow_test

import (
	"testing"

	"github.com/goka/goka/flow"
)

func TestAnAppWithoutTablesOrCommitsSaysSo(t *testing.T) {
	s := newSite(t)
	events := s.stream("events", 1)
	s.send(events.Message("k", "v"))
	app := flow.NewApp(s.name)
	flow.From(app, events).To(s.output("out"))
	p := s.start(app)
	p.caughtUp()
	equal(t, "warned", p.log.Has("the group starts with no commit"), true)
}
