package flow

import "github.com/goka/goka/internal/frame"

// ToTable is a stage that keeps each key's latest event. Of two from one partition that is the
// one with the higher offset, and otherwise the one with the later event time.
func (s *Stream[T]) ToTable(name string, options ...StageOption) *Table[T] {
	return tableOf[T](s.outlet.toTable(name, options))
}

// DeleteOn has each event of a stream delete its key's row in [Stream.ToTable], unless that row is the later of the two.
// The stream may be of any type. To delete on some of the table's own events, part those from the others with [Stream.Split].
func DeleteOn[T any](events *Stream[T]) StageOption { return deleteOn(events.outlet) }

func deleteOn(events *outlet) StageOption {
	return StageOption{func(s *stageSettings) { s.deletions = append(s.deletions, events) }}
}

func (o *outlet) toTable(name string, options []StageOption) result {
	s := newStage(o.app, name, "ToTable", o.format.description)
	s.takesDeletions = true
	events := o
	for _, deletions := range s.settings(options).deletions { // they share the inlet, and so keep their order with the rows
		events = merge(events, deletions.asDeletions())
	}
	in := s.takeStream("in", events)
	in.keepLater()
	return in.expireLatest(s.keepRows(in), options)
}

func (o *outlet) asDeletions() *outlet {
	out := newOutlet(o.provenance, o.format)
	o.then(func(f *frame.Frame, m message) { out.push(f, m.deletion()) })
	return out
}
