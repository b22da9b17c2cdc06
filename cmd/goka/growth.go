package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
)

// Bounds on the sample that is taken of each partition.
const (
	sampleKeys    = 100
	sampleTimeout = 3 * time.Second
)

// warnOfGrowth looks for a replay of messages from before their topic grew. It
// cannot refuse: Kafka does not record growth, and a sample may fit by chance.
func (c *cluster) warnOfGrowth(ctx context.Context, in topic, from positions) error {
	samples := make([][][]byte, in.Partitions)
	enough := errors.New("the sample is complete")
	for _, n := range in.Numbers() {
		start := from[at(in.Name, n)].offset
		// Nothing is lost if the sample ends early, so it does not wait out open transactions.
		sampling, cancel := context.WithTimeoutCause(ctx, sampleTimeout, enough)
		err := c.read(sampling, in.Name, n, start, min(start+sampleKeys, in.logs[n].End), func(batch record.Batch) error {
			for _, r := range batch.Records[:min(len(batch.Records), sampleKeys)] {
				samples[n] = append(samples[n], r.Key)
			}
			return nil
		})
		cancel()
		if errors.Is(err, enough) || errors.Is(err, record.ErrOutOfRange) {
			break
		}
		if err != nil {
			return err
		}
	}
	if former := formerCount(samples); former > 0 {
		c.printf("Warning: topic %s seems to have had %d partitions when the first of these messages were written. "+
			"A key that has moved since would get state in two partitions. Choose a time after the topic grew.\n", in.Name, former)
	}
	return nil
}

// formerCount returns a lower partition count that explains the keys which the
// present one does not, or zero. samples has the keys of each partition.
func formerCount(samples [][][]byte) int32 {
	present := int32(len(samples))
	explainedBy := func(count int32) bool {
		for _, p := range partitioners {
			fits := true
			for n := int32(0); n < present && fits; n++ {
				fits = !slices.ContainsFunc(samples[n], func(key []byte) bool {
					is, keyed := p.Partition(key, present)
					was, _ := p.Partition(key, count)
					return keyed && is != n && was != n
				})
			}
			if fits {
				return true
			}
		}
		return false
	}
	if explainedBy(present) {
		return 0
	}
	for count := present - 1; count > 0; count-- {
		if explainedBy(count) {
			return count
		}
	}
	return 0
}
