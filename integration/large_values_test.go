package integration_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

const (
	largeLimit = "max.message.bytes=10000000"

	largeValues, largeValueBytes = 16, 9_000_000
)

func produceLarge(t *testing.T, c *kafkatest.Cluster, topic string, partitions, count, bytes int) {
	client, value := c.Client(kgo.ProducerBatchMaxBytes(10<<20)), make([]byte, bytes)
	_, _ = rand.Read(value) // which never fails
	for i := range count {
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Partition: int32(i % partitions), Key: fmt.Append(nil, i), Value: value}).FirstErr())
	}
}

func TestPartitionsTakeTurnsWithLargeValues(t *testing.T) {
	const partitions = 6
	a := newApp(t, partitions)
	a.in = a.stream("large", partitions, largeLimit)
	produceLarge(t, a.Cluster, a.in.Name(), partitions, partitions, 2<<20)
	var mu sync.Mutex
	var handling, most int
	note := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		handling += change
		most = max(most, handling)
	}
	a.catchUp(a.graph(func(*goka.Context[int64], string) error {
		note(1)
		defer note(-1)
		time.Sleep(150 * time.Millisecond) // the handler's work
		return nil
	}), goka.WithMemoryBudget(32<<20))
	if most > 2 { // two can begin in the same instant
		t.Errorf("%d were handled at once", most)
	}
}

func TestMemoryIsBoundedWithLargeValues(t *testing.T) {
	needsMemoryTest(t)
	for _, partitions := range []int{1, 4, 8} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			c := kafkatest.NewOnDisk(t)
			c.Create("in", int32(partitions), largeLimit)
			c.Create("out", 1, largeLimit)
			c.Create("table", int32(partitions), largeLimit, "cleanup.policy=compact")
			produceLarge(t, c, "in", partitions, largeValues, largeValueBytes)
			p := kafkatest.Program(t, "large", c.Brokers[0], t.TempDir()).Launch()
			p.Wait()
			var peakKilobytes int64
			_, err := fmt.Sscan(p.Out.String(), &peakKilobytes)
			must(t, err)
			t.Logf("peak %d MiB", peakKilobytes>>10)
			if peakKilobytes<<10 > 256<<20+fixedBytes+40<<20+int64(partitions)*largeValueBytes { // see docs/production.md
				t.Fail()
			}
		})
	}
}

// largeService is the program of that test. It stores and forwards each value.
func largeService() {
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	var handled atomic.Int64
	out := goka.NewStream("out", codec.Bytes())
	g := goka.Define("group", goka.NewTable("table", codec.Bytes())).Output(out).Input(
		goka.On(goka.NewStream("in", codec.Bytes()), func(c *goka.Context[[]byte], v []byte) error {
			c.SetValue(v)
			c.Forward(out)
			time.Sleep(100 * time.Millisecond)
			if handled.Add(1) == largeValues {
				stop()
			}
			return nil
		}))
	p, err := goka.NewProcessor(os.Args[1:2], g, goka.WithStateDir(os.Args[2]))
	if err == nil {
		err = p.Run(ctx)
	}
	status, _ := os.ReadFile("/proc/self/status")
	stop()
	if err != nil || handled.Load() < largeValues {
		log.Fatal("not all are handled: ", err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	fmt.Println(strings.Fields(peak)[0])
}
