package storage_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/goka/goka/storage"
)

// A queue's writes are split into several files, whether they are small or large.
func TestAQueueReadsTheSameInBothDirections(t *testing.T) {
	for name, open := range map[string]storage.Opener{"pebble": storage.Pebble, "memory": storage.Memory} {
		store, err := open(storage.Spec{Dir: t.TempDir(), MemoryBytes: 8 << 20, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		key := func(i int) []byte { return fmt.Appendf(nil, "queue-%06d", i) }
		front, back := 0, 0
		for _, count := range []int{300, 12_000, 300, 12_000, 300} {
			changes := []storage.Change{{Key: []byte("head"), Value: make([]byte, 100<<10)}}
			for ; front < back-100; front++ {
				changes = append(changes, storage.Change{Key: key(front)})
			}
			for range count {
				changes, back = append(changes, storage.Change{Key: key(back), Value: make([]byte, 100)}), back+1
			}
			var forward, backward, want []string
			into := func(keys *[]string) func(key, _ []byte) bool {
				return func(key, _ []byte) bool { *keys = append(*keys, string(key)); return true }
			}
			err := errors.Join(store.Write(changes), store.Scan(key(0), key(back-1), into(&forward)),
				store.ScanBackward(key(0), key(back-1), into(&backward)))
			for i := front; i < back-1; i++ {
				want = append(want, string(key(i)))
			}
			slices.Reverse(backward)
			if err != nil || !slices.Equal(forward, want) || !slices.Equal(backward, want) {
				t.Errorf("%s has %d keys forward and %d backward, and should have %d: %v", name, len(forward), len(backward), len(want), err)
			}
		}
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	}
}
