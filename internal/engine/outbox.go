package engine

import (
	"slices"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

const (
	// maxPackBytes is well within any topic's limit on a batch, and within what one fetch takes of a partition.
	maxPackBytes = 32 << 10
	// An event over maxPackedBytes gains nothing in a pack, and is a record of its own.
	maxPackedBytes = 4 << 10
	// openPackBytes is the memory of a pack that is being filled, beside its bytes.
	openPackBytes = 256
)

// An outbox gathers what a task sends to one inbox. An app's outputs wait for the seal in any case, so that delays nothing.
//
// Invariant: it has only the events of whole units, in the order of their sending for each key. It is empty after a seal.
type outbox struct {
	packBytes  int // the limit
	ledger     *ledger
	packs      map[int32]*record.Pack // by partition
	partitions []int32                // of those, so that their order is not left to chance
	groupable  bool                   // a round may group its events by key
	partials   partials
	packed     func(*record.Outgoing) // pack, made once
	first      origin                 // that a refused write is blamed on
}

// outboxes are a task's, by their topics.
type outboxes struct {
	all     []*outbox
	byTopic map[string]*outbox
}

func newOutboxes(layout *topology.Layout, nodes []*node, l *ledger) outboxes {
	o := outboxes{byTopic: map[string]*outbox{}}
	for _, n := range nodes {
		for _, topic := range n.Outputs {
			if to := n.frame.Targets.Outputs[topic.Name]; to.IsInlet && o.byTopic[topic.Name] == nil {
				inlet := layout.Inlet(topic.Name)
				added := &outbox{packBytes: min(maxPackBytes, to.Route.MaxRecordBytes), ledger: l, groupable: inlet.Takes.Merging != topology.InOrder}
				added.partials.begin, added.packed = inlet.NewPartial, added.pack
				o.all, o.byTopic[topic.Name] = append(o.all, added), added
			}
		}
	}
	return o
}

// haveGroupable reports whether a round could group some of the events that have been sent since the last seal.
func (o outboxes) haveGroupable() bool {
	return slices.ContainsFunc(o.all, func(each *outbox) bool { return each.first.input != nil && each.groupable })
}

// send is given how much memory the events may take while they wait to be combined.
func (o *outbox) send(event *record.Outgoing, from origin, limitBytes int64) {
	if o.first.input == nil {
		o.first = from
	}
	if o.partials.begin == nil {
		o.pack(event)
		return
	}
	grown := o.partials.add(event, o.packed)
	if o.ledger.filling.bytes += grown; o.partials.bytes > limitBytes {
		o.packPartials()
	}
}

func (o *outbox) packPartials() {
	o.ledger.filling.bytes -= o.partials.bytes
	o.partials.flush(o.packed)
}

func (o *outbox) pack(event *record.Outgoing) {
	c, p := o.ledger.filling, o.packs[event.Partition]
	if p == nil {
		if o.packs == nil {
			o.packs = map[int32]*record.Pack{}
		}
		p = new(record.Pack)
		o.packs[event.Partition], o.partitions, c.bytes = p, append(o.partitions, event.Partition), c.bytes+openPackBytes
	}
	isLarge := event.Size() > maxPackedBytes
	if isLarge || !p.Fits(event, o.packBytes) {
		o.close(p)
	}
	if isLarge {
		o.hold(*event)
		return
	}
	before := p.Memory()
	p.Add(event)
	c.bytes += int64(p.Memory() - before)
}

func (o *outbox) close(p *record.Pack) {
	if c := o.ledger.filling; !p.Empty() {
		c.bytes -= int64(p.Memory())
		o.hold(p.Take())
	}
}

func (o *outbox) hold(r record.Outgoing) {
	w := heldWrite{record: r, from: o.first}
	if o.groupable {
		w.packBytes = o.packBytes
	}
	o.ledger.filling.hold(w)
}

// flush comes before a seal. It moves all events into the checkpoint.
func (o *outbox) flush() {
	o.packPartials()
	for _, partition := range o.partitions {
		o.close(o.packs[partition])
		o.ledger.filling.bytes -= openPackBytes
	}
	o.packs, o.partitions, o.first = nil, nil, origin{}
}
