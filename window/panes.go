package window

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
)

// Panes let a sliding window be summed up from a few pieces, however many records it has. A pane
// is the aggregate of a run of positions, which are milliseconds or numbers of records. One of
// level 0 has a single position, and each further level has panes that are 16 times as wide.
type panes[T, A any] struct {
	valueParts[State[A]]
	spec   *Aggregation[T, A]
	levels int
}

const (
	bitsPerLevel = 4

	// The keys of panes start with their level. These are for numbers.
	levelsKey = "levels"
	nextKey   = "next" // the first position whose window has not closed
	keptKey   = "kept" // the first position of a sliding window whose panes have not been dropped
)

// panesOf keeps a key's number of levels, since its earlier records would be missing from a new one.
func panesOf[T, A any](ctx *goka.Context[State[A]], spec *Aggregation[T, A], name string, size int64) panes[T, A] {
	p := panes[T, A]{valueParts: valuePartsOf(ctx, name), spec: spec, levels: 1 + (bits.Len64(uint64(size))-2)/bitsPerLevel}
	if levels, found := p.number(levelsKey); found {
		p.levels = int(levels)
	}
	return p
}

func paneWidth(level int) int64 { return 1 << (bitsPerLevel * level) }

func paneStart(level int, position int64) int64 { return position &^ (paneWidth(level) - 1) }

func paneKey(level int, start int64) string { return string(rune(level)) + collections.Int64Key(start) }

func paneKeys(level int, from, to int64) collections.Keys {
	return collections.Keys{From: paneKey(level, from), To: paneKey(level, to)}
}

func (p *panes[T, A]) add(position int64, record T, ms int64) error {
	if p.Empty() {
		p.setNumber(levelsKey, int64(p.levels))
	}
	for level := range p.levels {
		key, pane := paneKey(level, paneStart(level, position)), window[A]{bounds: instant(ms)}
		if data := p.Get(key); data != nil {
			var err error
			if pane, err = p.decodePane(data); err != nil {
				return err
			}
		}
		pane.bounds, pane.value = pane.with(instant(ms)), p.spec.Add(pane.value, record)
		data, err := p.codec.Encode(State[A]{open: []window[A]{pane}})
		if err != nil {
			return err
		}
		p.change(func(c collections.Collection) { c.Put(key, data, 0) })
	}
	return nil
}

func (p *panes[T, A]) decodePane(data []byte) (window[A], error) {
	return onlyWindow(p.decode(data))
}

// onlyWindow is given what has come of decoding a pane.
func onlyWindow[A any](state State[A], err error) (window[A], error) {
	if err != nil {
		return window[A]{}, err
	}
	if len(state.open) != 1 {
		return window[A]{}, errDamagedPart
	}
	return state.open[0], nil
}

// sum merges the positions from one up to another. The bounds are those of their records' times.
func (p *panes[T, A]) sum(from, to int64) (window[A], error) {
	return sumPanes(p.Collection, cover(p.levels, 0, from, to), p.decodePane, p.spec.Merge)
}

// sumPanes returns the zero window if there are none.
func sumPanes[A any](c collections.Collection, runs []collections.Keys, decode func([]byte) (window[A], error), merge func(A, A) A) (sum window[A], err error) {
	first := true
	for _, keys := range runs {
		for _, data := range c.Scan(keys, false) {
			pane, err := decode(data)
			if err != nil {
				return sum, err
			}
			if !first {
				pane.bounds, pane.value = pane.with(sum.bounds), merge(sum.value, pane.value)
			}
			sum, first = window[A]{bounds: pane.bounds, value: pane.value}, false
		}
	}
	return sum, nil
}

// cover returns the widest panes that make up some positions, in order.
func cover(levels, level int, from, to int64) []collections.Keys {
	wideFrom, wideTo := -paneStart(level+1, -from), paneStart(level+1, to)
	if level+1 == levels || wideFrom >= wideTo {
		return []collections.Keys{paneKeys(level, from, to)}
	}
	return slices.Concat([]collections.Keys{paneKeys(level, from, wideFrom)}, cover(levels, level+1, wideFrom, wideTo), []collections.Keys{paneKeys(level, wideTo, to)})
}

// positions returns those that have a record, from one up to another.
func (p *panes[T, A]) positions(from, to int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for key := range p.Scan(paneKeys(0, from, to), false) {
			if !yield(collections.KeyInt64(key[1:])) {
				return
			}
		}
	}
}

// firstFrom returns the first position with a record, from one on.
func (p *panes[T, A]) firstFrom(position int64) (first int64, found bool) {
	for first := range p.positions(position, math.MaxInt64) {
		return first, true
	}
	return 0, false
}

// dropBefore removes the panes that no window from a position on can use.
func (p *panes[T, A]) dropBefore(position int64) {
	for level := range p.levels {
		p.deleteRange(paneKeys(level, math.MinInt64, paneStart(level, position)))
	}
}

// dropInterval is how far windows move on before their panes are dropped, which is cheaper in bulk.
func dropInterval(size int64) int64 { return size/4 + 1 }
