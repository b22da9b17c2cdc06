package state

import "slices"

// unreadCheckpoints is for how many a table that is overwritten must not have been read, as it is for a deletion, to give up its cache.
const unreadCheckpoints = 4

// Need returns how much of a cache it can use. One that is only overwritten has no use for what is stored.
func (p *Partition) Need(overwritten bool) int64 {
	if overwritten && p.cache.filling > p.loadedIn+unreadCheckpoints {
		return min(p.size(), p.DirtyBytes()+5*p.cache.sealedBytes) // a sealed key is packed, and has its entry and its slot too
	}
	return p.size()
}

// Share divides one task's cache among its tables by need, and returns the limit of each. A table
// gets what it needs and some room to grow, as far as all can have that. The largest share the rest evenly.
func Share(limitBytes int64, needs []int64) (limits []int64) {
	if len(needs) == 0 {
		return limits
	}
	room := limitBytes / 8 / int64(len(needs))
	for _, need := range needs {
		limits = append(limits, need+room)
	}
	left, level := limitBytes, limitBytes
	for i, need := range slices.Sorted(slices.Values(limits)) {
		if even := left / int64(len(needs)-i); need > even {
			level, left = even, 0
			break
		}
		left -= need
	}
	for i, need := range limits {
		limits[i] = min(need, level) + left/int64(len(needs))
	}
	return limits
}

func (p *Partition) size() int64 { return p.cache.size() + p.filter.bytes() + p.sets.bytes }
