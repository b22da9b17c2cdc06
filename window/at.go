package window

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/goka/goka/graph"
	"github.com/goka/goka/internal/collections"
)

// ErrDropped is wrapped by the error of reading a sliding window whose earliest records are no longer kept.
var ErrDropped = errors.New("its earliest records are no longer kept")

// A Reader is a goka.View of an [Aggregator]'s table, or the reader that goka.Local returns for it.
type Reader[A any] interface {
	graph.TableReader
	Get(key string) (State[A], bool, error)
}

// At returns a key's sliding window that ends with the millisecond of t, and whether it has any record. Unlike the key's
// value, which is the window of its latest record, it is right for a key that has been quiet. It uses only Windows and Merge.
//
// t is usually the present, and may be as early as the watermark less the grace. Before that, records may be gone. The
// error then wraps [ErrDropped], unless the key was deleted with its last record, which leaves no trace.
func (a Aggregation[T, A]) At(table Reader[A], key string, t time.Time) (_ Result[A], found bool, err error) {
	ms, err := millisOf(t)
	if err = cmp.Or(a.checkSliding(), err); err != nil {
		return Result[A]{}, false, err
	}
	w := window[A]{bounds: bounds{ms + 1 - a.Windows.sizeMs, ms + 1}}
	decode := func(data []byte) (window[A], error) {
		return onlyWindow(collections.DecodePart[State[A]](table, bytes.Clone(data)))
	}
	err = collections.Read(table, key, func(set *collections.Set, now int64) error {
		c, err := set.Open(collections.Declaration{Name: slidingParts, Type: collections.StringMap}, now)
		if err != nil {
			return err
		}
		stored := parts{Collection: c}
		if keptMs, dropped := stored.number(keptKey); dropped && w.startMs < keptMs {
			return fmt.Errorf("window: read the window at %s: %w, only those from %s on", utc(ms), ErrDropped, utc(keptMs))
		}
		levels, exists := stored.number(levelsKey)
		if !exists {
			return c.Err()
		}
		sum, err := sumPanes(c, cover(int(levels), 0, w.startMs, w.endMs), decode, a.Merge)
		w.value, found = sum.value, sum.bounds != bounds{}
		return cmp.Or(err, c.Err())
	})
	if err != nil {
		return Result[A]{}, false, err
	}
	return w.result(), found, nil
}

func (a Aggregation[T, A]) checkSliding() error {
	switch {
	case !a.Windows.Slide():
		return fmt.Errorf("window: At reads sliding windows, and these are %s: read the open ones from the key's value", a.Windows)
	case a.Merge == nil:
		return errors.New("window: At needs the aggregation's Merge function")
	}
	return a.Windows.err
}
