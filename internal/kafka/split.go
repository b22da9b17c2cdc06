package kafka

import "github.com/goka/goka/internal/record"

const (
	// The brokers write a request's commits as one batch, and by default refuse one of more than 1 MiB.
	maxCommitBytes = 512 << 10

	// commitOverheadBytes is the most that a commit's record holds beside its group, topic and metadata.
	commitOverheadBytes = 80
)

// splitCommits cuts a group's commits into requests that the brokers take.
func splitCommits(group string, commits []record.Commit, together func(a, b record.Commit) bool) [][]record.Commit {
	return split(commits, maxCommitBytes, func(c record.Commit) int {
		return len(group) + len(c.Topic) + len(c.Metadata) + commitOverheadBytes
	}, together)
}

// untilRepeat returns how many commits come before the first that is for the partition of an earlier one. A request may name each only once.
func untilRepeat(commits []record.Commit) int {
	seen := make(map[Partition]bool, len(commits))
	for i, c := range commits {
		if seen[Partition{c.Topic, c.Partition}] {
			return i
		}
		seen[Partition{c.Topic, c.Partition}] = true
	}
	return len(commits)
}

// shareATable reports whether two commits may describe the same partition of a table.
// Without a transaction they must be in one request, so that a crash leaves both or neither.
func shareATable(a, b record.Commit) bool {
	hasTable := func(c record.Commit) bool {
		m, _, _ := record.ParseMetadata(c.Metadata)
		return m.Partitions > 0 || m.Unfinished != nil
	}
	return a.Partition == b.Partition && (hasTable(a) || hasTable(b))
}

// split cuts items into requests, in their order. It never cuts between neighbours that belong together,
// and only a request that holds a single run of those weighs more than limit. If together is nil, none do.
func split[T any](items []T, limit int, weigh func(T) int, together func(a, b T) bool) (requests [][]T) {
	mayCut := func(at int) bool { return at == len(items) || together == nil || !together(items[at-1], items[at]) }
	for len(items) > 0 {
		fit := 1
		for weight := weigh(items[0]); fit < len(items) && weight+weigh(items[fit]) <= limit; fit++ {
			weight += weigh(items[fit])
		}
		end := fit
		for end > 0 && !mayCut(end) {
			end--
		}
		if end == 0 { // the first run is too heavy by itself
			for end = fit; !mayCut(end); {
				end++
			}
		}
		requests, items = append(requests, items[:end]), items[end:]
	}
	return requests
}
