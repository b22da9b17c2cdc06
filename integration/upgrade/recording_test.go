package upgrade_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/kafkatest"
)

// A recording is what a killed app left on the brokers. Its file is a zip
// archive with this as kafka.json, and the instance's stores under state.
type recording struct {
	Rounds  int // of input
	Topics  map[string]recordedTopic
	Commits []commit

	state fs.FS
}

type commit struct {
	Topic     string
	Partition int32
	At        int64
	Metadata  string
}

type recordedTopic struct {
	ID         string
	Settings   []string
	Partitions []recordedPartition
}

type recordedPartition struct {
	Start int64
	Saved int64 // for a table: the store has all records before this offset
	Runs  []run
}

// A run is a transaction's records, or some that are in none. Each offset of a partition is one of these records or a marker.
type run struct {
	Records []recordedRecord
	End     ending
}

type recordedRecord struct {
	Timestamp  int64
	Key, Value []byte
	Headers    []kgo.RecordHeader `json:",omitempty"`
}

type ending string

const (
	plain     ending = "plain"
	committed ending = "committed"
	aborted   ending = "aborted"
	open      ending = "open" // the kill came first, so the brokers will abort it
)

func isTable(topic string) bool { return strings.HasSuffix(topic, ".table") }
func isInbox(topic string) bool { return strings.HasPrefix(topic, group+".") && !isTable(topic) }

// visible returns the records that a consumer of committed ones gets.
func (t recordedTopic) visible() (records []*kgo.Record) {
	for number, p := range t.Partitions {
		offset := p.Start
		for _, run := range p.Runs {
			for _, r := range run.Records {
				if run.End == plain || run.End == committed {
					records = append(records, &kgo.Record{Partition: int32(number), Offset: offset, Key: r.Key, Value: r.Value})
				}
				offset++
			}
			if run.End != plain {
				offset++
			}
		}
	}
	return records
}

// unhandled counts a topic's messages that the group has not committed.
func (r recording) unhandled(topic string) (count int) {
	next := map[int32]int64{}
	for _, c := range r.Commits {
		if c.Topic == topic {
			next[c.Partition] = c.At
		}
	}
	for _, m := range r.Topics[topic].visible() {
		if m.Offset >= next[m.Partition] {
			count++
		}
	}
	return count
}

func (s site) topicIDs(topics ...string) map[string]string {
	listed, err := s.Admin.ListTopics(s.t.Context(), topics...)
	must(s.t, err, listed.Error())
	ids := map[string]string{}
	for name, topic := range listed {
		ids[name] = strings.TrimRight(topic.ID.String(), "=")
	}
	return ids
}

func (s site) commits() (commits []commit) {
	found, err := s.Admin.FetchOffsets(s.t.Context(), group)
	must(s.t, err, found.Error())
	for _, o := range found.Sorted() {
		commits = append(commits, commit{o.Topic, o.Partition, o.At, o.Metadata})
	}
	return commits
}

// capture reads all that the brokers hold. Nothing may write meanwhile.
func (s site) capture() recording {
	r := recording{Topics: map[string]recordedTopic{}, Commits: s.commits()}
	for name, id := range s.topicIDs() {
		r.Topics[name] = recordedTopic{ID: id, Settings: s.settingsOf(name), Partitions: s.partitionsOf(name)}
	}
	return r
}

func (s site) settingsOf(topic string) (settings []string) {
	described, err := s.Admin.DescribeTopicConfigs(s.t.Context(), topic)
	must(s.t, err)
	for _, c := range described[0].Configs {
		if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
			settings = append(settings, c.Key+"="+c.MaybeValue())
		}
	}
	return slices.Sorted(slices.Values(settings))
}

