package simulation

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/state"
	"github.com/goka/goka/storage"
)

// maxUnsynced is how many of its latest writes a disk can lose.
const maxUnsynced = 6

// A disk is a store that remembers how to take back its latest writes.
type disk struct {
	storage.Store
	unsynced [][]storage.Change
	changed  bool
}

func newDisk() *disk {
	store, _ := storage.Memory(storage.Spec{}) // it cannot fail
	return &disk{Store: store}
}

func (d *disk) Write(changes []storage.Change) error {
	var former []storage.Change
	for _, c := range changes {
		value, err := d.Get(c.Key)
		if err != nil {
			return err
		}
		former = append(former, storage.Change{Key: bytes.Clone(c.Key), Value: value})
	}
	d.unsynced, d.changed = append(d.unsynced[max(len(d.unsynced)+1-maxUnsynced, 0):], former), true
	return d.Store.Write(changes)
}

func (d *disk) DeleteRange(from, to []byte) error {
	var deletions []storage.Change
	err := d.Scan(from, to, func(key, _ []byte) bool {
		deletions = append(deletions, storage.Change{Key: bytes.Clone(key)})
		return true
	})
	if err != nil {
		return err
	}
	return d.Write(deletions)
}

func (d *disk) undo(writes int) (lost bool) {
	for _, former := range slices.Backward(d.unsynced[len(d.unsynced)-writes:]) {
		_ = d.Store.Write(former) // it fails only once it is closed
	}
	d.unsynced = nil
	return writes > 0
}

// values returns what the disk holds of a changelog's partition.
func (d *disk) values(of *log) map[string]string {
	values := map[string]string{}
	of.world.must(localstore.Partition{Store: d, Number: of.partition}.EachPage(func(rows []record.Change) error {
		for _, row := range rows {
			if row.Value != nil || row.Collections != nil {
				values[row.Key] = withCollections(string(row.Value), row.Collections)
			}
		}
		return nil
	}))
	const kindEntry = 4 // see docs/formats.md
	prefix := slices.Clip(binary.BigEndian.AppendUint32(nil, uint32(of.partition)))
	of.world.must(d.Scan(append(prefix, kindEntry), append(prefix, kindEntry+1), func(key, value []byte) bool {
		values["goka-entry-"+string(key[len(prefix)+1:])] = string(value)
		return true
	}))
	return values
}

// follow does what a standby does: it reads the changelog up to some offset, without owning it.
func (d *disk) follow(g *group, changelog *log, to int64) {
	w := g.world
	described := record.Changelog{Topic: changelog.topic, Partition: changelog.partition, Partitions: int32(len(w.topics[changelog.topic])), Log: changelog.Log, DeleteRetention: deleteRetention, CompactionLag: compactionLag}
	copied, err := state.Open(d, described, w.now, g.options.Logger)
	for err == nil && copied.Next().Offset < to {
		err = copied.Restore(changelog.read(copied.Next().Offset, to), 0, nil)
	}
	if err == nil && to == changelog.End {
		err = copied.CaughtUp(w.now)
	}
	w.must(err)
}

func (p *process) standBy(changelog *log) {
	if p.workers[changelog.partition] == nil {
		to := int64(p.world.some(int(changelog.End)))
		p.world.tell("%s follows %s/%d up to %d", p.name, changelog.topic, changelog.partition, to)
		p.diskOf(changelog).follow(p.group, changelog, to)
	}
}
