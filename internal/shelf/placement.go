package shelf

import (
	"slices"

	"github.com/goka/goka/internal/record"
)

// A Placement lets a reader pass over a shelf that cannot hold a key's latest
// row. A row is a stray if the partitioner would put its key elsewhere.
//
// Invariant: no stray has a timestamp above NewestStray.
type Placement struct {
	Partitioner record.Partitioner `json:"partitioner"`
	Partitions  int32              `json:"partitions"`
	Newest      int64              `json:"newest"`
	NewestStray int64              `json:"newestStray"`
}

// Expect says where keys belong from now on. If that changes, any row may be a stray.
func (p *Placement) Expect(partitioner record.Partitioner, partitions int32) {
	if partitioner != p.Partitioner || partitions != p.Partitions {
		p.Partitioner, p.Partitions, p.NewestStray = partitioner, partitions, p.Newest
	}
}

// Note takes account of a row that is stored in the given partition.
func (p *Placement) Note(key []byte, partition int32, timestamp int64) {
	p.Newest = max(p.Newest, timestamp)
	if home, _ := p.Partitioner.Partition(key, p.Partitions); home != partition {
		p.NewestStray = max(p.NewestStray, timestamp)
	}
}

const sampleKeys = 64

// A Sample is some keys of a table, counted by the partitioners that would put them where they are.
type Sample struct {
	Full bool // there are more keys than it took

	keys int
	fits [record.FNV1a + 1]int
}

// Sample looks at the first keys of the shelves, which are some of the given number of partitions.
func (all Shelves) Sample(partitions int32) (sample Sample, err error) {
	bytes := 0
	for _, s := range all {
		err = s.Store.Scan(s.rowKey(""), s.appendPrefix(nil, kindRow+1), func(key, row []byte) bool {
			sample.Add(key[prefixBytes:], s.Partition, partitions)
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
