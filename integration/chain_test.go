package integration_test

import (
	"context"
	"log"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

// program is what the test binary does when a test starts it as a process.
func program() {
	role := os.Args[1]
	os.Args = os.Args[1:]
	map[string]func(){"slow": slowService, "large": largeService, "link": chainLink, "mode": modeService, "windows": windowService}[role]()
}

// chainLink counts its input and forwards it with ids, until it is killed.
func chainLink() {
	broker, dir, group, input, output := os.Args[1], os.Args[2], os.Args[3], os.Args[4], goka.NewStream(os.Args[5], codec.String())
	g := goka.Define(group, goka.NewTable(group, codec.Int64())).Output(output).EmitIDs().Input(
		goka.On(goka.NewStream(input, codec.String()), func(ctx *goka.Context[int64], v string) error {
			ctx.Forward(output)
			done := ctx.Defer() // so that a kill always finds outputs that are ahead of the changelog
			time.AfterFunc(100*time.Millisecond, func() { done(nil) })
			return count(ctx, v)
		}).Dedup(time.Hour))
	p, err := goka.NewProcessor([]string{broker}, g, goka.WithStateDir(dir), goka.WithProperty("group.instance.id", "only"))
	if err == nil {
		err = p.Run(context.Background())
	}
	log.Fatal(err)
}

func TestTwoChainedProcessorsStayExactThroughKills(t *testing.T) {
	a := newApp(t, 2)
	topics := []string{a.in.Name(), a.stream("middle", 3).Name(), a.stream("last", 1).Name()}
	groups := []string{a.Name("first"), a.Name("second")}
	var links [2]*kafkatest.Process
	launch := func(i int) {
		links[i] = kafkatest.Program(t, "link", a.Brokers[0], a.dir, groups[i], topics[i], topics[i+1]).Launch()
	}
	written := func(topic string) (sum int64) {
		for _, end := range a.Ends(topic) {
			sum += end
		}
		return sum
	}
	stopLoad, random := a.Load(topics[0], 2), rand.New(rand.NewPCG(2, 2))
	launch(0)
	launch(1)
	for kills := range 10 {
		i := kills % 2
		enough := written(topics[i+1]) + 1 + random.Int64N(500)
		links[i].Until("it has forwarded more", func() bool { return written(topics[i+1]) >= enough })
		links[i].Signal(syscall.SIGKILL)
		launch(i)
	}
	sent := stopLoad()
	links[1].Until("both have caught up", func() bool { return a.Lag(groups[0], topics[0]) == 0 && a.Lag(groups[1], topics[1]) == 0 })
	repeats := written(topics[1]) - int64(sent)
	t.Logf("%d messages, of which the first sent %d again", sent, repeats)
	equal(t, "there were repeats to drop", repeats > 0, true)
	equal(t, "the counts downstream", a.Table(groups[1]), a.Counts(topics[0]))
}
