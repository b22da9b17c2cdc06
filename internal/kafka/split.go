package kafka

// split cuts items into requests, in their order. Each weighs at most limit, unless it holds a single run of
// items that belong together. The function together is asked about neighbours, and may be nil.
func split[T any](items []T, limit int, weigh func(T) int, together func(a, b T) bool) (requests [][]T) {
	start, weight := 0, 0 // of the request that is being filled
	run, runWeight := 0, 0
	for i, item := range items {
		if i > 0 && (together == nil || !together(items[i-1], item)) {
			run, runWeight = i, 0
		}
		w := weigh(item)
		weight, runWeight = weight+w, runWeight+w
		if weight > limit && run > start {
			requests = append(requests, items[start:run])
			start, weight = run, runWeight
		}
	}
	if start < len(items) {
		requests = append(requests, items[start:])
	}
	return requests
}
