package window

import (
	"fmt"
	"math"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
)

// A key with sliding windows keeps panes by event time. Its value has only the newest window, for views.
const slidingParts = collections.PartOfValue + "sliding"

func (a *Aggregator[T, A]) slidingPanes(ctx *goka.Context[State[A]]) (p panes[T, A], unclosedMs int64) {
	p = panesOf(ctx, &a.spec, slidingParts, a.spec.Windows.sizeMs)
	if ms, found := p.number(nextKey); found {
		return p, ms
	}
	return p, noWatermark
}

// windowAt returns the one that ends with a millisecond.
func (a *Aggregator[T, A]) windowAt(p *panes[T, A], ms int64) (window[A], error) {
	b := bounds{ms + 1 - a.spec.Windows.sizeMs, ms + 1}
	sum, err := p.sum(b.startMs, b.endMs)
	return window[A]{bounds: b, value: sum.value}, err
}

func (a *Aggregator[T, A]) addToSliding(ctx *goka.Context[State[A]], record T, ms int64) error {
	p, unclosedMs := a.slidingPanes(ctx)
	if p.Empty() && ctx.Exists() {
		return otherKind(ctx)
	}
	if ms < max(horizonMs(ctx, a.graceMs), unclosedMs) {
		return reportLate(ctx, a.spec.OnLate, record)
	}
	if err := p.add(ms, record, ms); err != nil {
		return err
	}
	newestMs := ms
	if open := lazyValue(ctx).open; len(open) > 0 {
		newestMs = max(ms, open[0].endMs-1)
	}
	newest, err := a.windowAt(&p, newestMs)
	if err != nil {
		return err
	}
	ctx.SetValue(State[A]{open: []window[A]{newest}})
	if a.spec.OnClose != nil {
		wakeBy(ctx, ms+1+a.graceMs)
	} else {
		wakeBy(ctx, a.dropHorizonMs(ms)+a.graceMs)
	}
	if a.spec.OnUpdate == nil || failed(ctx) {
		return nil
	}
	if ms == newestMs {
		return a.spec.OnUpdate(ctx, newest.result())
	}
	return a.reportSliding(ctx, &p, ms, ms+a.spec.Windows.sizeMs, a.spec.OnUpdate)
}

// reportSliding passes on the windows of the records from one time up to another.
func (a *Aggregator[T, A]) reportSliding(e goka.Event, p *panes[T, A], fromMs, toMs int64, report func(goka.Event, Result[A]) error) error {
	for ms := range p.positions(fromMs, toMs) {
		w, err := a.windowAt(p, ms)
		if err == nil {
			err = report(e, w.result())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropHorizonMs returns the horizon at which a record's pane is dropped, at the latest.
func (a *Aggregator[T, A]) dropHorizonMs(ms int64) int64 {
	return ms + a.spec.Windows.sizeMs + dropInterval(a.spec.Windows.sizeMs)
}

func (a *Aggregator[T, A]) closeSliding(ctx *goka.Context[State[A]], horizonMs int64, report bool) error {
	p, unclosedMs := a.slidingPanes(ctx)
	if report {
		fromMs := unclosedMs
		setDeadLetter(ctx, func() (due State[A], err error) {
			err = a.reportSliding(ctx, &p, fromMs, horizonMs, func(_ goka.Event, r Result[A]) error {
				due.open = append(due.open, window[A]{bounds: bounds{r.Start.UnixMilli(), r.End.UnixMilli()}, value: r.Value})
				return nil
			})
			return due, err
		})
		if err := a.reportSliding(ctx, &p, unclosedMs, horizonMs, a.spec.OnClose); err != nil {
			return err
		}
	}
	unclosedMs = max(unclosedMs, horizonMs)
	p.setNumber(nextKey, unclosedMs)
	oldestMs, found := p.firstFrom(math.MinInt64)
	if found && a.dropHorizonMs(oldestMs) <= horizonMs {
		p.dropBefore(horizonMs + 1 - a.spec.Windows.sizeMs)
		oldestMs, found = p.firstFrom(math.MinInt64)
	}
	if !found {
		forget(ctx)
		return nil
	}
	nextHorizonMs := a.dropHorizonMs(oldestMs)
	if ms, found := p.firstFrom(unclosedMs); found && a.spec.OnClose != nil {
		nextHorizonMs = min(nextHorizonMs, ms+1)
	}
	wakeAt(ctx, nextHorizonMs+a.graceMs)
	return nil
}

// otherKind stops the processor, since the windows would be lost.
func otherKind(e goka.Event) error {
	return &frame.Fatal{Err: fmt.Errorf("window: key %.100q has open windows of another kind: a change to Sliding, EveryN or LastN needs a new table", e.Key())}
}
