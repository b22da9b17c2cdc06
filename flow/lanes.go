package flow

import (
	"cmp"
	"math"
	"slices"

	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// A lane is a way to an inlet on which messages keep their order: one partition of a source or of a
// stage, and those of the stages that have only relayed them since. Between lanes, the order of arrival is luck.
//
// lanes gives an inlet's messages their [arrival]. One that is what the inlet would assume needs no header, and that
// is so for a source which is partitioned like the stage. So the lanes of the first sender are its partitions' numbers.
type lanes struct {
	first  string   // the topic of that source, or the table of that stage
	relays []string // the tables of the senders that relay

	// ofTable is the source whose rows or change events the inlet takes, or nil.
	ofTable *input
}

// An arrival says where a message comes from, and when it was written there. Its partitions are lanes.
type arrival struct {
	record.Placement
	home int32 // of its key in a source table; any other message is at home in its lane
}

func (a arrival) isStray() bool { return a.Partition != a.home }

// trackLanes follows the declaration of the inlet's senders.
func (in *input) trackLanes() *lanes {
	if in.lanes != nil || len(in.edges) == 0 {
		return in.lanes
	}
	in.lanes = &lanes{first: in.edges[0].sender.senderName()}
	for _, e := range in.edges {
		if e.sender.relays {
			e.sender.trackLanes()
			in.lanes.relays = append(in.lanes.relays, e.sender.senderName())
		}
	}
	return in.lanes
}

func (in *input) senderName() string {
	if in.isSource() {
		return in.name()
	}
	return in.stage.table()
}

// hasOneLane reports whether all of a key's messages come by the same lane.
func (in *input) hasOneLane() bool {
	return !slices.ContainsFunc(in.edges, func(e edge) bool {
		return e.key != topology.SameKey || e.sender.relays || e.sender.stage != in.edges[0].sender.stage
	})
}

// mark follows the emit of a message to the inlet.
func (l *lanes) mark(f *frame.Frame, m message) {
	a := l.arrivalOf(f, m)
	if a != assumedArrival(f.Emits[len(f.Emits)-1].Partition, record.Millis(m.at), m) {
		f.Fail(f.AddHopHeader(record.Header{Key: record.LaneHeader, Value: a.encode(record.Millis(m.at))}))
	}
}

func (l *lanes) arrivalOf(f *frame.Frame, m message) arrival {
	sender, offset := cmp.Or(f.Targets.Table, f.Input.Topic), int32(0)
	if sender != l.first {
		offset = int32(record.IDOf(sender) & math.MaxInt32)
	}
	lane := f.Partition ^ offset
	if f.Firing == nil && slices.Contains(l.relays, sender) {
		const spread = 0x2545f491 // any large odd number
		earlier, _ := readArrival(f, m)
		lane = ((lane+1)*spread + earlier.Partition) & math.MaxInt32
	}
	a := assumedArrival(lane, record.Millis(m.at), m)
	if l.ofTable != nil { // what counts is when the record was written, and not a time in the row
		a.Timestamp = record.Millis(f.Record.Timestamp)
	}
	if l.ofTable != nil && l.ofTable.declared.IsTable { // a view goes by the record, whatever the steps have made of it
		a.HasValue = f.Record.Value != nil
		if home, keyed := l.ofTable.declared.Partitioner.Partition(f.Record.Key, f.Partitions); keyed {
			a.home = home ^ offset
		}
	}
	return a
}

func assumedArrival(lane int32, at int64, m message) arrival {
	return arrival{record.Placement{Partition: lane, Timestamp: at, HasValue: !m.deleted}, lane}
}

// readArrival returns that of the message at hand. A failure is left in the frame.
func readArrival(f *frame.Frame, m message) (_ arrival, ok bool) {
	header := record.FindHeader(f.Record.Headers, record.LaneHeader)
	if header == nil {
		return assumedArrival(f.Partition, f.EventTime, m), true
	}
	a, err := parseArrival(header, f.EventTime)
	return a, decoded(f, err)
}

// encode leaves out the home and the timestamp if they are the lane and the event time.
func (a arrival) encode(eventTime int64) []byte {
	lane := int64(a.Partition) << 1
	if !a.HasValue {
		lane++
	}
	if !a.isStray() && a.Timestamp == eventTime {
		return record.AppendNumbers(nil, lane)
	}
	return record.AppendNumbers(nil, lane, int64(a.home), a.Timestamp)
}

func parseArrival(data []byte, eventTime int64) (arrival, error) {
	r := record.NewReader(data)
	lane := r.Number()
	a := arrival{record.Placement{Partition: int32(lane >> 1), Timestamp: eventTime, HasValue: lane&1 == 0}, int32(lane >> 1)}
	if r.More() {
		a.home, a.Timestamp = r.Lane(), r.Number()
	}
	if lane>>1 > math.MaxInt32 {
		return a, errMalformed
	}
	return a, finish(&r)
}
