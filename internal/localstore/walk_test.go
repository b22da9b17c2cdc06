package localstore

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"
)

// spread stores each row in a partition that the random source picks.
func spread(t testing.TB, store storage.Store, partitions int32, rows map[string][]byte, random *rand.Rand) Partitions {
	all, _ := OfCopy(store, partitions)
	batches := make([]Batch, partitions)
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		p := random.IntN(len(all))
		batches[p].Partition = all[p]
		batches[p].Add(record.Change{Key: key, Value: rows[key]})
	}
	for p := range batches {
		batches[p].Partition = all[p]
		if err := batches[p].Write(Bookmark{Version: Version}); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func nowhere(string) int32 { return -1 }

func TestAWalkGivesJustItsSpanWhateverThePartitionsAndSizes(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		key := func() (key string) {
			for range random.IntN(5) {
				key += []string{"\x00", "a", "\x7f", "\xfe", "\xff"}[random.IntN(5)]
			}
			return key
		}
		rows := map[string][]byte{}
		for range 300 {
			rows[key()] = make([]byte, []int{0, 10, 2000, 5000}[random.IntN(4)])
		}
		store, _ := storage.Memory(storage.Spec{})
		all := spread(t, store, []int32{1, 7, 300}[seed%3], rows, random)
		prefix, from, to := key(), key(), key()
		for span, within := range map[Span]func(string) bool{
			{}:                                 func(string) bool { return true },
			Prefixed(prefix):                   func(key string) bool { return strings.HasPrefix(key, prefix) },
			{From: from, To: to, HasEnd: true}: func(key string) bool { return from <= key && key < to },
		} {
			var got []string
			for row, err := range all.Values(span, nowhere) {
				if err != nil || len(row.Value) != len(rows[row.Key]) {
					t.Fatalf("seed %d: key %q has %d bytes: %v", seed, row.Key, len(row.Value), err)
				}
				got = append(got, row.Key)
			}
			if want := slices.DeleteFunc(slices.Sorted(maps.Keys(rows)), func(key string) bool { return !within(key) }); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %#v gives %q, want %q", seed, span, got, want)
			}
		}
	}
}

func TestAWalkHoldsLittleHoweverManyThePartitionsAndLargeTheValues(t *testing.T) {
	heapBytes := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	for _, valueBytes := range []int{1000, 50_000} {
		rows, value := map[string][]byte{}, make([]byte, valueBytes)
		for i := range 20 << 20 / valueBytes {
			rows[fmt.Sprint(i)] = value
		}
		store, _ := storage.Memory(storage.Spec{})
		all := spread(t, store, 256, rows, rand.New(rand.NewPCG(1, 0)))
		before, seen := heapBytes(), 0
		for range all.Values(Span{}, nowhere) {
			if seen++; seen == len(rows)/4 {
				if held := heapBytes() - before; held > 2<<20 {
					t.Errorf("with values of %d bytes it holds %d", valueBytes, held)
				}
			}
		}
	}
}

func BenchmarkAWalk(b *testing.B) {
	rows := map[string][]byte{}
	for i := range 200_000 {
		rows[fmt.Sprint(i)] = make([]byte, 100)
	}
	for _, partitions := range []int32{8, 1000} {
		b.Run(fmt.Sprint(partitions, " partitions"), func(b *testing.B) {
			store, err := storage.Pebble(storage.Spec{Dir: b.TempDir(), MemoryBytes: 192 << 20})
			if err != nil {
				b.Fatal(err)
			}
			all, keys := spread(b, store, partitions, rows, rand.New(rand.NewPCG(1, 0))), 0
			for b.Loop() {
				for range all.Values(Span{}, nowhere) {
					keys++
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(keys), "ns/key")
			if err := store.Close(); err != nil {
				b.Fatal(err)
			}
		})
	}
}
