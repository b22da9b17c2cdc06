package flow

import (
	"bytes"
	"slices"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/window"
)

// These are the kinds of [topology.Partial]. An event whose codec or function fails here travels as it is, and so fails in its stage.

// An event that a partial holds, or whose id or rank it remembers, takes about this much beside its bytes.
const rememberedBytes = 48

// A partialCount sends one event that holds the number of all. The row gets the time and the headers of the last.
type partialCount struct {
	last  record.Outgoing
	count int64
}

func (p *partialCount) Add(event *record.Outgoing, _ func(*record.Outgoing)) (grownBytes int) {
	if p.count > 0 {
		grownBytes -= p.last.Size()
	}
	p.last, p.count = *event, p.count+1
	return grownBytes + event.Size()
}

func (p *partialCount) Flush(send func(*record.Outgoing)) {
	if p.count > 1 {
		p.last.Value = record.AppendNumbers(nil, p.count)
	}
	send(&p.last)
}

// sentIDs sends only the first event with each id.
type sentIDs map[string]struct{}

func (p sentIDs) Add(event *record.Outgoing, send func(*record.Outgoing)) (grownBytes int) {
	if _, sent := p[record.Lend(event.Value)]; sent {
		return 0
	}
	p[record.Lend(event.Value)] = struct{}{}
	send(event)
	return rememberedBytes + len(event.Value)
}

func (sentIDs) Flush(func(*record.Outgoing)) {}

// valueOf returns what an event's stage would be given.
func (c *format) valueOf(event *record.Outgoing) (any, error) {
	if event.Decoded != nil {
		return event.Decoded, nil
	}
	return c.decode(event.Value)
}

// maxReducedBytes is how many bytes of events are merged into one. However they add up, the result then fits a record.
const maxReducedBytes = 32 << 10

// A partialReduction sends one event that is several merged, with the time and the headers of the last.
type partialReduction struct {
	format *format
	merge  fold
	held   record.Outgoing // its Value is nil while only Decoded has the result
	bytes  int             // of the events in it; zero if there are none
}

func (p *partialReduction) Add(event *record.Outgoing, send func(*record.Outgoing)) (grownBytes int) {
	if p.bytes == 0 || p.bytes+event.Size() > maxReducedBytes || engine.Guard(func() error { return p.mergeWith(event) }) != nil {
		p.Flush(send)
		p.held = *event
		p.held.Value = bytes.Clone(event.Value) // which may be part of a much larger buffer
		grownBytes = event.Size()
	} else {
		grownBytes = len(event.Value) // the most that it can have grown by
	}
	p.bytes += event.Size()
	return grownBytes
}

// mergeWith changes nothing if it fails, since merge is given copies, or values that share no memory.
func (p *partialReduction) mergeWith(event *record.Outgoing) error {
	earlier, err := p.format.valueOf(&p.held)
	if err != nil {
		return err
	}
	later, err := p.format.valueOf(event)
	if err != nil {
		return err
	}
	merged, both := *event, p.merge(earlier, later)
	if merged.Value, merged.Decoded = nil, both; !p.format.survival.Holds(both) {
		merged.Decoded = nil
		if merged.Value, err = p.format.Encode(both); err != nil {
			return err
		}
	}
	p.held = merged
	return nil
}

func (p *partialReduction) Flush(send func(*record.Outgoing)) {
	if p.bytes == 0 {
		return
	}
	if p.held.Value == nil {
		p.held.Value, _ = p.format.Encode(p.held.Decoded) // it survives its codec
	}
	send(&p.held)
	p.bytes = 0
}

// sentLeaders drops the events that cannot lead, since enough that rank higher have been sent before them, in the same window.
type sentLeaders struct {
	*contest
	byWindow []sentRanks // of the latest few
}

// A contest is what all keys' sentLeaders share.
type contest struct {
	podium
	format  *format
	windows window.Windows // tumbling or calendar ones, or zero
}

func (c *contest) newPartial() topology.Partial { return &sentLeaders{contest: c} }

type sentRanks struct {
	startMs int64
	ranks   [][]byte // the first, in order
}

// maxSentWindows bounds the search for an event's window.
const maxSentWindows = 4

func (p *sentLeaders) Add(event *record.Outgoing, send func(*record.Outgoing)) (grownBytes int) {
	var rank []byte
	if engine.Guard(func() error {
		value, err := p.format.valueOf(event)
		if err == nil {
			rank = p.rank(value)
		}
		return err
	}) != nil {
		send(event)
		return 0
	}
	sent := p.windowOf(event)
	place, _ := slices.BinarySearchFunc(sent.ranks, rank, bytes.Compare)
	if place == p.places { // an equal one may yet win by its time
		return 0
	}
	send(event)
	if len(sent.ranks) == p.places {
		sent.ranks, grownBytes = sent.ranks[:p.places-1], -rememberedBytes-len(sent.ranks[p.places-1])
	}
	sent.ranks = slices.Insert(sent.ranks, place, rank)
	return grownBytes + rememberedBytes + len(rank)
}

func (p *sentLeaders) windowOf(event *record.Outgoing) *sentRanks {
	var startMs int64
	if p.windows != (window.Windows{}) {
		r := record.Record{Headers: event.Headers, Timestamp: event.Timestamp}
		r.RestoreTimestamp()
		span, _ := p.windows.SpanOf(r.Timestamp)
		startMs = span.Start.UnixMilli()
	}
	i := slices.IndexFunc(p.byWindow, func(sent sentRanks) bool { return sent.startMs == startMs })
	if i < 0 {
		p.byWindow = append(p.byWindow[max(len(p.byWindow)+1-maxSentWindows, 0):], sentRanks{startMs: startMs})
		i = len(p.byWindow) - 1
	}
	return &p.byWindow[i]
}

func (*sentLeaders) Flush(func(*record.Outgoing)) {}
