package window

import (
	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
)

// A key with windows of a number of records has the newest in its value, and its count of records among its parts.
const (
	everyNParts = collections.PartOfValue + "every"
	lastNParts  = collections.PartOfValue + "last"
)

func (a *Aggregator[T, A]) addToEveryN(ctx *goka.Context[State[A]], record T, ms int64) error {
	p, state := partsOf(ctx, everyNParts), allWindows(ctx)
	count, found := p.number(nextKey)
	w := window[A]{bounds: instant(ms)}
	switch {
	case found && len(state.open) == 1:
		w = *state.decoded(0)
	case ctx.Exists():
		return otherKind(ctx)
	}
	w.bounds, w.value = w.with(instant(ms)), a.spec.Add(w.value, record)
	closes := count+1 >= a.spec.Windows.records
	if closes {
		ctx.Delete()
	} else {
		p.setNumber(nextKey, count+1)
		ctx.SetValue(State[A]{open: []window[A]{w}})
	}
	return a.reportCounted(ctx, w, closes)
}

func (a *Aggregator[T, A]) addToLastN(ctx *goka.Context[State[A]], record T, ms int64) error {
	n := a.spec.Windows.records
	p := panesOf(ctx, &a.spec, lastNParts, n)
	position, found := p.number(nextKey)
	if !found && ctx.Exists() {
		return otherKind(ctx)
	}
	if err := p.add(position, record, ms); err != nil {
		return err
	}
	p.setNumber(nextKey, position+1)
	w, err := p.sum(position+1-n, position+1)
	if err != nil {
		return err
	}
	if position%dropInterval(n) == 0 {
		p.dropBefore(position + 2 - n)
	}
	ctx.SetValue(State[A]{open: []window[A]{w}})
	return a.reportCounted(ctx, w, true)
}

func (a *Aggregator[T, A]) reportCounted(e *goka.Context[State[A]], w window[A], closes bool) (err error) {
	if failed(e) {
		return nil
	}
	if a.spec.OnUpdate != nil {
		err = a.spec.OnUpdate(e, w.result())
	}
	if closes && a.spec.OnClose != nil && err == nil {
		err = a.spec.OnClose(e, w.result())
	}
	return err
}