func (s site) partitionsOf(topic string) []recordedPartition {
	starts, err := s.Admin.ListStartOffsets(s.t.Context(), topic)
	must(s.t, err, starts.Error())
	unread := s.Ends(topic)
	partitions := make([]recordedPartition, len(unread))
	for number, start := range starts[topic] {
		partitions[number].Start = start.Offset
		unread[number] -= start.Offset
	}
	client := s.Client(kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	defer client.Close()
	ctx, cancel := context.WithTimeout(s.t.Context(), kafkatest.Patience)
	defer cancel()
	for slices.Max(slices.Collect(maps.Values(unread))) > 0 {
		fetches := client.PollFetches(ctx)
		must(s.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			partitions[r.Partition].append(r)
			unread[r.Partition]--
		}
	}
	return partitions
}

// append takes it that a partition has one transaction at a time, as it does with one instance.
func (p *recordedPartition) append(r *kgo.Record) {
	kind := plain
	if r.Attrs.IsTransactional() {
		kind = open
	}
	if len(p.Runs) == 0 || p.Runs[len(p.Runs)-1].End != kind {
		p.Runs = append(p.Runs, run{End: kind})
	}
	switch last := &p.Runs[len(p.Runs)-1]; {
	case !r.Attrs.IsControl():
		last.Records = append(last.Records, recordedRecord{r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers})
	case kmsg.ControlRecordKeyType(r.Key[3]) == kmsg.ControlRecordKeyTypeCommit:
		last.End = committed
	default:
		last.End = aborted
	}
}

// save takes the directory that holds the stores under state.
func (s site) save(r recording, dir, path string) {
	encoded, err := json.MarshalIndent(r, "", "\t")
	must(s.t, err, os.WriteFile(filepath.Join(dir, "kafka.json"), encoded, 0o666))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	must(s.t, err)
	archive := zip.NewWriter(file)
	must(s.t, archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close())
}

func (s site) load(path string) (r recording) {
	data, err := os.ReadFile(path)
	must(s.t, err)
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	must(s.t, err)
	encoded, err := fs.ReadFile(archive, "kafka.json")
	must(s.t, err, json.Unmarshal(encoded, &r))
	r.state, err = fs.Sub(archive, "state")
	must(s.t, err)
	return r
}

// replay puts a recording on the brokers, with each record and marker at its offset.
// The brokers choose new topic ids, and it returns what swaps those in.
func (s site) replay(r recording) *strings.Replacer {
	var queues []*queue
	for name, topic := range r.Topics {
		s.Create(s.Own(name), int32(len(topic.Partitions)), topic.Settings...)
		for number, p := range topic.Partitions {
			queues = append(queues, newQueue(name, int32(number), p))
		}
	}
	s.write(queues)
	for name, topic := range r.Topics {
		for number, p := range topic.Partitions {
			if p.Start > 0 {
				s.Truncate(name, int32(number), p.Start)
			}
		}
	}
	var pairs []string
	for name, id := range s.topicIDs(slices.Collect(maps.Keys(r.Topics))...) {
		pairs = append(pairs, r.Topics[name].ID, id)
	}
	ids := strings.NewReplacer(pairs...)
	var offsets kadm.Offsets
	for _, c := range r.Commits {
		offsets.Add(kadm.Offset{Topic: c.Topic, Partition: c.Partition, At: c.At, LeaderEpoch: -1, Metadata: ids.Replace(c.Metadata)})
	}
	must(s.t, s.Admin.CommitAllOffsets(s.t.Context(), group, offsets))
	return ids
}

// A queue holds the runs that a partition has yet to be sent.
type queue struct {
	topic     string
	partition int32
	offset    int64
	runs      []run
}

// newQueue fills the offsets that were purged. The filling is part of the first run, which may have only its marker left.
func newQueue(topic string, partition int32, p recordedPartition) *queue {
	runs := slices.Clone(p.Runs)
	if p.Start > 0 {
		if len(runs) == 0 {
			runs = []run{{End: plain}}
		}
		filling := slices.Repeat([]recordedRecord{{Timestamp: newYear.UnixMilli()}}, int(p.Start))
		runs[0].Records = append(filling, runs[0].Records...)
	}
	return &queue{topic: topic, partition: partition, runs: runs}
}

// write sends the next run of many partitions in each transaction.
func (s site) write(queues []*queue) {
	ctx, transactor := s.t.Context(), s.Client(kgo.TransactionalID("replay"), kgo.ProducerLinger(0), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))
	for slices.ContainsFunc(queues, func(q *queue) bool { return len(q.runs) > 0 }) {
		for _, end := range []ending{plain, committed, aborted, open} {
			var records []*kgo.Record
			var offsets []int64
			for _, q := range queues {
				for _, r := range q.take(end) {
					records, offsets = append(records, r), append(offsets, r.Offset)
				}
			}
			if end == plain {
				s.Produce(records...)
			} else if len(records) > 0 {
				must(s.t, transactor.BeginTransaction(), transactor.ProduceSync(ctx, records...).FirstErr(), transactor.EndTransaction(ctx, end == committed))
			}
			for i, r := range records {
				if r.Offset != offsets[i] {
					s.t.Fatalf("offset %d of %s partition %d was replayed at %d", offsets[i], r.Topic, r.Partition, r.Offset)
				}
			}
		}
	}
}

// take returns the next run's records if it has the given ending.
func (q *queue) take(end ending) (records []*kgo.Record) {
	if len(q.runs) == 0 || q.runs[0].End != end {
		return nil
	}
	for _, r := range q.runs[0].Records {
		records = append(records, &kgo.Record{
			Topic: q.topic, Partition: q.partition, Offset: q.offset, Timestamp: time.UnixMilli(r.Timestamp), Key: r.Key, Value: r.Value, Headers: r.Headers,
		})
		q.offset++
	}
	if end != plain {
		q.offset++
	}
	q.runs = q.runs[1:]
	return records
}
