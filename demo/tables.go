package demo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/goka/goka"
)

// Each reads a table through a view, in the order of its keys.
func Each[T any](ctx context.Context, c *Cluster, table goka.Table[T], visit func(key string, value T)) error {
	view, err := goka.NewView(c.Brokers, table, c.With()...)
	if err != nil {
		return err
	}
	return during(ctx, view.Run, func(ctx context.Context) error {
		if err := view.CatchUp(ctx); err != nil {
			return err
		}
		for entry, err := range view.All() {
			if err != nil {
				return err
			}
			visit(entry.Key, entry.Value)
		}
		return nil
	})
}

// PrintTop prints a table's ten highest counts, ties by key, and returns all of them.
func PrintTop(ctx context.Context, c *Cluster, table goka.Table[int64]) (map[string]int64, error) {
	counts := map[string]int64{}
	if err := Each(ctx, c, table, func(key string, count int64) { counts[key] = count }); err != nil {
		return nil, err
	}
	ranked := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	for _, key := range ranked[:min(10, len(ranked))] {
		fmt.Println(key, counts[key])
	}
	return counts, nil
}
