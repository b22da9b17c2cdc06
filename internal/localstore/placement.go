package localstore

import (
	"slices"

	"github.com/goka/goka/internal/record"
)

const sampleKeys = 64

// A Sample is some keys of a table, counted by the partitioners that would put them where they are.
type Sample struct {
	Full bool // there are more keys than it took

	keys int
	fits [record.FNV1a + 1]int
}

// Sample looks at the first keys. The table has the given number of partitions in all.
func (all Partitions) Sample(partitions int32) (sample Sample, err error) {
	bytes := 0
	for _, s := range all {
		err = s.scanRows(Span{}, func(key, row []byte) bool {
			sample.Add(key[prefixBytes:], s.Number, partitions)
			bytes += len(key) + len(row)
			sample.Full = sample.keys == sampleKeys || bytes >= pageBytes
			return !sample.Full
		})
		if err != nil || sample.Full {
			break
		}
	}
	return sample, err
}

// Add counts a key that lies in the given partition.
func (s *Sample) Add(key []byte, partition, partitions int32) {
	s.keys++
	for p := range s.fits {
		if home, keyed := record.Partitioner(p).Partition(key, partitions); home == partition || !keyed {
			s.fits[p]++
		}
	}
}

// Partitioners returns those that may have placed the keys. They are among the
// declared ones, unless another fits nearly all keys and these fit fewer. So a
// few stray keys, or a topic that has grown, do not speak against a declaration.
func (s Sample) Partitioners(declared ...record.Partitioner) []record.Partitioner {
	most := slices.Max(s.fits[:])
	if most <= s.keys*3/4 {
		return declared
	}
	var best, bestDeclared []record.Partitioner
	for i, fits := range s.fits {
		p := record.Partitioner(i)
		if fits == most && slices.Contains(declared, p) {
			bestDeclared = append(bestDeclared, p)
		} else if fits == most {
			best = append(best, p)
		}
	}
	if bestDeclared != nil {
		return bestDeclared
	}
	return best
}
