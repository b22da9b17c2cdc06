package kafka

import (
	"context"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

var commitPartitions = flag.Int("commit.partitions", 600, "how many partitions a large commit has; real brokers run that test only if this is given")

func TestASplitKeepsTheOrderAndWhatBelongsTogether(t *testing.T) {
	for items, want := range map[string]string{
		"":           "",
		"abc":        "abc",
		"abcdefg":    "abc def g",
		"abccd":      "ab ccd",
		"abbbbbcd":   "a bbbbb cd",
		"aaaaa":      "aaaaa",
		"aaaabbbbcc": "aaaa bbbb cc",
	} {
		var got []string
		for _, request := range split([]byte(items), 3, func(byte) int { return 1 }, func(a, b byte) bool { return a == b }) {
			got = append(got, string(request))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q is split into %q, want %q", items, got, want)
		}
	}
}

func TestOnlyCommitsWithoutATableArePartedWithinAPartitionNumber(t *testing.T) {
	for tablePartitions, want := range map[int32]int{0: 2, 1: 1} {
		c := record.Commit{Topic: "in", Metadata: record.Metadata{Partitions: tablePartitions, TopicID: strings.Repeat("x", 2000)}.Encode()}
		if got := len(splitCommits("group", slices.Repeat([]record.Commit{c}, 300), shareATable)); got != want {
			t.Errorf("with %d partitions in the table there are %d requests, want %d", tablePartitions, got, want)
		}
	}
}

// refuseLargeCommits refuses, as Apache Kafka does, a request whose commits do not fit one batch.
// It returns how many partitions each plain commit has had, by topic.
func refuseLargeCommits(c *kafkatest.Cluster) (requests func() []map[string]int) {
	var mu sync.Mutex
	var seen []map[string]int
	tooLarge := map[kmsg.Request]bool{} // kfake asks about each partition of a request
	c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit, kmsg.TxnOffsetCommit}, Err: kerr.InvalidCommitOffsetSize, Count: -1, When: func(request kmsg.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		if refused, known := tooLarge[request]; known {
			return refused
		}
		if plain, ok := request.(*kmsg.OffsetCommitRequest); ok {
			counts := map[string]int{}
			for _, topic := range plain.Topics {
				counts[topic.Topic] += len(topic.Partitions)
			}
			seen = append(seen, counts)
		}
		tooLarge[request] = len(request.AppendTo(nil)) > RecordBytes(0)
		return tooLarge[request]
	}})
	return func() []map[string]int {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func TestACommitMayBeLargerThanABatch(t *testing.T) {
	c := kafkatest.New(t)
	requests := func() []map[string]int { return nil }
	if c.Fake != nil {
		requests = refuseLargeCommits(c)
	} else if flag.Lookup("commit.partitions").DefValue == fmt.Sprint(*commitPartitions) {
		t.Skip("needs -commit.partitions, since that many take real brokers long")
	}
	name, cfg, count := c.Name("group"), quietConfig(t, c), int32(*commitPartitions/4)
	var topics []string
	for i := range 4 {
		topics = append(topics, c.Create(c.Name(fmt.Sprint("in", i)), count))
	}
	admin, adminErr := NewAdmin(cfg, name)
	member, memberErr := NewMember(cfg, name)
	transactor, transactorErr := NewTransactor(cfg, DefaultBatchBytes, name, member)
	kafkatest.Must(t, adminErr, memberErr, transactorErr)
	defer admin.Close()
	defer member.Close()
	defer transactor.Close()
	group := NewGroup(name, admin)

	var offset int64
	check := func(how string, commit func([]record.Commit) error) {
		offset++
		metadata := record.Metadata{Offset: offset, Partitions: count, TopicID: strings.Repeat("x", 2000)}.Encode()
		var commits []record.Commit
		for number := range count {
			for _, topic := range topics {
				commits = append(commits, record.Commit{Topic: topic, Partition: number, Offset: offset, Metadata: metadata})
			}
		}
		patience, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		began := time.Now()
		if err := admin.Persist(patience, func() error { return commit(commits) }); err != nil { // a coordinator may not be ready
			t.Errorf("%s: %v", how, err)
			return
		}
		committed := time.Now()
		var all []record.Commit
		kafkatest.Must(t, admin.Persist(t.Context(), func() (err error) {
			all, err = group.Commits(t.Context())
			return err
		}))
		listed, named := time.Now(), slices.Clone(commits)
		kafkatest.Must(t, member.Committed(named))
		t.Logf("%s: %s to commit, %s to list, %s to read by name", how, committed.Sub(began), listed.Sub(committed), time.Since(listed))
		if !reflect.DeepEqual(named, commits) || len(all) != len(commits) ||
			slices.ContainsFunc(all, func(c record.Commit) bool { return c.Offset != offset || c.Metadata != metadata }) {
			t.Errorf("%s: other commits are read back", how)
		}
	}
	check("from outside", func(commits []record.Commit) error { return group.Commit(t.Context(), commits) })

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	kafkatest.Must(t, member.Subscribe(topics[:1]))
	running.Go(func() { member.note(member.Run(ctx, owner{}, nil)) })
	kafkatest.Eventually(t, "it has joined", func() bool { return member.ID() != "" })
	check("as a member", member.Commit)
	check("in a transaction", func(commits []record.Commit) error {
		return transactor.Commit(ctx, func(*Producer) error { return nil }, commits)
	})
	for _, counts := range requests() {
		if slices.ContainsFunc(topics, func(topic string) bool { return counts[topic] != counts[topics[0]] }) {
			t.Errorf("a request has parted the inputs of a table's partition: %v", counts)
		}
	}
}
