package flow_test

import (
	"flag"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
)

var (
	startStages     = flag.Int("start.stages", 6, "how many stages the app has whose start is measured")
	startPartitions = flag.Int("start.partitions", 1, "how many partitions it has")
)

func TestAStartAsksAboutAllTopicsTogether(t *testing.T) {
	s := newSite(t)
	app := flow.NewApp(s.name)
	events := flow.From(app, s.stream("events", int32(*startPartitions)))
	for i := range *startStages {
		flow.Count(fmt.Sprint("count-", i), events.KeyBy(func(_, value string) string { return value }))
	}
	requests := map[kmsg.Key]*atomic.Int32{kmsg.CreateTopics: {}, kmsg.DescribeConfigs: {}, kmsg.IncrementalAlterConfigs: {}}
	if s.Fake != nil {
		s.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
			if count := requests[kmsg.Key(request.Key())]; count != nil {
				count.Add(1)
			}
			return nil, nil, false
		})
	}
	for _, start := range []string{"first", "second"} {
		began := time.Now()
		in := s.start(app)
		kafkatest.Must(t, in.WaitReady(t.Context()))
		t.Log("the", start, "start took", time.Since(began))
		in.stop()
	}
	if s.Fake == nil {
		return // only kfake counts
	}
	equal(t, "the requests that create", requests[kmsg.CreateTopics].Load(), 1)
	// Each start reads all settings. The first also reads the source's before, and may change what a new topic inherits.
	changes := requests[kmsg.IncrementalAlterConfigs].Load()
	if reads := requests[kmsg.DescribeConfigs].Load(); changes > 1 || reads > 3+changes {
		t.Errorf("two starts have read settings %d times, and changed them %d times", reads, changes)
	}
}
