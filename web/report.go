package web

import (
	"time"

	"github.com/goka/goka/internal/stats"
)

// These types are the inspector's JSON. Fields may be added, but none may change or go.
// Text is printable, lists are never null, and a null number is not known yet.

type report struct {
	Verdict      verdict           `json:"verdict"`
	RateSeconds  float64           `json:"rateSeconds"`
	Processors   []processorReport `json:"processors"`
	Views        []viewReport      `json:"views"`
	Emitters     []emitterReport   `json:"emitters"`
	LookupTables []string          `json:"lookupTables"`
}

type probeReport struct {
	Unhealthy string `json:"unhealthy"`
	Unready   string `json:"unready"`
}

type processorReport struct {
	Group string `json:"group"`
	probeReport
	Tone              string            `json:"tone"` // of its worst finding
	Running           bool              `json:"running"`
	ExactlyOnce       bool              `json:"exactlyOnce"`
	Commits           int64             `json:"commits"`
	FailedCommits     int64             `json:"failedCommits"`
	CommitWaitSeconds float64           `json:"commitWaitSeconds"`
	Rebalances        int64             `json:"rebalances"`
	Graph             graphReport       `json:"graph"`
	Partitions        []partitionReport `json:"partitions"`
	Writes            []writesReport    `json:"writes"`
	Errors            []errorReport     `json:"errors"`
}

type graphReport struct {
	Inputs         []string `json:"inputs"`
	InputPatterns  []string `json:"inputPatterns"`
	Joins          []string `json:"joins"`
	Lookups        []string `json:"lookups"`
	Outputs        []string `json:"outputs"`
	OutputPatterns []string `json:"outputPatterns"`
	Table          string   `json:"table"`
	Loop           string   `json:"loop"`

	Stages []stageReport `json:"stages,omitempty"` // only an app has any
}

type stageReport struct {
	Name   string   `json:"name"`
	Topic  string   `json:"topic"`
	Reads  []string `json:"reads"`
	Writes []string `json:"writes"`

	Routes map[string]string `json:"routes"` // by inlet, whose name is a topic's and so printable
}

type partitionReport struct {
	Topic           string        `json:"topic"`
	Partition       int32         `json:"partition"`
	State           string        `json:"state"`
	Pace            string        `json:"pace"`
	Reason          string        `json:"reason"`
	WaitingFor      string        `json:"waitingFor"`
	UnmarkedSeconds float64       `json:"unmarkedSeconds"`
	Lag             *int64        `json:"lag"`
	LagSeconds      float64       `json:"lagSeconds"`
	Rate            *float64      `json:"rate"`
	DeadLetterRate  *float64      `json:"deadLetterRate"`
	Restored        int64         `json:"restored"`
	ToRestore       int64         `json:"toRestore"`
	Timers          int64         `json:"timers"`
	Inputs          []inputReport `json:"inputs"`

	// These are for the verdict.
	cause  cause
	recent stats.Outcomes
}

type inputReport struct {
	Topic          string  `json:"topic"`
	Chained        bool    `json:"chained,omitzero"`
	End            *int64  `json:"end"`
	Fetched        *int64  `json:"fetched"`
	Marked         *int64  `json:"marked"`
	Committed      *int64  `json:"committed"`
	Paused         bool    `json:"paused"`
	StalledSeconds float64 `json:"stalledSeconds"`
	Handled        int64   `json:"handled"`
	Failures       int64   `json:"failures"`
	DeadLetters    int64   `json:"deadLetters"`
	Late           int64   `json:"late"`
}

type writesReport struct {
	Topic          string   `json:"topic"`
	Acknowledged   int64    `json:"acknowledged"`
	Unacknowledged int64    `json:"unacknowledged"`
	Failed         int64    `json:"failed"`
	Rate           *float64 `json:"rate"`
	StalledSeconds float64  `json:"stalledSeconds"`
}

type errorReport struct {
	At    time.Time `json:"at"`
	Text  string    `json:"text"`
	Count int64     `json:"count"`
}

type viewReport struct {
	Table string `json:"table"`
	probeReport
	State string `json:"state"`
	Lag   int64  `json:"lag"`
}

type emitterReport struct {
	probeReport
	Writes []writesReport `json:"writes"`
}

type lookupReport struct {
	Key       string `json:"key"`
	Found     bool   `json:"found"`
	Value     string `json:"value"`
	Truncated bool   `json:"truncated"`

	Collections []collectionReport `json:"collections,omitzero"`
}

type collectionReport struct {
	Name    string        `json:"name"`
	Type    string        `json:"type"`
	Length  int64         `json:"length"`
	Entries []entryReport `json:"entries"`
	Next    string        `json:"next,omitzero"` // what asks for the next page
}

