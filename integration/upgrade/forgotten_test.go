package upgrade_test

import (
	"errors"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
)

func TestAKilledAppWhoseGroupIsForgottenCountsNothingTwice(t *testing.T) {
	forRecordings(t, func(u *upgrade) {
		t, table := u.t, tableOf("trail")
		u.Forget(group)
		u.start(goka.WithStateDir(t.TempDir()))
		refused := u.instances[0]
		kafkatest.Eventually(t, "the start is refused", func() bool {
			select {
			case <-refused.ended:
				return true
			default:
				return false
			}
		})
		if _, lost := errors.AsType[*goka.LostOffsetsError](refused.err); !lost {
			t.Fatalf("got %v, want a LostOffsetsError", refused.err)
		}

		user := users[0]
		want := concat(u.Table(table)[user], "new")
		u.instances = nil
		u.start(goka.WithStateDir(t.TempDir()), goka.WithLostOffsets(goka.Latest))
		kafkatest.Eventually(t, "it has chosen its offsets", func() bool {
			u.wantRunning()
			return u.Lag(group, clicks.Name()) == 0
		})
		u.send([]message{{clicks.Name(), user, "new", startOf(u.Rounds)}}, startOf(u.Rounds))
		kafkatest.Eventually(t, "the trail has only the new click added", func() bool {
			u.wantRunning()
			return u.Table(table)[user] == want
		})
	})
}
