package window

import (
	"errors"
	"math"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/collections"
)

// distinctParts has the ids of a key's open windows, each after its window's end and start. So those of closed windows come first.
const distinctParts = collections.PartOfValue + "distinct"

// CountDistinct returns an aggregation that counts the different ids in each window, exactly. See [Aggregation.Distinct].
func CountDistinct[T any](windows Windows, grace time.Duration, idOf func(record T) string) Aggregation[T, int64] {
	count := Count[T](windows, grace)
	count.Distinct = idOf
	if idOf == nil { // or it would count every record
		count.Windows.err = errors.New("CountDistinct was given nil for the function that returns an id")
	}
	return count
}

// firstIn reports whether a window has had no record with an id, and notes that it has one now.
func firstIn(e goka.Event, b bounds, id string) bool {
	seen, key := partsOf(e, distinctParts), collections.Int64Key(b.endMs)+collections.Int64Key(b.startMs)+id
	if seen.Get(key) != nil {
		return false
	}
	seen.change(func(c collections.Collection) { c.PutNew(key, nil) })
	return true
}

// dropIDs removes those of the windows that end at or before the horizon.
func dropIDs(e goka.Event, horizonMs int64) {
	seen := partsOf(e, distinctParts)
	seen.deleteRange(timeKeys(math.MinInt64, horizonMs+1))
}
