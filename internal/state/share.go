package state

import "slices"

// Share divides one task's cache among its tables by need, and returns the limit of each. A table
// gets what it holds and some room to grow, as far as all can have that. The largest share the rest evenly.
func Share(limitBytes int64, tables []*Partition) (limits []int64) {
	if len(tables) == 0 {
		return limits
	}
	room := limitBytes / 8 / int64(len(tables))
	for _, p := range tables {
		limits = append(limits, p.size()+room)
	}
	left, level := limitBytes, limitBytes
	for i, need := range slices.Sorted(slices.Values(limits)) {
		if even := left / int64(len(tables)-i); need > even {
			level, left = even, 0
			break
		}
		left -= need
	}
	for i, need := range limits {
		limits[i] = min(need, level) + left/int64(len(tables))
	}
	return limits
}

func (p *Partition) size() int64 { return p.cache.size() + p.filter.bytes() + p.sets.bytes }
