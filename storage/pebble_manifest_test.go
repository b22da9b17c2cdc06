package storage

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// writeRound sets a key of the round's own, and one that all rounds share. So each
// file overlaps the others, and moves their intervals in level 0. The third round is large, and so is ingested.
// The manifest names each file's first key, and these are long enough to make it start anew.
func writeRound(s *pebbleStore, round byte) error {
	own := []byte{}
	if round == 3 {
		own = make([]byte, ingestBytes)
	}
	if err := s.Write([]Change{{bytes.Repeat([]byte{0x80 - round}, manifestBytes/4), own}, {[]byte{0xf0}, []byte{round}}}); err != nil {
		return err
	}
	s.room.Lock()
	defer s.room.Unlock()
	return s.saveAll(s.closing)
}

// failAt writes to a store that holds a round already, on a disk that fails at one step or from it on.
func failAt(t *testing.T, step int64, forGood bool) (fired bool) {
	const rounds = 6
	dir := t.TempDir()
	first := open(t, Pebble, dir).(*pebbleStore)
	must(t, errors.Join(writeRound(first, 1), first.Close()))

	var steps, manifests atomic.Int64
	s, err := openPebble(specIn(dir), errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		// A file that cannot be removed, or closed after its sync, is only logged. One that cannot be linked is copied.
		if op.Kind.ReadOrWrite() != errorfs.OpIsWrite || slices.Contains([]errorfs.OpKind{errorfs.OpFileClose, errorfs.OpRemove, errorfs.OpLock, errorfs.OpLink}, op.Kind) {
			return nil
		}
		if op.Kind == errorfs.OpCreate && strings.Contains(op.Path, "MANIFEST") {
			manifests.Add(1)
		}
		if n := steps.Add(1); n == step || forGood && n > step {
			return syscall.EIO
		}
		return nil
	})))
	saved := byte(1)
	for err == nil && saved < rounds {
		if err = writeRound(s, saved+1); err == nil {
			saved++
		}
	}
	for err == nil && s.failure() == nil && s.db.Metrics().Levels[0].Sublevels > 2 { // so that compactions are among the steps
		time.Sleep(time.Millisecond)
	}
	if s != nil {
		err = errors.Join(err, s.Close())
	}
	if fired = steps.Load() >= step; fired != errors.Is(err, syscall.EIO) || !fired && step < 2*rounds {
		t.Fatalf("step %d: fired %t, and the result is %v", step, fired, err)
	}
	if !fired && (s.ingests.Load() == 0 || manifests.Load() < 2) {
		t.Fatalf("%d files were ingested, and %d manifests begun", s.ingests.Load(), manifests.Load())
	}
	if tables, _ := filepath.Glob(filepath.Join(dir, "*.sst")); len(tables) > 3*rounds {
		t.Fatalf("step %d left %d tables", step, len(tables))
	}

	healed, ownKeys := open(t, Pebble, dir), 0
	last, err := healed.Get([]byte{0xf0})
	must(t, errors.Join(err, healed.Scan(nil, []byte{0xf0}, func(_, _ []byte) bool { ownKeys++; return true }), healed.Close()))
	if uningested, _ := filepath.Glob(filepath.Join(dir, ingestPrefix+"*")); len(uningested) > 0 {
		t.Fatalf("step %d left %v", step, uningested)
	}
	if len(last) != 1 || last[0] < saved || int(last[0]) != ownKeys {
		t.Fatalf("step %d: round %d was saved, and the store has round %v with %d rounds' keys", step, saved, last, ownKeys)
	}
	return fired
}

// Pebble's own answer to some of these failures is a panic, at once or on a later goroutine.
func TestADiskThatFailsAtAnyStepGivesAnErrorAndLeavesAWholeStore(t *testing.T) {
	const lanes = 4 // they mostly wait for the disk, so more run at once than t.Parallel would allow
	var running sync.WaitGroup
	for _, forGood := range []bool{true, false} {
		for lane := range int64(lanes) {
			running.Go(func() {
				t.Run(fmt.Sprint("for good ", forGood, ", lane ", lane), func(t *testing.T) {
					for step, fired := 1+lane, true; fired; step += lanes {
						fired = failAt(t, step, forGood)
					}
				})
			})
		}
	}
	running.Wait()
}
