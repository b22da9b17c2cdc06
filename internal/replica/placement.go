package replica

import (
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/shelf"
)

// placementCheck returns the check of a joined partition's batches. It fails with
// [misplaced] if the table was written with another partitioner than was declared,
// since the join would then miss the keys that lie in other partitions.
func (c *Copy) placementCheck(f *Follower) func(record.Batch) error {
	declared, partitions := c.Topic.Partitioner, f.Topic.Partitions
	stored := shelf.Shelves{{Store: c.Store, Partition: f.Partition}}
	judge := func(sample shelf.Sample) error {
		found := sample.Partitioners(declared)[0]
		if found == declared {
			return nil
		}
		f.Log.Warn("copying all partitions of a joined table, since its keys were placed by another partitioner than the inputs have",
			"topic", f.Topic.Name, "declared", declared.String(), "found", found.String())
		return misplaced
	}
	var sample shelf.Sample
	return func(batch record.Batch) (err error) {
		if err := judge(loggedStrays(batch, f)); err != nil {
			return err
		}
		if restoring := len(batch.Records) > 0 && !f.Warm.Load(); restoring || sample.Full {
			return nil
		}
		if sample, err = stored.Sample(partitions); err != nil {
			return err
		}
		return judge(sample)
	}
}

// loggedStrays samples the values that a processor has logged where the declared
// partitioner would not. One is proof, since a processor's table never grows.
func loggedStrays(batch record.Batch, f *Follower) (strays shelf.Sample) {
	for i := range batch.Records {
		r := &batch.Records[i]
		if len(r.Value) == 0 || record.FindStamp(r.Headers) == nil {
			continue
		}
		if home, keyed := f.partitioner.Partition(r.Key, f.Topic.Partitions); keyed && home != f.Partition {
			strays.Add(r.Key, f.Partition, f.Topic.Partitions)
		}
	}
	return strays
}
