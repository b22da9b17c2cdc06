package record

import (
	"fmt"
	"regexp"
	"strconv"
)

// These are what the tool's repartition leaves for processors and views to find.

// StageName returns the name of the topic that holds a table's keys while the table is replaced.
func StageName(table string) string { return table + "-goka-stage" }

// BacklogName returns the name of a backlog. That is a topic with the messages which a group had
// not handled of one input when its table was moved, each in its key's new partition.
func BacklogName(table string, epoch uint64, input int) string {
	return fmt.Sprintf("%s-goka-backlog-%d-%d", table, epoch, input)
}

var backlogName = regexp.MustCompile(`^(.+)-goka-backlog-\d+-\d+$`)

// TableOfBacklog returns "" for a topic that is no backlog.
func TableOfBacklog(topic string) string {
	if found := backlogName.FindStringSubmatch(topic); found != nil {
		return found[1]
	}
	return ""
}

// WatermarkHeader holds, in a backlog, the watermark that a message's key had before the move.
const WatermarkHeader = "goka-watermark"

// FormerWatermark returns the value of the [WatermarkHeader], or zero.
func (r *Record) FormerWatermark() int64 {
	value := FindHeader(r.Headers, WatermarkHeader)
	if value == nil {
		return 0
	}
	watermark, _ := strconv.ParseInt(string(value), 10, 64) // only the tool writes it
	return watermark
}

// Partitioners returns all of them.
func Partitioners() []Partitioner { return []Partitioner{Murmur2, CRC32, FNV1a} }

// Name returns what the tool's flags and the commits call p.
func (p Partitioner) Name() string { return [...]string{"java", "librdkafka", "sarama"}[p] }

// PartitionerNamed is the reverse of [Partitioner.Name].
func PartitionerNamed(name string) (_ Partitioner, known bool) {
	for _, p := range Partitioners() {
		if p.Name() == name {
			return p, true
		}
	}
	return 0, false
}

// Allows reports whether p may write a key to a partition.
func (p Partitioner) Allows(key []byte, partition, partitions int32) bool {
	home, keyed := p.Partition(key, partitions)
	return !keyed || home == partition
}

// RepartitionCommand returns the tool's command line. The partitioner's name may be empty.
func RepartitionCommand(group string, partitions int32, partitioner string) string {
	if partitioner != "" {
		partitioner = "-partitioner " + partitioner + " "
	}
	return fmt.Sprintf("goka repartition -partitions %d %s-execute %s", partitions, partitioner, group)
}