type entryReport struct {
	Key       string `json:"key"`
	Value     string `json:"value"`
	Truncated bool   `json:"truncated"`
}

// add puts a snapshot into the report.
func (r *report) add(s stats.Snapshot, trends reading) {
	probes := probeReport{printable(s.Unhealthy), printable(s.Unready)}
	switch {
	case s.Processor != nil:
		r.Processors = append(r.Processors, describeProcessor(s.Processor, probes, trends))
	case s.View != nil:
		r.Views = append(r.Views, viewReport{printable(s.View.Table), probes, s.View.State, s.View.Lag})
	case s.Emitter != nil:
		r.Emitters = append(r.Emitters, emitterReport{probes, describeWrites(s.Emitter.Writes, trends)})
	}
}

func describeProcessor(p *stats.Processor, probes probeReport, trends reading) processorReport {
	return processorReport{
		Group: printable(p.Group), probeReport: probes, Running: p.Running, ExactlyOnce: p.ExactlyOnce,
		Commits: p.Commits, FailedCommits: p.FailedCommits, CommitWaitSeconds: p.CommitWait.Seconds(), Rebalances: p.Rebalances,
		Graph:      describeGraph(p.Graph),
		Partitions: each(p.Partitions, func(part stats.Partition) partitionReport { return describePartition(p, part, trends) }),
		Writes:     describeWrites(p.Writes, trends),
		Errors:     each(p.Errors, func(e stats.Error) errorReport { return errorReport{e.At.UTC(), printable(e.Text), e.Count} }),
	}
}

func describeGraph(g stats.Graph) graphReport {
	return graphReport{
		Inputs: each(g.Inputs, printable), Joins: each(g.Joins, printable), Lookups: each(g.Lookups, printable),
		InputPatterns: each(g.InputPatterns, printable), Outputs: each(g.Outputs, printable), OutputPatterns: each(g.OutputPatterns, printable),
		Table: printable(g.Table), Loop: printable(g.Loop),
		Stages: each(g.Stages, func(s stats.Stage) stageReport {
			return stageReport{printable(s.Name), printable(s.Topic), each(s.Reads, printable), each(s.Writes, printable), s.Routes}
		}),
	}
}

func describePartition(owner *stats.Processor, p stats.Partition, trends reading) partitionReport {
	r := partitionReport{
		Topic: printable(p.Topic), Partition: p.Number, State: p.State,
		WaitingFor: p.WaitingFor, UnmarkedSeconds: p.UnmarkedFor.Seconds(), LagSeconds: p.Lag.Seconds(),
		Restored: p.Restored, ToRestore: p.ToRestore, Timers: p.Timers,
		Inputs: each(p.Inputs, describeInput),
	}
	r.cause, r.Reason = diagnose(owner, p)
	r.Pace = paceOf(r.cause)
	var handled, dead, lag int64
	for _, in := range p.Inputs {
		handled, dead = handled+in.Handled, dead+in.DeadLetters
		if behind, known := in.Lag(); known {
			lag += behind
			r.Lag = &lag
		}
	}
	r.Rate = trends.follow("handled", p.Topic, p.Number, handled).rate
	r.DeadLetterRate, r.recent = trends.follow("dead", p.Topic, p.Number, dead+p.DeadFirings).rate, p.Recent
	return r
}

func describeInput(in stats.Input) inputReport {
	return inputReport{
		Topic: printable(in.Topic), Chained: in.Chained, Paused: in.Paused, StalledSeconds: in.StalledFor.Seconds(),
		End: offset(in.End), Fetched: offset(in.Fetched), Marked: offset(in.Marked), Committed: offset(in.Committed),
		Handled: in.Handled, Failures: in.Failures, DeadLetters: in.DeadLetters, Late: in.Late,
	}
}

func describeWrites(w stats.Writes, trends reading) []writesReport {
	return each(w.Topics, func(t stats.TopicWrites) writesReport {
		r := writesReport{
			Topic: printable(t.Topic), Acknowledged: t.Acknowledged, Unacknowledged: t.Unacknowledged, Failed: t.Failed,
			Rate: trends.follow("acknowledged", t.Topic, 0, t.Acknowledged).rate,
		}
		if t.Unacknowledged > 0 { // a series of its own, so that idle time does not count
			if waiting := trends.follow("waiting", t.Topic, 0, t.Acknowledged); waiting.still >= stalledAfter {
				r.StalledSeconds = waiting.still.Seconds()
			}
		}
		return r
	})
}

func offset(n int64) *int64 {
	if n < 0 {
		return nil
	}
	return &n
}

// each maps a list to one that is never nil, which JSON would show as null.
func each[A, B any](list []A, convert func(A) B) []B {
	converted := make([]B, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
