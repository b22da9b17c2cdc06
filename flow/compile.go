package flow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

func (app *App) compile() (topology.Plan, error) {
	err := errors.Join(app.mistakes...)
	if err == nil && app.compiled == nil {
		app.compiled, err = app.link()
	}
	if err != nil {
		return topology.Plan{}, fmt.Errorf("app %q: %w", app.name, err)
	}
	return *app.compiled, nil
}

// link makes the stages' plans, and tells each input how it hangs together with the others.
func (app *App) link() (*topology.Plan, error) {
	whole := &topology.Plan{Group: app.name, Changeable: slices.Clone(app.changeable)}
	planned := map[*input]*topology.Input{}
	for _, s := range app.stages {
		p, err := s.plan()
		if err != nil {
			return nil, fmt.Errorf("stage %s: %w", s.name, err)
		}
		for i, in := range s.inputs {
			planned[in] = &p.Inputs[i]
			in.describeIn(planned[in], p.Table)
		}
		whole.Stages = append(whole.Stages, &p)
	}
	// Only the sources look at the wall clock. The stages follow them.
	sources := &whole.Stages[0].Time
	sources.AdvanceWhenIdle, sources.Ordered = app.advanceWhenIdle, sources.Ordered || app.advanceWhenIdle
	for i, s := range app.stages {
		if whole.Stages[i].Time.OnTimer != nil {
			s.pace(planned)
		}
	}
	for in := range planned {
		if in.goesFirst { // a source that paused for the join's results would never catch up
			for _, before := range upstream(in.senders(), true) {
				planned[before].PacedBy = nil
			}
		}
	}
	return whole, markInboxes(whole)
}

func (in *input) describeIn(planned *topology.Input, table *topology.Topic) {
	planned.Stage, planned.Writes = record.Stage{Name: in.stage.name}, in.writes
	if table == nil {
		return
	}
	planned.Stage.Table, planned.Stage.Keeps, planned.Stage.Reads = table.Name, in.stage.keeps, in.format.description
	planned.Stage.Branch = in.branch
	planned.Inbox = &topology.Inbox{TakesRows: in.takesRows}
	for _, sender := range in.senders() {
		if sender.isSource() {
			planned.Inbox.Sources = append(planned.Inbox.Sources, sender.name())
		} else {
			planned.Inbox.Inboxes = append(planned.Inbox.Inboxes, sender.name())
		}
	}
	if in.goesFirst {
		planned.Inbox.Upstream = topicsOf(upstream(in.senders(), true))
	}
	// A message keeps its event time in its timestamp, but only the senders' commits move the watermark.
	planned.Paces, planned.EventTime = false, func(*record.Record) topology.Timed { return topology.Timed{} }
}

// senders returns the inputs that an inlet's event time follows.
func (in *input) senders() (senders []*input) {
	for _, e := range in.edges {
		if !e.timeless {
			senders = append(senders, e.sender)
		}
	}
	return senders
}

// pace keeps the sources of a stage with timers from running far ahead of it, or all windows in between would be open at once.
func (s *stage) pace(planned map[*input]*topology.Input) {
	for _, in := range upstream(s.inputs, false) {
		if p := planned[in]; in.isSource() {
			p.PacedBy = append(p.PacedBy, s.inputs[0].name())
		} else {
			p.Inbox.LeadsToTimers = true
		}
	}
}

// upstream returns some inputs and all that lead to them, each after its senders.
// A table that is joined with a stream has no say in the results' event time, and is left out unless withTables is set.
func upstream(last []*input, withTables bool) (all []*input) {
	var add func([]*input)
	add = func(inputs []*input) {
		for _, in := range inputs {
			if !slices.Contains(all, in) && (withTables || !in.goesFirst) {
				add(in.senders())
				all = append(all, in)
			}
		}
	}
	add(last)
	return all
}

func topicsOf(inputs []*input) (topics []string) {
	for _, in := range inputs {
		topics = append(topics, in.name())
	}
	return topics
}

// maxFeedsBytes leaves room for the rest of a commit's metadata, of which brokers take 4 kB by default.
const maxFeedsBytes = 2000

// markInboxes tells the stages which of their outputs are inboxes. It refuses a topic that two of them read, since the group has one offset for it.
func markInboxes(whole *topology.Plan) error {
	readers, isTable := map[string]string{}, map[string]bool{}
	for _, p := range whole.Stages {
		name, read := p.Inputs[0].Stage.Name, append(p.InputNames(), topology.Names(p.Copies()...)...)
		if p.Table != nil {
			read, isTable[p.Table.Name] = append(read, p.Table.Name), true
		}
		for _, topic := range read {
			if other, taken := readers[topic]; taken {
				return fmt.Errorf("topic %s is read by both %s and %s: bring it into the app once, and use that in both places", topic, other, name)
			}
			readers[topic] = name
		}
	}
	for _, p := range whole.Stages {
		for i, out := range p.Outputs {
			if isTable[out.Name] {
				return fmt.Errorf("topic %s is the table of stage %s, and nothing else may write to it", out.Name, readers[out.Name])
			}
			p.Outputs[i].IsInbox = whole.Stage(out.Name).Table != ""
		}
		for i, in := range p.Inputs {
			inboxes := slices.DeleteFunc(slices.Clone(in.Writes), func(topic string) bool { return whole.Stage(topic).Table == "" })
			p.Inputs[i].Stage.Feeds = strings.Join(slices.Compact(slices.Sorted(slices.Values(inboxes))), " ")
			if len(p.Inputs[i].Stage.Feeds) > maxFeedsBytes {
				return fmt.Errorf("topic %s leads to %d inboxes, whose names take over %d bytes and would not fit its commits", in.Name, len(inboxes), maxFeedsBytes)
			}
		}
	}
	return nil
}
