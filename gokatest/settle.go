package gokatest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/goka/goka/internal/engine"
	"github.com/goka/goka/internal/record"
)

// alignEvery is after how many steps of a backlog the watermarks follow their senders.
const alignEvery = 256

// settle runs the graphs until they have nothing left to do.
func (tt *Tester) settle() error {
	defer func() { tt.replaying = false }()
	for step := range maxSteps {
		for _, m := range tt.matchers {
			m.addNewTopics(tt)
		}
		progressed, fired := false, false
		for _, w := range tt.workers {
			committed, err := w.advance()
			if err != nil {
				return err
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
		aligned := (!waiting || step%alignEvery == alignEvery-1) && tt.align()
		if waiting {
			next.deliver()
		} else if !aligned && !progressed {
			return nil
		}
	}
	return fmt.Errorf("the graphs are still busy after %d steps: a loop, a timer or a retry does not end", maxSteps)
}

// A head is the next message of one input partition.
type head struct {
	worker  *worker
	input   int
	message stored
}

func (h head) deliver() {
	h.worker.fetched[h.input]++
	h.worker.step(engine.Fetched{Input: h.input, Batch: batchOf([]stored{h.message})})
	h.worker.handle()
}

// next returns the oldest message that waits, or any head in a shuffled replay.
func (tt *Tester) next() (next head, waiting bool) {
	var heads []head
	for _, w := range tt.workers {
		for i, offset := range w.fetched {
			if waiting := w.records(w.graph.plan.Inputs[i].Name)[offset:]; len(waiting) > 0 && !w.graph.stopped && w.partition.Wants(i) {
				heads = append(heads, head{w, i, waiting[0]})
			}
		}
	}
	switch {
	case len(heads) == 0:
		return head{}, false
	case tt.replaying && tt.shuffle != nil:
		return heads[tt.shuffle.IntN(len(heads))], true
	default:
		return slices.MinFunc(heads, func(a, b head) int { return cmp.Compare(a.message.sequence, b.message.sequence) }), true
	}
}

// align tells each partition how far its senders have come, and reports whether that was news to any.
func (tt *Tester) align() (news bool) {
	for _, w := range tt.workers {
		for i, in := range w.graph.plan.Inputs {
			if w.graph.stopped || !in.Aligned() {
				continue
			}
			senders, _ := engine.ReadSenders(brokers{tt}, &w.graph.plan, in, []int32{w.number}) // these brokers never fail
			if senders[0] != w.senders[i] {
				w.senders[i], news = senders[0], true
				w.step(engine.SendersSeen{Input: i, Senders: senders[0]})
			}
		}
	}
	return news
}

// brokers implements [engine.Brokers].
type brokers struct{ tester *Tester }

func (b brokers) Commits(group string, topics ...string) (commits []record.Commit, _ error) {
	for _, w := range b.tester.workers {
		if w.graph.plan.Group == group {
			commits = append(commits, w.commits...)
		}
	}
	return slices.DeleteFunc(commits, func(c record.Commit) bool { return len(topics) > 0 && !slices.Contains(topics, c.Topic) }), nil
}

func (b brokers) Ends(topic string, partitions []int32) (ends []int64, _ error) {
	for number, records := range b.tester.topic(topic).partitions {
		if partitions == nil || slices.Contains(partitions, int32(number)) {
			ends = append(ends, int64(len(records)))
		}
	}
	return ends, nil
}
