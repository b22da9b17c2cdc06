package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first trial of each order of writes")
	trials    = flag.Uint64("trials", 2, "how many trials each order of writes gets")
)

const trialPartitions, roundsEach = 24, 2

// orders say which partition each round writes to.
var orders = map[string]func(round int, random *rand.Rand) int{
	"one after another": func(round int, _ *rand.Rand) int { return (round + 1) / roundsEach },
	"descending":        func(round int, _ *rand.Rand) int { return trialPartitions - (round+1)/roundsEach },
	"interleaved":       func(round int, _ *rand.Rand) int { return round % trialPartitions },
	"random":            func(_ int, random *rand.Rand) int { return random.IntN(trialPartitions) },
}

func keyIn(partition, row int) []byte {
	return binary.BigEndian.AppendUint32([]byte{byte(partition)}, uint32(row))
}

// inTime fails the test if a call hangs.
func inTime(t *testing.T, s Store, call func() error) {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		must(t, err)
	case <-time.After(30 * time.Second):
		t.Fatal("the store hangs; closing it gave", s.Close())
	}
}

func rowsOf(t *testing.T, scan func(from, to []byte, visit func(key, value []byte) bool) error, from, to []byte) (rows [][]byte) {
	t.Helper()
	must(t, scan(from, to, func(key, value []byte) bool { rows = append(rows, slices.Concat(key, value)); return true }))
	return rows
}

func wantSame(t *testing.T, s, model Store, from, to []byte) {
	t.Helper()
	want := rowsOf(t, model.Scan, from, to)
	backward := rowsOf(t, s.ScanBackward, from, to)
	slices.Reverse(backward)
	if forward := rowsOf(t, s.Scan, from, to); !slices.EqualFunc(forward, want, bytes.Equal) || !slices.EqualFunc(backward, want, bytes.Equal) {
		t.Fatalf("from %v to %v the store has %d rows forward and %d backward, which differ from the model's %d", from, to, len(forward), len(backward), len(want))
	}
}

// A table's partitions share a store, and each write has its partition's first key. So a file that
// is saved while the load passes from one partition to the next overlaps both, and no others.
func TestALoadOfOnePartitionAfterAnotherFinishesAndStaysQuickToRead(t *testing.T) {
	t.Parallel()
	for _, read := range []bool{true, false} {
		t.Run(fmt.Sprint("read ", read), func(t *testing.T) {
			t.Parallel()
			s, value := open(t, Pebble, t.TempDir()), make([]byte, 60<<10)
			const partitions, limit = 80, 25
			for p := range partitions {
				if read {
					_, err := s.Get(keyIn(p, 0))
					must(t, err)
				}
				changes := []Change{{keyIn(p, 0), value}, {keyIn(p, 1), value}, {keyIn(p, 2), value}, {keyIn(p+1, 0), value}}
				inTime(t, s, func() error { return s.Write(changes) })
				if depth := s.(*pebbleStore).db.Metrics().Levels[0].Sublevels; depth > limit {
					t.Fatalf("a read looks into %d sublevels", depth)
				}
			}
			if rows := rowsOf(t, s.Scan, nil, []byte{0xff}); len(rows) != 3*partitions+1 {
				t.Error("rows:", len(rows))
			}
			must(t, s.Close())
		})
	}
}

func TestNoOrderSizeOrBudgetChangesWhatAStoreHolds(t *testing.T) {
	t.Parallel()
	for name, order := range orders {
		for seed := *firstSeed; seed < *firstSeed+*trials; seed++ {
			t.Run(fmt.Sprint(name, ", seed ", seed), func(t *testing.T) {
				t.Parallel()
				tryOrder(t, order, seed)
			})
		}
	}
}

func tryOrder(t *testing.T, order func(int, *rand.Rand) int, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(among ...int) int { return among[random.IntN(len(among))] }
	// Every other trial is the plain load of the smallest store. The others mix in all that a store can do.
	mixed := seed%2 == 0
	spec, valueBytes, writeBytes := Spec{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}, 2000, []int{200 << 10}
	if mixed {
		spec.MemoryBytes, valueBytes, writeBytes = int64(pick(4, 8, 32))<<20, pick(100, 2000, largeValue), []int{1, 20 << 10, 200 << 10, 200 << 10, ingestBytes}
	}
	s, err := Pebble(spec)
	must(t, err)
	model, filler := open(t, Memory, ""), make([]byte, valueBytes)
	for round := range trialPartitions * roundsEach {
		p := order(round, random)
		changes := []Change{{keyIn(p, 0), []byte{byte(round)}}}
		for size := pick(writeBytes...); size > 0; size -= valueBytes + memtableEntryBytes {
			c := Change{keyIn(p, 1+random.IntN(5000)), binary.BigEndian.AppendUint64(slices.Clip(filler), random.Uint64())}
			if random.IntN(10) == 0 {
				c.Value = nil
			}
			changes = append(changes, c)
		}
		inTime(t, s, func() error { return errors.Join(s.Write(changes), model.Write(changes)) })

		from, to := keyIn(p, random.IntN(2500)), keyIn(p+random.IntN(2), 2500+random.IntN(2500))
		switch dice := random.IntN(16); {
		case !mixed || dice < 4:
			got, err := s.Get(changes[1].Key)
			if want, _ := model.Get(changes[1].Key); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("round %d: key %v differs from the model's: %v", round, changes[1].Key, err)
			}
		case dice < 6:
			inTime(t, s, func() error { return errors.Join(s.DeleteRange(from, to), model.DeleteRange(from, to)) })
		case dice == 6:
			wantSame(t, s, model, from, to)
		case dice == 7:
			must(t, s.Close())
			s, err = Pebble(spec)
			must(t, err)
		}
	}
	wantSame(t, s, model, nil, []byte{0xff})
	must(t, s.Close())
}
