package kafkatest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Refuse answers all writes to a topic with an error, until the fault is removed.
func (c *Cluster) Refuse(topic string, err *kerr.Error) *kfake.FaultHandle {
	return c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: topic, Err: err, Count: -1})
}

// Stall leaves writes to a topic unacknowledged, by an error that producers retry.
func (c *Cluster) Stall(topic string) *kfake.FaultHandle {
	return c.Refuse(topic, kerr.NotEnoughReplicas)
}

// FailFetches answers all fetches of a topic with an error, until the fault is removed.
func (c *Cluster) FailFetches(topic string, err *kerr.Error) *kfake.FaultHandle {
	return c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: err, Count: -1})
}

// DropLeader has the brokers say that a partition has no leader, until restore is
// called. Meanwhile they know only the topics that exist now.
func (c *Cluster) DropLeader(topic string, partition int32) (restore func()) {
	c.t.Helper()
	all, err := kmsg.NewPtrMetadataRequest().RequestWith(c.t.Context(), c.client)
	Must(c.t, err)
	for _, t := range all.Topics {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; *t.Topic == topic && p.Partition == partition {
				p.Leader, p.ErrorCode = -1, kerr.LeaderNotAvailable.Code
			}
		}
	}
	var restored atomic.Bool
	c.Fake.ControlKey(kmsg.Metadata.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if restored.Load() {
			return nil, nil, false
		}
		c.Fake.KeepControl()
		request, response := r.(*kmsg.MetadataRequest), *all
		response.Version = request.Version
		response.Topics = slices.DeleteFunc(slices.Clone(all.Topics), func(t kmsg.MetadataResponseTopic) bool {
			return request.Topics != nil && !slices.ContainsFunc(request.Topics, func(asked kmsg.MetadataRequestTopic) bool {
				return asked.TopicID == t.TopicID || asked.Topic != nil && *asked.Topic == *t.Topic
			})
		})
		return &response, nil, true
	})
	return func() { restored.Store(true) }
}

// ProduceGarbage writes a batch to partition 0 whose checksum is right, and whose record cannot be parsed.
func (c *Cluster) ProduceGarbage(topic string) {
	c.t.Helper()
	const lengthAt, afterLength, checksumAt, afterChecksum = 8, 12, 17, 21
	batch := kmsg.RecordBatch{Magic: 2, NumRecords: 1, PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, Records: []byte("\xff\xff\xff\x7fgarbage")}
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[lengthAt:], uint32(len(raw)-afterLength))
	binary.BigEndian.PutUint32(raw[checksumAt:], crc32.Checksum(raw[afterChecksum:], crc32.MakeTable(crc32.Castagnoli)))
	request := kmsg.NewPtrProduceRequest()
	request.Acks = -1
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: c.Fake.TopicInfo(topic).TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: raw}},
	}}
	response, err := request.RequestWith(c.t.Context(), c.client.SeedBrokers()[0])
	Must(c.t, err)
	Must(c.t, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

// Fired waits until a fault has hit n requests.
func (c *Cluster) Fired(fault *kfake.FaultHandle, n int) {
	c.t.Helper()
	Eventually(c.t, "the fault has fired", func() bool { return fault.Hits() >= n })
}

// A Log collects text from many goroutines.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Has reports whether the log holds some text.
func (l *Log) Has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Contains(l.text.Bytes(), []byte(text))
}
