package gokatest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/task"
)

// alignEvery is after how many steps of a backlog the watermarks follow their senders.
const alignEvery = 256

// settle runs the graphs until they have nothing left to do.
func (tt *Tester) settle() error {
	defer func() { tt.replaying = false }()
	for step := range maxSteps {
		marked := false
		for _, w := range tt.workers {
			progress, err := w.advance()
			if err != nil {
				return err
			}
			marked = marked || progress
		}
		if fired, err := tt.fire(); err != nil {
			return err
		} else if fired {
			continue
		}
		next, waiting := tt.next()
		aligned := (!waiting || step%alignEvery == alignEvery-1) && tt.align()
		if waiting {
			if err := next.worker.handle(next.input, next.message); err != nil {
				return err
			}
		} else if !aligned && !marked {
			return nil
		}
	}
	return fmt.Errorf("the graphs are still busy after %d steps: a loop, a timer or a retry does not end", maxSteps)
}

// A head is the next message of one input partition.
type head struct {
	worker  *worker
	input   int
	message *stored
}

// next returns the oldest message that waits, or any head in a shuffled replay.
func (tt *Tester) next() (next head, waiting bool) {
	var heads []head
	for _, w := range tt.workers {
		heads = w.appendHeads(heads)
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

// align tells each task how far its senders have come, and reports whether that was news to any.
func (tt *Tester) align() (news bool) {
	for _, w := range tt.workers {
		for i, in := range w.plan.Inputs {
			if *w.stopped || !in.Aligned() {
				continue
			}
			senders := tt.sendersOf(w.plan, in)
			senders.End = int64(len(w.records(in.Name)))
			if senders != w.senders[i] {
				w.senders[i], news = senders, true
				w.task.SawSenders(i, senders)
			}
		}
	}
	return news
}

func (tt *Tester) sendersOf(p *plan.Plan, in plan.Input) task.Senders {
	if in.Internal {
		return task.SendersOfLoop(
			tt.commits(p.Group, func(in plan.Input) bool { return in.Sends }),
			tt.commits(p.Group, func(in plan.Input) bool { return in.Internal }), p.OpenLoop)
	}
	var all []task.Sender
	for _, group := range in.Writers {
		senders := tt.commits(group, func(plan.Input) bool { return true })
		if senders == nil {
			return task.Senders{}
		}
		all = append(all, senders...)
	}
	return task.SendersOfInput(all)
}

// commits returns where a group stands in the inputs that are wanted.
func (tt *Tester) commits(group string, wanted func(plan.Input) bool) (senders []task.Sender) {
	for _, w := range tt.workers {
		for i, in := range w.plan.Inputs {
			if w.plan.Group == group && wanted(in) {
				senders = append(senders, task.Sender{Commit: w.commits[i], End: int64(len(w.records(in.Name))), Aligned: in.Aligned()})
			}
		}
	}
	return senders
}
