package kafkatest

import (
	"bytes"
	"sync"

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
