package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/proxy"
	"github.com/goka/goka/storage"
)

// owners asks for 100 keys, and returns the answer for each partition.
func (p *instance) owners() []string {
	a := p.app
	answers := make([]string, a.partitions)
	for _, key := range keys(100, 100) {
		address, local, err := p.Owner(a.t.Context(), a.counts, key)
		if err != nil && !errors.Is(err, goka.ErrNoOwner) && !errors.Is(err, goka.ErrNotRunning) {
			a.t.Fatal(err)
		}
		answers[kafkatest.Keyed("", a.partitions, key, "").Partition] = fmt.Sprint(address, " ", local)
	}
	return answers
}

const nobody = " false"

// A slowStore holds up a partition's start while it is shut.
type slowStore struct {
	storage.Store
	shut *atomic.Bool
}

func (s slowStore) Get(key []byte) ([]byte, error) {
	for s.shut.Load() {
		time.Sleep(10 * time.Millisecond)
	}
	return s.Store.Get(key)
}

func TestAPartitionBetweenTwoOwnersHasNone(t *testing.T) {
	t.Parallel()
	for name, option := range map[string]goka.Option{
		"classic": {}, "KIP-848": goka.WithProperty("group.protocol", "consumer"), "exactly-once": goka.WithExactlyOnce(),
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, 4)
			a.send(keys(100, 100)...)
			first := a.another(a.graph(count), option, goka.WithAdvertise("first:80"), goka.WithStandby(0))
			first.caughtUp()
			all := slices.Repeat([]string{"first:80 true"}, 4)
			first.until("it owns all", func() bool { return slices.Equal(first.owners(), all) })

			var shut atomic.Bool
			shut.Store(true)
			defer shut.Store(false)
			second := a.another(a.graph(count), option, goka.WithAdvertise("second:80"), goka.WithStorage(func(spec storage.Spec) (storage.Store, error) {
				store, err := storage.Memory(spec)
				return slowStore{store, &shut}, err
			}))
			second.until("it restores two partitions", func() bool { return len(second.in(goka.PartitionRestoring)) == 2 })
			first.until("it keeps their standbys", func() bool { return len(first.in(goka.PartitionStandby)) == 2 })
			moved := second.in(goka.PartitionRestoring)
			want := func(stayed, left string) []string {
				answers := slices.Repeat([]string{stayed}, 4)
				answers[moved[0]], answers[moved[1]] = left, left
				return answers
			}
			equal(t, "the first's answers", first.owners(), want("first:80 true", nobody))
			equal(t, "the second's answers", second.owners(), want("first:80 false", nobody))

			shut.Store(false)
			first.until("both know the owners", func() bool {
				return slices.Equal(first.owners(), want("first:80 true", "second:80 false")) && slices.Equal(second.owners(), want("first:80 false", "second:80 true"))
			})
			second.stop()
			first.until("it owns all again", func() bool { return slices.Equal(first.owners(), all) })
		})
	}
}

func TestAnInstanceThatIsCutOffClaimsNoKey(t *testing.T) {
	t.Parallel()
	c, links := kafkatest.NewProxied(t)
	a := appOn(t, c, 1)
	p := a.start(a.graph(count), goka.WithAdvertise("first:80"))
	p.runs(1)
	p.until("it owns the key", func() bool { _, local, _ := p.Owner(t.Context(), a.counts, "k"); return local })
	links.Cut("goka", proxy.Hold)
	defer links.Mend("goka")
	var err error
	p.until("it is in doubt", func() bool { _, _, err = p.Owner(t.Context(), a.counts, "k"); return err != nil })
	equal(t, "it is worth asking again", errors.Is(err, goka.ErrNoOwner), true)
	equal(t, "it still runs the partition", p.in(goka.PartitionRunning), []int32{0})
}

func TestTwoInstancesWithOneAddressAreNamed(t *testing.T) {
	a := newApp(t, 2)
	first, second := a.another(a.graph(count), goka.WithAdvertise("localhost:80")), a.another(a.graph(count), goka.WithAdvertise("localhost:80"))
	second.runs(1)
	first.runs(1)
	first.until("it notices", func() bool {
		return slices.ContainsFunc(keys(10, 10), func(key string) bool {
			_, _, err := first.Owner(t.Context(), a.counts, key)
			return errors.Is(err, goka.ErrNoOwner) && strings.Contains(err.Error(), "the same WithAdvertise")
		})
	})
}

func TestKeysThatTheOwnerCouldNotBeFoundForStopTheProcessor(t *testing.T) {
	a := newApp(t, 2)
	misplaced := kafkatest.Keyed(a.in.Name(), 2, "k", "")
	misplaced.Partition = 1 - misplaced.Partition
	a.Produce(misplaced)
	mentions(t, a.start(a.graph(count), goka.WithAdvertise("first:80")).result(), `key "k" belongs in partition`, "PartitionedBy")
}

func TestAnAddressThatNamesNoInstanceIsRefused(t *testing.T) {
	table := goka.NewTable("table", codec.Int64())
	g := goka.Define("group", table).Input(goka.On(goka.NewStream("in", codec.String()), count))
	for address, want := range map[string]string{
		"0.0.0.0:80": "wildcard", ":80": "wildcard", "[::]:80": "wildcard",
		"host": "host and a port", "host:0": "host and a port", "http://host:80": "host and a port", "a@b/c:80": "host and a port",
	} {
		_, err := goka.NewProcessor([]string{"unused"}, g, goka.WithAdvertise(address))
		mentions(t, err, "WithAdvertise", address, want)
	}
	p, err := goka.NewProcessor([]string{"unused"}, g)
	must(t, err)
	_, _, err = p.Owner(t.Context(), table, "k")
	mentions(t, err, "needs the option WithAdvertise")
}
