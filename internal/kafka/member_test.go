package kafka

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An owner calls those of its functions that are set.
type owner struct{ onAssign, onRevoke func() }

func (o owner) Assign([]Partition) {
	if o.onAssign != nil {
		o.onAssign()
	}
}

func (o owner) Revoke([]Partition, bool) {
	if o.onRevoke != nil {
		o.onRevoke()
	}
}

func TestAMemberThatIsFencedDuringAnAssignmentStops(t *testing.T) {
	for _, assignment := range []int{1, 2} {
		c := kafkatest.NewFake(t)
		topic := c.Create("in", 2)
		cfg, err := config.New(config.Processor, c.Brokers, nil)
		cfg.Logger, cfg.Properties["group.instance.id"] = slog.New(slog.DiscardHandler), "one"
		m, memberErr := NewMember(cfg, "group")
		kafkatest.Must(t, err, memberErr)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		assignments := 0
		kafkatest.Must(t, m.Subscribe([]string{topic}))
		err = m.Run(ctx, owner{onAssign: func() {
			if assignments++; assignments < assignment {
				// It must last, since a member takes no notice while it is still in this rebalance.
				c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.RebalanceInProgress, Count: -1})
				return
			}
			c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.FencedInstanceID})
			t.Log(m.Commit([]record.Commit{{Topic: topic}}))
		}}, nil)
		cancel()
		m.Close()
		if err == nil || !strings.Contains(err.Error(), "fenced") {
			t.Errorf("assignment %d: %v", assignment, err)
		}
	}
}

// A request to a group that has ended fails. One that is made just as it ends would never return.
func TestTheGroupOutlastsTheRebalancesThatWaitAtAClose(t *testing.T) {
	c := kafkatest.New(t)
	cfg := quietConfig(t, c)
	cfg.Properties["group.protocol"] = "consumer"
	m, err := NewMember(cfg, c.Name("group"))
	kafkatest.Must(t, err)
	defer m.Close()
	var answers []error
	m.owner = owner{onRevoke: func() {
		time.Sleep(500 * time.Millisecond) // in which a closing group would end
		_, err := m.handle.Identity()
		answers = append(answers, err)
	}}
	kafkatest.Must(t, m.Subscribe([]string{c.Create(c.Name("in"), 1)}))
	kafkatest.Eventually(t, "an assignment waits", m.handle.HasEvents)
	m.Close() // which adds a revoke
	if len(answers) != 1 || answers[0] != nil {
		t.Errorf("requests during the revokes gave %v, want one success", answers)
	}
}
