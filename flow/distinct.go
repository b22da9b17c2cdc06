package flow

import (
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/topology"
)

// CountDistinct is a stage that counts the different ids among each key's events, exactly. A key may have any
// number. Later steps are told only when a count rises. Within windows, use [window.CountDistinct].
func CountDistinct[T any](name string, s *Stream[T], idOf func(event T) string, options ...StageOption) *Table[int64] {
	s.outlet.needs(idOf)
	return tableOf[int64](countDistinct(name, s.outlet, func(event any) string { return idOf(as[T](event)) }, options))
}

var (
	// onlyID is the format of an event of which nothing else is needed.
	onlyID = &format{description: "ids"}

	// seenIDs go when their key's count does.
	seenIDs = keptMap{collections.Declaration{Name: collections.PartOfValue + "ids", Type: collections.StringMap}}
)

func countDistinct(name string, events *outlet, idOf func(any) string, options []StageOption) result {
	ids := &outlet{provenance: events.provenance, format: onlyID}
	events.then(func(f *frame.Frame, m message) {
		m.payload = payload{encoded: append([]byte{}, idOf(m.value)...), format: onlyID}
		ids.push(f, m)
	})
	s := newStage(events.app, name, "CountDistinct", numbers.description)
	s.gathers = true
	in := s.takeStream("in", ids)
	out := s.result(numbers, in)
	in.takeRuns(out)
	in.newPartial = func() topology.Partial { return sentIDs{} }
	in.bind(func(f *frame.Frame, m message) {
		var count int64 // stays zero if the ids are known
		seenIDs.change(f, func(seen collections.Collection) {
			add := func(m message) (isNew bool) {
				id := string(m.encoded)
				if isNew = seen.Get(id) == nil; isNew {
					seen.PutNew(id, nil)
				}
				return isNew
			}
			if in.each(f, m, add) {
				count = seen.Len()
			}
		})
		if count > 0 && f.Err == nil {
			out.replace(f, count)
		}
	})
	return in.expireSums(out, options)
}
