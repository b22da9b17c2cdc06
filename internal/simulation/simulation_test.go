package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	handler "github.com/goka/goka/context"
)

var (
	seeds    = flag.Uint64("seeds", 600, "how many seeds to run")
	onlySeed = flag.Uint64("seed", 0, "run only this seed, and print its story")
	onlyKind = flag.String("workload", "", "run only the seeds of workloads whose names match this")
)

// A run has faults and messages for stormTime. After that it must come to rest within calmTime.
const (
	stormTime = 20 * time.Second
	calmTime  = 2 * time.Minute
)

// A workload deploys its graphs, feeds them, and checks them as they run.
type workload interface {
	// missing returns what has yet to happen.
	missing() error
}

type workloadKind struct {
	name  string
	start func(*world) workload
}

var workloads = []workloadKind{
	{"journal", newJournal}, {"journal", newJournal}, {"clicks", newClickWindows}, {"settings", newSettings}, {"baskets", newBaskets},
	{"shop", newShop}, {"sink", newSink}, {"corrections", newCorrections}, {"random", newRandomApp}, {"random", newRandomApp},
	{"chains", newChains}, {"chains", newChains}, {"prices", newPrices}, {"versions", newVersions}, {"merges", newMerges},
}

func workloadOf(seed uint64) workloadKind { return workloads[seed%uint64(len(workloads))] }

type textContext = handler.Context[string]

// keys has some for each partition, whether there are two or three.
var keys = []string{"ann", "bob", "cat", "dan", "eve", "fay"}

func (w *world) anyKey() string { return anyOf(w, keys...) }

// inBursts spreads some messages over the storm. Part of them may be a backlog from before the start.
func (w *world) inBursts(count int, send func(n int)) { w.inBurstsFrom(0, count, send) }

func (w *world) inBurstsFrom(at time.Duration, count int, send func(n int)) {
	for n := range count {
		if w.oneIn(3) {
			at = min(at+w.between(0, 5*stormTime/time.Duration(count)), stormTime-2*time.Second)
		}
		w.after(at, func() { send(n) })
	}
}

// start chooses a seed's faults and its workload.
func (w *world) start(seed uint64) workload {
	w.chooseFaults()
	return workloadOf(seed).start(w)
}

func simulate(seed uint64, story io.Writer) (w *world) {
	w = newWorld(seed, story)
	defer func() {
		if cause := recover(); cause != nil {
			w.require(false, "panic: %v\n%s", cause, debug.Stack())
		}
	}()
	load := w.start(seed)
	w.disturb()
	w.run(stormTime)
	w.tell("the faults end")
	w.rates = nil
	w.run(4 * sessionTimeout) // the last writes of former owners arrive

	unrest := func() error { return cmp.Or(load.missing(), w.unrest()) }
	for end := w.now.Add(calmTime); w.violation == nil && w.now.Before(end) && unrest() != nil; {
		w.run(time.Second)
	}
	w.must(unrest())
	w.checkCopies()
	return w
}

// unrest returns what the groups have left undone.
func (w *world) unrest() error {
	for _, g := range w.groups {
		for _, l := range g.inputs() {
			if c := g.committed(l); c.Offset < l.End {
				return fmt.Errorf("group %s stays at offset %d of %s/%d, which ends at %d", g.layout.Group, c.Offset, l.topic, l.partition, l.End)
			}
		}
		for _, l := range g.changelogs() {
			if len(l.table.unrepaired) > 0 {
				return fmt.Errorf("a former owner's record is still the latest of its key in %s/%d", l.topic, l.partition)
			}
		}
	}
	return nil
}

// checkCopies brings every disk up to date, and an empty one too.
func (w *world) checkCopies() {
	for _, g := range w.groups {
		g.addMachine("a new machine")
		for _, m := range g.machines {
			for _, l := range g.changelogs() {
				m.diskOf(l).follow(g, l, l.End)
				got := m.diskOf(l).values(l)
				w.require(maps.Equal(got, l.table.values), "%s restores %s/%d as %q, and should have %q", m.name, l.topic, l.partition, got, l.table.values)
			}
		}
	}
}

func TestSimulationKeepsThePromises(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the heap is tiny
	if *onlySeed != 0 {
		if w := simulate(*onlySeed, os.Stdout); w.violation != nil {
			t.Fatal(w.violation)
		}
		return
	}
	var (
		next    atomic.Uint64
		running sync.WaitGroup
		mu      sync.Mutex
		fired   = map[fault]int{}
		first   uint64 // the lowest seed that fails
		failure error
	)
	wanted, err := regexp.Compile(*onlyKind)
	must(t, err)
	for range runtime.GOMAXPROCS(0) {
		running.Go(func() {
			for seed, failed := next.Add(1), false; seed <= *seeds && !failed; seed = next.Add(1) {
				if !wanted.MatchString(workloadOf(seed).name) {
					continue
				}
				w := simulate(seed, nil)
				mu.Lock()
				for f, count := range w.fired {
					fired[f] += count
				}
				if w.violation != nil && (failure == nil || seed < first) {
					first, failure = seed, w.violation
				}
				failed = failure != nil
				mu.Unlock()
			}
		})
	}
	running.Wait()
	if failure != nil {
		t.Fatalf("seed %d: %v\nFor its story, add -seed %[1]d.", first, failure)
	}
	t.Logf("%d seeds had these faults: %v", *seeds, fired)
	kinds := consequences
	for _, c := range chances {
		kinds = append(kinds, c.fault)
	}
	for _, f := range kinds {
		if fired[f] == 0 && *onlyKind == "" {
			t.Errorf("no run had a fault of the kind %q", f)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(40) {
		var first, second strings.Builder
		simulate(seed, &first)
		simulate(seed, &second)
		if first.Len() == 0 || first.String() != second.String() {
			t.Errorf("seed %d tells two stories, of %d and %d bytes", seed, first.Len(), second.Len())
		}
	}
}
