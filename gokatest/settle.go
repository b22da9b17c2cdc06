package gokatest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/record"
)

// alignEvery is after how many steps of a backlog the watermarks follow their senders.
const alignEvery = 256

// settle runs the graphs until they have nothing left to do.
func (tt *Tester) settle() error {
	defer func() { tt.replaying = false }()
	settled, err := tt.run(maxSteps)
	if err == nil && !settled {
		return fmt.Errorf("the graphs are still busy after %d steps: a loop, a timer or a retry does not end", maxSteps)
	}
	return err
}

// run takes at most some steps, each of which delivers a message or fires what is due.
func (tt *Tester) run(steps int) (settled bool, err error) {
	for step := range steps {
		for _, m := range tt.matchers {
			m.addNewTopics(tt)
		}
		progressed, fired := false, false
		for _, w := range tt.workers {
			committed, err := w.advance()
			if err != nil {
				return false, err
			}
			progressed = progressed || committed
		}
		for _, w := range tt.workers {
			fired = w.handle() || fired
		}
		if fired {
			continue
		}
		next, waiting := tt.next()
		aligned := (!waiting || step%alignEvery == alignEvery-1 || tt.race.aligns()) && tt.align()
		if waiting {
			next.deliver()
		} else if !aligned && !progressed {
			return true, nil
		}
	}
	return false, nil
}

// A head is the next message of one input partition.
type head struct {
	feed
	message stored
}

func (h head) deliver() {
	h.worker.fetched[h.input]++
	h.worker.step(engine.Fetched{Input: h.input, Batch: batchOf([]stored{h.message})})
	h.worker.handle()
}

// next returns the oldest message that waits, or any head if the order is shuffled.
func (tt *Tester) next() (next head, waiting bool) {
	var heads []head
	for _, w := range tt.workers {
		for i, offset := range w.fetched {
			waiting := w.records(w.inputs[i].Name)[offset:]
			if len(waiting) > 0 && !w.deployment.stopped && (w.fetchTo == nil || offset < w.fetchTo[i]) && w.partition.Wants(i) {
				heads = append(heads, head{feed{w, i}, waiting[0]})
			}
		}
	}
	switch {
	case len(heads) == 0:
		return head{}, false
	case tt.race != nil:
		return tt.race.winner(heads), true
	case tt.replaying && tt.shuffle != nil:
		return heads[tt.shuffle.IntN(len(heads))], true
	default:
		return slices.MinFunc(heads, func(a, b head) int { return cmp.Compare(a.message.sequence, b.message.sequence) }), true
	}
}

// align tells each partition how far its senders have come, and reports whether that may have been news to any.
func (tt *Tester) align() (news bool) {
	for _, w := range tt.workers {
		d := w.deployment
		if d.stopped || d.watcher == nil || w.alignedAt == tt.changes {
			continue
		}
		if d.readAt != tt.changes || d.reading.Began.Before(tt.Now()) {
			d.reading, _ = d.watcher.Read(tt.Now(), brokers{tt}, true) // these brokers never fail
			d.readAt = tt.changes
		}
		w.alignedAt, news = tt.changes, true
		w.step(engine.SendersSeen{Reading: d.reading})
	}
	return news
}

// brokers implements [eventtime.Brokers].
type brokers struct{ tester *Tester }

func (b brokers) Commits(group string) ([]record.Commit, error) {
	return slices.Collect(maps.Values(b.tester.commits[group])), nil
}

func (b brokers) Ends(topics []string) (map[string][]int64, error) {
	ends := map[string][]int64{}
	for _, name := range topics {
		for _, records := range b.tester.topic(name).partitions {
			ends[name] = append(ends[name], int64(len(records)))
		}
	}
	return ends, nil
}
