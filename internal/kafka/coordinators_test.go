package kafka

import (
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

// A coordinator moves like this when a restarted broker gets its partitions back: the former one stays up.
func TestAGroupIsStillFoundAfterItsCoordinatorHasMoved(t *testing.T) {
	c := kafkatest.NewFake(t, kfake.NumBrokers(3))
	name, topic, ctx := c.Name("moving"), c.Create(c.Name("read"), 1), t.Context()
	a, err := NewAdmin(quietConfig(t, c), name)
	kafkatest.Must(t, err)
	defer a.Close()
	g := NewGroup(name, a)
	kafkatest.Must(t, g.Commit(ctx, []record.Commit{{Topic: topic, Offset: 7}}))

	for range 3 {
		for former := c.Fake.CoordinatorFor(name); c.Fake.CoordinatorFor(name) == former; {
			c.Fake.RehashCoordinators()
		}
		var askers sync.WaitGroup
		for _, ask := range []func() error{
			func() error { _, err := g.LatestCommits(ctx); return err },
			func() error { _, err := g.Membership(ctx); return err },
			func() error { return g.Commit(ctx, []record.Commit{{Topic: topic, Offset: 7}}) },
		} {
			askers.Go(func() {
				err := ask()
				if record.IsTransient(err) {
					err = ask()
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		askers.Wait()
	}
}
