package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

// A Partition names one partition of a topic.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) compare(other Partition) int {
	return cmp.Or(strings.Compare(p.Topic, other.Topic), cmp.Compare(p.Number, other.Number))
}

// isOf is given topics in order.
func (p Partition) isOf(topics []string) bool {
	_, found := slices.BinarySearch(topics, p.Topic)
	return found
}

// SetOf is for looking up thousands of partitions in a list of as many.
func SetOf(partitions []Partition) map[Partition]bool {
	set := make(map[Partition]bool, len(partitions))
	for _, p := range partitions {
		set[p] = true
	}
	return set
}

func (p Partition) failure(code ck.ErrorCode, text string) error {
	return fmt.Errorf("topic %s partition %d: %w", p.Topic, p.Number, ck.NewError(code, text, false))
}

func partitionOf(c record.Commit) Partition { return Partition{c.Topic, c.Partition} }

func partitionsOf(topic string, numbers []int32) []Partition {
	partitions := make([]Partition, len(numbers))
	for i, number := range numbers {
		partitions[i] = Partition{topic, number}
	}
	return partitions
}

func withOffsets(partitions []Partition, offsetOf func(Partition) int64) []record.Commit {
	offsets := make([]record.Commit, len(partitions))
	for i, p := range partitions {
		offsets[i] = record.Commit{Topic: p.Topic, Partition: p.Number, Offset: offsetOf(p)}
	}
	return offsets
}

func haveOneNumber(partitions []Partition) bool {
	return !slices.ContainsFunc(partitions, func(p Partition) bool { return p.Number != partitions[0].Number })
}

// topicsOf returns each name once.
func topicsOf(partitions []Partition) []string {
	names := make([]string, len(partitions))
	for i, p := range partitions {
		names[i] = p.Topic
	}
	return distinct(names)
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// nameTopics is for the text of an error, which should not list hundreds.
func nameTopics(names []string) string {
	const listed = 5
	switch {
	case len(names) == 1:
		return "topic " + names[0]
	case len(names) <= listed:
		return fmt.Sprint("topics ", names)
	default:
		return fmt.Sprint("topics ", names[:listed], " and ", len(names)-listed, " more")
	}
}
