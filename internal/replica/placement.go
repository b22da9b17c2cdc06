package replica

import (
	"hash/crc32"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

// placementCheck returns the check of a joined partition's batches. It fails with
// [misplaced] if the table was written with another partitioner than was declared,
// since the join would then miss the keys that lie in other partitions.
func (c *Copy) placementCheck(f *Follower) func(record.Batch) error {
	declared, partitions := c.Topic.Partitioner, f.Topic.Partitions
	stored := localstore.Partitions{{Store: c.Store, Number: f.Partition}}
	judge := func(sample localstore.Sample) error {
		found := sample.Partitioners(declared)[0]
		if found == declared {
			return nil
		}
		f.Log.Warn("copying all partitions of a joined table, since its keys were placed by another partitioner than the inputs have",
			"topic", f.Topic.Name, "declared", declared.String(), "found", found.String())
		return misplaced
	}
	var sample localstore.Sample
	var logged loggedKeys
	return func(batch record.Batch) (err error) {
		if err := judge(logged.sample(batch, f)); err != nil {
			return err
		}
		if restoring := len(batch.Records) > 0 && !f.warm(); restoring || sample.Full {
			return nil
		}
		if sample, err = stored.Sample(partitions); err != nil {
			return err
		}
		return judge(sample)
	}
}

// Fewer logged keys than the minimum may all be strays. At the maximum a new sample begins.
const minLoggedKeys, maxLoggedKeys = 8, 64

// loggedKeys samples the keys that a processor has lately logged. Among
// many keys that were seeded, a sample of the store would miss them.
type loggedKeys struct {
	checksums map[uint32]bool
	counted   localstore.Sample
}

// sample adds a batch's keys. It returns an empty sample while there are too few to go by.
func (l *loggedKeys) sample(batch record.Batch, f *Follower) localstore.Sample {
	if l.checksums == nil || len(l.checksums) == maxLoggedKeys {
		*l = loggedKeys{checksums: map[uint32]bool{}}
	}
	for i := 0; i < len(batch.Records) && len(l.checksums) < maxLoggedKeys; i++ {
		r := &batch.Records[i]
		if len(r.Value) == 0 || record.FindStamp(r.Headers) == nil {
			continue
		}
		if sum := crc32.ChecksumIEEE(r.Key); !l.checksums[sum] {
			l.checksums[sum] = true
			l.counted.Add(r.Key, f.Partition, f.Topic.Partitions)
		}
	}
	if len(l.checksums) < minLoggedKeys {
		return localstore.Sample{}
	}
	return l.counted
}
