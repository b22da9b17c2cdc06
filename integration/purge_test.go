package integration_test

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAPurgedLoopCostsNoRequestsUntilMoreIsCommitted(t *testing.T) {
	a := newFaultyApp(t, 2)
	var asked, heartbeats atomic.Int32
	a.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		switch r := request.(type) {
		case *kmsg.HeartbeatRequest:
			heartbeats.Add(1)
		case *kmsg.DeleteRecordsRequest:
			asked.Add(1)
		case *kmsg.OffsetFetchRequest:
			if len(r.Groups[0].Topics) == 1 && r.Groups[0].Topics[0].Topic == a.group+"-loop" {
				asked.Add(1)
			}
		}
		return nil, nil, false
	})
	p := a.start(a.rekeyedTo("all", count))
	purged := func(want string) {
		a.send("k")
		p.until("the message has passed", func() bool {
			return a.Fake.TopicInfo(a.counts.Name()) != nil && a.Table(a.counts.Name())["all"] == want
		})
		p.until("the loop is purged", func() bool { return a.kept(a.loop()) == 0 })
	}
	purged("1")
	before, since := asked.Load(), heartbeats.Load()
	p.until("the time for a purge has passed", func() bool { return heartbeats.Load() >= since+3 })
	equal(t, "the requests while idle", asked.Load()-before, 0)
	purged("2")
}
