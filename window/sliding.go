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

// slidingPanes are a key's, while a message or firing is handled.
type slidingPanes[T, A any] struct {
	panes[T, A]
	startMs    int64 // as in the limits
	unclosedMs int64 // the first position whose window has not been reported
}

func (a *Aggregator[T, A]) slidingPanes(ctx *goka.Context[State[A]], startMs int64) slidingPanes[T, A] {
	p := slidingPanes[T, A]{panesOf(ctx, &a.spec, slidingParts, a.spec.Windows.sizeMs), startMs, noWatermark}
	if ms, found := p.number(nextKey); found {
		p.unclosedMs = ms
	}
	return p
}

// windowAt returns the one that ends with a millisecond.
func (p *slidingPanes[T, A]) windowAt(ms int64) (window[A], error) {
	b := bounds{max(ms+1-p.spec.Windows.sizeMs, min(p.startMs, ms)), ms + 1}
	sum, err := p.sum(b.startMs, b.endMs)
	return window[A]{bounds: b, value: sum.value}, err
}

func (a *Aggregator[T, A]) addToSliding(ctx *goka.Context[State[A]], record T, ms int64) error {
	closed := limitsOf(ctx, a.rule)
	p := a.slidingPanes(ctx, closed.startMs)
	if p.Empty() && ctx.Exists() {
		return otherKind(ctx)
	}
	openMs := max(closed.horizonMs, p.unclosedMs)
	if ms < openMs {
		if ms+a.spec.Windows.sizeMs > openMs && ms >= p.startMs {
			if err := a.addToLaterWindows(ctx, &p, record, ms, openMs); err != nil {
				return err
			}
		}
		return reportLate(ctx, a.spec.OnLate, record)
	}
	if err := p.add(ms, record, ms); err != nil {
		return err
	}
	newest, err := p.storeNewest(ctx, max(ms, newestMs(ctx)))
	if err != nil {
		return err
	}
	if a.spec.OnClose != nil {
		wakeBy(ctx, ms+1+a.graceMs)
	} else {
		wakeBy(ctx, a.dropHorizonMs(ms)+a.graceMs)
	}
	if a.spec.OnUpdate == nil || failed(ctx) {
		return nil
	}
	if newest.endMs == ms+1 {
		return a.spec.OnUpdate(ctx, newest.result())
	}
	return p.report(ctx, ms, ms+a.spec.Windows.sizeMs, a.spec.OnUpdate)
}

// addToLaterWindows is for a record whose own window has closed. Those from openMs on have not.
func (a *Aggregator[T, A]) addToLaterWindows(ctx *goka.Context[State[A]], p *slidingPanes[T, A], record T, ms, openMs int64) error {
	// The record's pane must not pass for a window that is still to close. Real ones wait only if a deploy has changed the grace.
	if a.spec.OnClose != nil && p.unclosedMs < openMs {
		if err := p.report(ctx, p.unclosedMs, openMs, a.spec.OnClose); err != nil {
			return err
		}
	}
	if err := p.add(ms, record, ms); err != nil {
		return err
	}
	p.setNumber(nextKey, openMs)
	if newest := newestMs(ctx); newest >= openMs {
		if _, err := p.storeNewest(ctx, newest); err != nil {
			return err
		}
	} else if !ctx.Exists() {
		ctx.SetValue(State[A]{}) // the panes last only as long as a value
	}
	wakeBy(ctx, a.dropHorizonMs(ms)+a.graceMs)
	if a.spec.OnUpdate == nil || failed(ctx) {
		return nil
	}
	return p.report(ctx, openMs, ms+a.spec.Windows.sizeMs, a.spec.OnUpdate)
}

// newestMs returns the last millisecond of the window in the key's value.
func newestMs[A any](ctx *goka.Context[State[A]]) int64 {
	if open := allWindows(ctx).open; len(open) > 0 {
		return open[0].endMs - 1
	}
	return noWatermark
}

func (p *slidingPanes[T, A]) storeNewest(ctx *goka.Context[State[A]], ms int64) (window[A], error) {
	newest, err := p.windowAt(ms)
	if err == nil {
		ctx.SetValue(State[A]{open: []window[A]{newest}})
	}
	return newest, err
}

// report passes on the windows of the records from one time up to another.
func (p *slidingPanes[T, A]) report(e goka.Event, fromMs, toMs int64, report func(goka.Event, Result[A]) error) error {
	for ms := range p.positions(fromMs, toMs) {
		w, err := p.windowAt(ms)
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

func (a *Aggregator[T, A]) closeSliding(ctx *goka.Context[State[A]], startMs, horizonMs int64, report bool) error {
	p := a.slidingPanes(ctx, startMs)
	if report && p.unclosedMs < horizonMs {
		setDeadLetter(ctx, func() (due State[A], err error) {
			err = p.report(ctx, p.unclosedMs, horizonMs, func(_ goka.Event, r Result[A]) error {
				due.open = append(due.open, window[A]{bounds: bounds{r.Start.UnixMilli(), r.End.UnixMilli()}, value: r.Value})
				return nil
			})
			return due, err
		})
		if err := p.report(ctx, p.unclosedMs, horizonMs, a.spec.OnClose); err != nil {
			return err
		}
	}
	unclosedMs := max(p.unclosedMs, horizonMs)
	p.setNumber(nextKey, unclosedMs)
	oldestMs, found := p.firstFrom(math.MinInt64)
	if found && a.dropHorizonMs(oldestMs) <= horizonMs {
		keptMs := horizonMs + 1 - a.spec.Windows.sizeMs
		p.dropBefore(keptMs)
		p.setNumber(keptKey, keptMs)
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

// hasWindowsInParts reports whether the key has the state of Sliding, EveryN or LastN.
func hasWindowsInParts(ctx goka.Event) bool {
	return frame.WindowHostOf(ctx).HasCollections() &&
		(!partsOf(ctx, slidingParts).Empty() || !partsOf(ctx, everyNParts).Empty() || !partsOf(ctx, lastNParts).Empty())
}

// otherKind stops the processor, since the windows would be lost.
func otherKind(e goka.Event) error {
	return &frame.Fatal{Err: fmt.Errorf("window: key %.100q has open windows of another kind: a change to or from Sliding, EveryN or LastN needs a new table", e.Key())}
}
