package eventtime

import (
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// An event that is joined with a table must not miss a row that was written before it. So it waits in its inbox for a wave,
// which first notes where that inbox ends. Only then does it take the ends of the table's sources, so all earlier rows lie
// below those. It follows these rows through each inbox on their way. The events below the note may then go.
//
// A wave takes each topic's ends only once, so it ends however busy the table is. It goes by offsets, and by no clock.

// maxWaves bounds those that are under way for one join, and those that a task has yet to catch up with.
const maxWaves = 64

// wavePatience is how long a wave may take before the log says why.
const wavePatience = 10 * time.Second

// An Upstream is the way by which rows reach the table of a join with a stream.
type Upstream struct {
	Stage string
	// Hops are the topics whose rows may have to change partitions, so that only commits show how far they have come.
	// The first has the sources, and each of the others the inboxes that only earlier ones write to.
	Hops [][]string
	// Local are the inboxes whose rows reach the table within the task that reads them.
	Local []string
	// Timers are those that must have fired before a hop is passed, by its index.
	Timers map[int][]Timers
}

// topicsAt returns those of a hop. The local ones follow the last.
func (u *Upstream) topicsAt(hop int) []string {
	if hop < len(u.Hops) {
		return u.Hops[hop]
	}
	return u.Local
}

// A wave never changes once it has passed its last hop.
type wave struct {
	began time.Time
	note  []int64 // the ends of the stream's inbox
	hop   int
	ends  map[string][]int64 // of that hop's topics

	reached []int64 // the time of the sources of each of the hop's [Timers], once the hop's topics are committed

	behind string // the one of them that it waits for
}

// waves are those of one join, for all of its partitions. They overlap, so that no event waits for a wave that began too early for it.
type waves struct {
	*Upstream
	stream string

	open    []*wave // oldest first
	passed  *wave   // the latest that has passed its last hop
	noted   []int64 // by the latest that has begun
	lagging bool    // the latest reading has shown events that are not committed
	notices rate.Sometimes
}

// newWaves returns nil unless the watched input is the stream of a join with a table.
func newWaves(w Watch) *waves {
	if w.Upstream == nil {
		return nil
	}
	return &waves{Upstream: w.Upstream, stream: w.Topic, notices: rate.Sometimes{Interval: wavePatience}}
}

func (all *waves) isNews(note []int64) bool { return note != nil && !slices.Equal(note, all.noted) }

// topics returns those whose ends are needed in the reading that follows a note.
func (all *waves) topics(note []int64) []string {
	if len(all.open) == 0 && !all.isNews(note) {
		return []string{all.stream}
	}
	return slices.Concat([]string{all.stream}, slices.Concat(all.Hops...), all.Local)
}

// see is given a note, or nil, and a reading that was taken after it. It returns the latest wave that has passed its last hop.
func (all *waves) see(note []int64, r *Reading) *wave {
	if all.isNews(note) {
		fresh := &wave{began: r.Began, note: note, ends: r.endsOf(all.topicsAt(0))}
		all.open, all.noted = append(all.open[:min(len(all.open), maxWaves-1)], fresh), note
	}
	for _, o := range all.open {
		all.advance(o, r)
	}
	for len(all.open) > 0 && all.open[0].hop == len(all.Hops) {
		all.passed, all.open = all.open[0], all.open[1:]
	}
	all.lagging = !r.HasCommitted(all.stream, r.ends[all.stream])
	return all.passed
}

// advance takes a hop's ends from the reading that shows the hop before as committed. All that this one has sent lies below those.
func (all *waves) advance(o *wave, r *Reading) {
	for o.hop < len(all.Hops) {
		for _, topic := range all.Hops[o.hop] {
			// A log that has lost its last records may never get back to its former end.
			if !r.HasCommitted(topic, o.ends[topic]) && !r.HasCommitted(topic, r.ends[topic]) {
				o.behind = topic
				return
			}
		}
		if !all.haveFired(o, r) {
			return
		}
		o.hop, o.reached = o.hop+1, nil
		o.ends = r.endsOf(all.topicsAt(o.hop))
	}
}

func (all *waves) explainWait(log *slog.Logger, now time.Time) {
	if len(all.open) > 0 && now.Sub(all.open[0].began) > wavePatience {
		all.notices.Do(func() {
			log.Info("the join waits until its table has caught up", "stage", all.Stage, "behind", all.open[0].behind)
		})
	}
}

// A Barrier holds back the events in one partition of a stream's inbox, until the table has all rows that were written before them.
// Only the task's goroutine uses it.
type Barrier struct {
	stream  Place
	handled func(inbox string) int64

	released int64   // the events below this may go
	pending  []*wave // that have passed their last hop, oldest first
}

// NewBarrier is given a function that returns the task's next offset to handle in one of the [Upstream.Local] inboxes.
func NewBarrier(stream Place, handled func(inbox string) int64) *Barrier {
	return &Barrier{stream: stream, handled: handled}
}

// See takes a reading. What that says of the logs holds for good, so it may be from before the task began.
func (b *Barrier) See(r *Reading) {
	b.release()
	o := r.passed[b.stream.Topic]
	if o == nil {
		return
	}
	covered := b.released
	if n := len(b.pending); n > 0 {
		covered = b.pending[n-1].note[b.stream.Partition]
	}
	if o.note[b.stream.Partition] > covered {
		b.pending = append(b.pending[:min(len(b.pending), maxWaves-1)], o)
	}
}

// Holds reports whether the event at an offset must wait.
func (b *Barrier) Holds(offset int64) bool {
	if offset >= b.released {
		b.release()
	}
	return offset >= b.released
}

func (b *Barrier) release() {
	for len(b.pending) > 0 && b.hasRows(b.pending[0]) {
		b.released, b.pending = b.pending[0].note[b.stream.Partition], b.pending[1:]
	}
}

func (b *Barrier) hasRows(o *wave) bool {
	for inbox, ends := range o.ends {
		if b.handled(inbox) < ends[b.stream.Partition] {
			return false
		}
	}
	return true
}
