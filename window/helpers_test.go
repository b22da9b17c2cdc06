package window_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var onlySeed = flag.Uint64("seed", 0, "replay the property tests with this seed")

// originMs is a whole hour, well before any tester's clock.
const originMs = 1_600_002_000_000

// An event's time is in milliseconds after originMs.
type event struct {
	ID    int
	Key   string
	Ms    int64
	Right bool // its side in a join
}

func (e event) time() time.Time { return time.UnixMilli(originMs + e.Ms) }

func sinceOrigin(t time.Time) int64 { return t.UnixMilli() - originMs }

func ms(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

var (
	events      = goka.NewStream("events", codec.JSON[event]())
	rightEvents = goka.NewStream("right-events", codec.JSON[event]())
	notes       = goka.NewStream("notes", codec.String()) // what the handlers were told
)

func jsonStream[T any](name string) goka.Stream[T] { return goka.NewStream(name, codec.JSON[T]()) }

func (e event) message() goka.Message {
	if e.Right {
		return rightEvents.Message(e.Key, e)
	}
	return events.Message(e.Key, e)
}

func note(e goka.Event, format string, args ...any) error {
	e.Emit(notes.Message(e.Key(), fmt.Sprintf(format, args...)))
	return nil
}

func allNotes(tt *gokatest.Tester) (texts []string) {
	for _, r := range gokatest.Records(tt, notes) {
		texts = append(texts, r.Value)
	}
	return texts
}

// letAllClose needs a graph with AdvanceWhenIdle. It takes many steps, because
// the wait for idleness begins anew after each write that is still to fail.
func letAllClose(tt *gokatest.Tester) {
	for range 50 {
		tt.Advance(time.Hour)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

// forSeeds tries a property on input that is shuffled within the grace, and beyond it.
func forSeeds(t *testing.T, property func(t *testing.T, random *rand.Rand, beyondGrace bool)) {
	seeds := []uint64{1, 2, 3, rand.Uint64(), rand.Uint64()}
	if *onlySeed != 0 {
		seeds = []uint64{*onlySeed}
	}
	for _, seed := range seeds {
		for _, beyondGrace := range []bool{false, true} {
			t.Run(fmt.Sprintf("seed=%d,beyondGrace=%t", seed, beyondGrace), func(t *testing.T) {
				t.Logf("replay with -seed %d", seed)
				property(t, rand.New(rand.NewPCG(seed, 0)), beyondGrace)
			})
		}
	}
}
