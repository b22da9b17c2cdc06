package topology

import (
	"slices"

	"github.com/goka/goka/internal/record"
)

// An Inbox is a topic that leads to one stage of an app. Only the app writes to it.
type Inbox struct {
	// Sources and Inboxes are the inputs whose handlers write to it. Its event time follows theirs.
	Sources, Inboxes []string

	// TakesRows says that it is sent a table's changes, of which its stage must miss none.
	TakesRows bool

	// LeadsToTimers says that this stage or a later one has timers, which wait for that time.
	LeadsToTimers bool

	// Upstream is set for the table of a join with a stream, which goes before the stream. It has all
	// inputs that the table's rows pass through, each after those that write to it.
	Upstream []string
}

// GoesFirst reports whether the other inputs of its stage wait for this one.
func (in *Input) GoesFirst() bool { return in.Inbox != nil && len(in.Inbox.Upstream) > 0 }

// Inner reports whether the input is a loop or an inbox. The processor then creates and purges it.
func (in *Input) Inner() bool { return in.Internal || in.Inbox != nil }

// Watched reports whether its driver must tell the engine how far others have come.
func (in *Input) Watched() bool { return in.Aligned() || len(in.PacedBy) > 0 }

// IsApp reports whether the plan is made of stages.
func (p *Plan) IsApp() bool { return len(p.Stages) > 0 }

// Graphs returns an app's stages, or else the plan itself.
func (p *Plan) Graphs() []*Plan {
	if p.IsApp() {
		return p.Stages
	}
	return []*Plan{p}
}

// Separately returns an app's stages, with a plan for each source. That is for a driver
// that gives one task all inputs of a plan, since sources do not share a watermark.
func (p *Plan) Separately() (plans []Plan) {
	for _, source := range p.Stages[0].Inputs {
		alone := *p.Stages[0]
		alone.Inputs = []Input{source}
		plans = append(plans, alone)
	}
	for _, stage := range p.Stages[1:] {
		plans = append(plans, *stage)
	}
	return plans
}

// IsStage reports whether the plan is part of an app.
func (p *Plan) IsStage() bool { return p.Inputs[0].Stage.Name != "" }

// Stage returns what an app's commits say of one of its inputs, or nothing if it has no such input.
func (p *Plan) Stage(input string) record.Stage {
	for _, stage := range p.Stages {
		if i := slices.Index(stage.InputNames(), input); i >= 0 {
			return stage.Inputs[i].Stage
		}
	}
	return record.Stage{}
}
