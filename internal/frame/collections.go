package frame

import (
	"fmt"
	"slices"

	"github.com/goka/goka/internal/collections"
)

// Collection opens one of the key's collections.
func (f *Frame) Collection(d collections.Declaration) (c collections.Collection, err error) {
	if err := f.checkStateful(); err != nil {
		return c, err
	}
	if d.Err == nil && !collections.IsOwn(d.Name) && !slices.Contains(f.Targets.Collections, d) {
		return c, miswired("collection %s is not kept: declare it with the graph's Keep", d.Name)
	}
	if f.Collections == nil {
		f.Collections = f.OpenCollections(f.Key)
	}
	if c, err = f.Collections.Open(d, f.WallTime); err != nil {
		return c, &Fatal{fmt.Errorf("key %.100q: %w", f.Key, err)}
	}
	return c, nil
}

// ExpiryIn returns when an entry that is put now expires, or zero.
func (f *Frame) ExpiryIn(d collections.Declaration) int64 {
	if d.TimeToLive == 0 {
		return 0
	}
	return f.Input.Now().Add(d.TimeToLive).UnixMilli()
}

// CollectionsChanged follows each change that a handler asks for.
func (f *Frame) CollectionsChanged() error {
	if f.Collections.Savepoint() == f.savepoint {
		return nil
	}
	f.Changed = true
	return f.Fits()
}
