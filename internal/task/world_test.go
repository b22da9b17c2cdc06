package task

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/storage"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The simulated brokers and disks, and what must be true of them. The owners
// that run real tasks against them are in sim_test.go.

const simInputs = 2

var simKeys = []string{"a", "b", "c", ""}

type op byte

const (
	opSet op = iota
	opDelete
	opRead
)

type message struct {
	key string
	op  op
}

// A delivery is a message in one pass over its input. Each reset starts a new pass.
type delivery struct {
	input, pass int
	offset      int64
}

// A version is a key's state after one more delivery. The chain of versions is
// the key's whole history, which a deletion would otherwise hide.
type version struct {
	id      int
	parent  *version
	by      delivery
	deleted bool
	logged  bool
}

func (v *version) value() []byte {
	if v == nil || v.deleted {
		return nil
	}
	return fmt.Append(nil, v.id)
}

type logEntry struct {
	record.Record
	stamp     record.Stamp
	version   *version
	compacted bool
}

// hole returns an offset that no reader sees: a transaction's marker, or an aborted record.
func hole() *logEntry {
	return &logEntry{Record: record.Record{Key: []byte("hole")}, stamp: record.Stamp{Claim: true}, compacted: true}
}

// A pass is the part of an input that must be applied between two resets.
type pass struct{ from, committed int64 }

type world struct {
	*rand.Rand
	removed rule

	inputs    [simInputs][]message
	passes    [simInputs][]pass
	commits   [simInputs]record.Commit
	changelog []*logEntry
	delivered map[delivery]bool // its emit or its job has landed
	emitted   map[delivery]bool // by a transaction
	versions  []*version

	problem error
	fired   map[string]int
}

func (w *world) failf(format string, args ...any) {
	if w.problem == nil {
		w.problem = fmt.Errorf(format, args...)
	}
}

// table is the truth: each key's latest record that is not stale. It also
// returns, for keys that await repair, the offset of their first stale record.
func (w *world) table(end int) (latest map[string]*version, unrepaired map[string]int) {
	latest, unrepaired = map[string]*version{}, map[string]int{}
	var epoch uint64
	for offset, e := range w.changelog[:end] {
		key := string(e.Key)
		switch _, known := unrepaired[key]; {
		case e.stamp.Claim:
		case e.stamp.Epoch >= epoch:
			latest[key] = e.version
			delete(unrepaired, key)
		case !known:
			unrepaired[key] = offset
		}
		epoch = max(epoch, e.stamp.Epoch)
	}
	return latest, unrepaired
}

// compact cleans a prefix of the log. It stops before a stale record that is
// not repaired yet, as the compaction lag is meant to.
func (w *world) compact() {
	end := w.IntN(len(w.changelog) + 1)
	_, unrepaired := w.table(len(w.changelog))
	for _, offset := range unrepaired {
		end = min(end, offset)
	}
	seen := map[string]bool{}
	for _, e := range slices.Backward(w.changelog[:end]) {
		if seen[string(e.Key)] && !e.compacted {
			e.compacted = true
			w.fired["compaction"]++
		}
		seen[string(e.Key)] = true
	}
}

// reset moves one input back, as an operator's tool does.
func (w *world) reset(input int) {
	c := &w.commits[input]
	if c.Offset <= 0 {
		return
	}
	w.fired["reset"]++
	c.Offset = w.Int64N(c.Offset)
	m, _, _ := record.ParseMetadata(c.Metadata)
	if w.removed == ruleNewLineage {
		m.Offset = c.Offset
		c.Metadata = m.Encode()
	} else {
		c.Metadata = ""
	}
	w.passes[input] = append(w.passes[input], pass{c.Offset, c.Offset})
}

// check holds the log to the promises: for every key and pass, the table has
// each committed message once and in order, and nothing that it has or that is
// committed lacks its output.
func (w *world) check() {
	latest, _ := w.table(len(w.changelog))
	for _, key := range simKeys {
		applied := map[[2]int][]int64{}
		for v := latest[key]; v != nil; v = v.parent {
			at := [2]int{v.by.input, v.by.pass}
			applied[at] = slices.Insert(applied[at], 0, v.by.offset)
			if !w.delivered[v.by] {
				w.failf("key %q includes %+v, whose output is lost", key, v.by)
			}
		}
		for input, passes := range w.passes {
			for number, p := range passes {
				w.checkPass(key, input, number, p, applied[[2]int{input, number}])
			}
		}
	}
}

func (w *world) checkPass(key string, input, number int, p pass, applied []int64) {
	rest := applied
	for offset := p.from; offset < int64(len(w.inputs[input])); offset++ {
		m := w.inputs[input][offset]
		if d := (delivery{input, number, offset}); offset < p.committed && !w.delivered[d] {
			w.failf("%+v is committed, and its output is lost", d)
		}
		switch {
		case m.key != key || m.op == opRead:
		case len(rest) > 0 && rest[0] == offset:
			rest = rest[1:]
		case len(rest) > 0 || offset < p.committed:
			w.failf("key %q, input %d, pass %d: applied %v, but offset %d is due", key, input, number, applied, offset)
		}
	}
	if len(rest) > 0 {
		w.failf("key %q, input %d, pass %d: applied %v, which repeats a message", key, input, number, applied)
	}
}

// A disk is a store that can lose its latest writes.
type disk struct {
	storage.Store
	world  *world
	writes [][]storage.Change
}

func (d *disk) Write(changes []storage.Change) error {
	for _, c := range changes[:len(changes)-1] { // the last is the bookmark
		var id int
		if c.Value != nil && d.world != nil {
			if _, err := fmt.Sscan(string(c.Value[1:]), &id); err != nil || !d.world.versions[id].logged {
				d.world.failf("the store was given %q, which is not in the changelog", c.Value)
			}
		}
	}
	d.writes = append(d.writes, changes)
	return d.Store.Write(changes)
}

// keep leaves only the first n writes.
func (d *disk) keep(n int) {
	d.writes = d.writes[:n]
	d.Store, _ = storage.Memory(storage.Spec{})
	for _, changes := range d.writes {
		if err := d.Store.Write(changes); err != nil {
			d.world.failf("%v", err)
		}
	}
}
