//go:build unix

package main

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/examples/nexmark/queries"
	"github.com/goka/goka/internal/wait"
)

// outputPatience is how long a contender that has read all its input may go without an output, while its result is wrong.
var outputPatience = 30 * time.Second

// A digest stands for rows in any order, and can be kept up to date as they come and go.
type digest struct{ Rows, Sum int64 }

// add takes rows away if sign is -1.
func (d *digest) add(rows []string, sign int64) {
	for _, row := range rows {
		hash := sha256.Sum256([]byte(row))
		d.Rows += sign
		d.Sum += sign * int64(binary.LittleEndian.Uint64(hash[:]))
	}
}

// A tally is the result that a query's outputs add up to.
type tally struct {
	query     queries.Query
	keyedRows bool // an output with a key replaces that key's rows, even if the query's result is a stream

	stream  []string
	table   map[string][]string
	digest  digest
	records int
	ends    map[int32]int64 // the offset after each partition's last output
}

func newTally(q queries.Query, keyedRows bool) tally {
	return tally{query: q, keyedRows: keyedRows, table: map[string][]string{}, ends: map[int32]int64{}}
}

func (t *tally) add(r *kgo.Record) error {
	rows, err := t.query.Rows(r.Value)
	if err != nil {
		return fmt.Errorf("partition %d offset %d: %w", r.Partition, r.Offset, err)
	}
	t.records++
	t.ends[r.Partition] = r.Offset + 1
	t.digest.add(rows, 1)
	if t.query.Table || t.keyedRows && r.Key != nil {
		t.digest.add(t.table[string(r.Key)], -1)
		t.table[string(r.Key)] = rows
	} else {
		t.stream = append(t.stream, rows...)
	}
	return nil
}

// difference explains a digest that is not the answer's. It passes on an error in computing that answer.
func (t *tally) difference(answer []string, err error) error {
	if err != nil {
		return err
	}
	surplus := map[string]int{}
	for _, row := range slices.Concat(append(slices.Collect(maps.Values(t.table)), t.stream)...) {
		surplus[row]++
	}
	for _, row := range answer {
		surplus[row]--
	}
	var missing, wrong []string
	for row, n := range surplus {
		missing, wrong = append(missing, slices.Repeat([]string{row}, max(-n, 0))...), append(wrong, slices.Repeat([]string{row}, max(n, 0))...)
	}
	some := func(rows []string) []string { return slices.Sorted(slices.Values(rows))[:min(len(rows), 3)] }
	return fmt.Errorf("the result is wrong: of %d rows it lacks %d %q, and it has %d others %q", len(answer), len(missing), some(missing), len(wrong), some(wrong))
}

// An output reads the committed records of a contender's topic into a tally. It fetches nothing before it is first asked to.
type output struct {
	tally
	topic  string
	client *kgo.Client
	next   map[int32]int64 // to read, which counts the markers of transactions too
}

func newOutput(brokers []string, topic string, q queries.Query, keyedRows bool) (*output, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	return &output{tally: newTally(q, keyedRows), topic: topic, client: client, next: map[int32]int64{}}, err
}

func (o *output) close() { o.client.Close() }

// await reads until the result is right, or until the outputs have ceased.
func (o *output) await(ctx context.Context, want digest) error {
	for latest := time.Now(); time.Since(latest) < outputPatience; {
		before := o.records
		if err := o.catchUp(ctx); err != nil || o.digest == want {
			return err
		}
		if o.records > before {
			latest = time.Now()
		}
		if err := wait.Sleep(ctx, 2*samplePeriod); err != nil {
			return err
		}
	}
	return nil
}

// catchUp reads all that is visible now. It does not wait for a transaction that a stopped contender has left open.
func (o *output) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	visible, err := visibleEnds(ctx, kadm.NewClient(o.client), o.topic)
	if err != nil {
		return err
	}
	o.client.AddConsumeTopics(o.topic)
	for !reaches(o.next, visible) {
		fetches := o.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read topic %s: %w", o.topic, err)
		}
		for r := range fetches.RecordsAll() {
			o.next[r.Partition] = r.Offset + 1
			if r.Attrs.IsControl() {
				continue
			}
			if err := o.add(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// visibleEnds returns each partition's last stable offset, below which read_committed sees records.
func visibleEnds(ctx context.Context, admin *kadm.Client, topic string) (map[int32]int64, error) {
	listed, err := admin.ListCommittedOffsets(ctx, topic)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("list the offsets of topic %s: %w", topic, err)
	}
	ends := map[int32]int64{}
	listed.Each(func(end kadm.ListedOffset) { ends[end.Partition] = end.Offset })
	return ends, nil
}

func reaches(offsets, goals map[int32]int64) bool {
	for partition, goal := range goals {
		if offsets[partition] < goal {
			return false
		}
	}
	return true
}
