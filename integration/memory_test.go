package integration_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

const (
	testedBudget = 64 << 20
	fixedBytes   = 48 << 20 // what docs/production.md allows on top of the budget

	backlogPartitions = 64
	backlogRecords    = 32_000 // of 1 kB in each partition: 2 GB in all
)

var withBacklog = flag.Bool("backlog", false, "run the tests of the memory bound, which write 2 GB to disk")

func needsMemoryTest(t *testing.T) {
	if !*withBacklog {
		t.Skip("needs -backlog")
	}
	build, _ := debug.ReadBuildInfo()
	if _, err := os.Stat("/proc/self/status"); err != nil || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("needs Linux's count of resident memory, which the race detector multiplies")
	}
	t.Parallel()
}

func TestMemoryIsBoundedAndSlowPartitionsHoldUpNoOther(t *testing.T) {
	needsMemoryTest(t)
	c := kafkatest.NewOnDisk(t)
	c.Create("in", backlogPartitions)
	c.Create("out", 1)
	value := make([]byte, 1000)
	for p := range int32(backlogPartitions) {
		records := make([]*kgo.Record, backlogRecords)
		for i := range records {
			records[i] = &kgo.Record{Topic: "in", Partition: p, Key: fmt.Append(nil, i), Value: value}
		}
		c.Produce(records...)
	}
	p := kafkatest.Program(t, "slow", c.Brokers[0], t.TempDir()).Launch()
	p.Wait()
	var peakKilobytes, slowHandled int64
	_, err := fmt.Sscan(p.Out.String(), &peakKilobytes, &slowHandled)
	must(t, err)
	t.Logf("peak %d MiB; the slow partitions had handled %d messages", peakKilobytes>>10, slowHandled)
	if peakKilobytes<<10 > testedBudget+fixedBytes || slowHandled > backlogPartitions*backlogRecords/4 {
		t.Fail()
	}
}

// slowService is the program of that test. Every key is new, and all partitions
// but one are slow. It ends when that one is through, and the others have
// stored more than the budget.
func slowService() {
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	var slowHandled atomic.Int64
	var quickDone atomic.Bool
	out := goka.NewStream("out", codec.Bytes())
	g := goka.Define("group", goka.NewTable("table", codec.Bytes())).Output(out).Input(
		goka.On(goka.NewStream("in", codec.Bytes()), func(c *goka.Context[[]byte], v []byte) error {
			c.SetValue(v)
			c.Forward(out)
			if c.Partition() == 0 {
				quickDone.Store(c.Offset() == backlogRecords-1)
				return nil
			}
			time.Sleep(5 * time.Millisecond)
			if slowHandled.Add(1) > testedBudget/1000 && quickDone.Load() {
				stop()
			}
			return nil
		}))
	p, err := goka.NewProcessor(os.Args[1:2], g, goka.WithStateDir(os.Args[2]), goka.WithMemoryBudget(testedBudget))
	if err == nil {
		err = p.Run(ctx)
	}
	status, _ := os.ReadFile("/proc/self/status")
	stop()
	if err != nil || !quickDone.Load() {
		log.Fatal("the quick partition is not through: ", err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	fmt.Println(strings.Fields(peak)[0], slowHandled.Load())
}
