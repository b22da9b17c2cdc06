package integration_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
)

func TestAGroupSwitchesExactlyOnceOnAndOffAndKeepsItsStore(t *testing.T) {
	a := newApp(t, 2)
	out := a.stream("out", 1)
	var ends map[int32]int64 // of the changelog, before a start
	for i, mode := range []string{"default", "exactly once", "exactly once", "default"} {
		a.send(keys(20, 20)...)
		p := a.start(a.forwarding(out), modes[mode])
		p.caughtUp()
		restored := p.restored()
		p.stop()
		a.wantTable(each(keys(20, 20), fmt.Sprint(i+1)))
		for partition, end := range ends {
			equal(t, fmt.Sprint("it restored ", restored, ", which is less than ", ends), restored[partition] < end, true)
		}
		ends = a.Ends(a.counts.Name())
	}
	equal(t, "outputs", len(a.Read(out.Name())), 80)
}

func TestAFailedTransactionRepeatsNoOutput(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault    kfake.Fault
		restarts bool
	}{
		"a rebalance":       {kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Err: kerr.IllegalGeneration, Count: 2}, false},
		"a lost reply":      {kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.RequestTimedOut}, true},
		"a fenced producer": {kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.ProducerFenced}, true},
	} {
		t.Run(name, func(t *testing.T) {
			a := newFaultyApp(t, 1)
			out := a.stream("out", 1)
			p := a.start(a.forwarding(out), goka.WithExactlyOnce())
			p.runs(1)
			fault := a.Fake.Fault(c.fault)
			a.send("k", "k", "k")
			a.Fired(fault, max(c.fault.Count, 1))
			p.caughtUp()
			p.stop()
			a.wantTable(map[string]string{"k": "3"})
			equal(t, "outputs", len(a.Read(out.Name())), 3)
			equal(t, "it started again", p.history(0) != "restoring running released", c.restarts)
		})
	}
}

func TestARefusedOutputAbortsAllOfItsCheckpoint(t *testing.T) {
	a := newFaultyApp(t, 1)
	outA, outB := a.stream("a", 1), a.stream("b", 1)
	g := a.graph(func(ctx *goka.Context[int64], v string) error {
		ctx.Forward(outA)
		ctx.Forward(outB)
		return count(ctx, v)
	}).Output(outA, outB)
	refusal := a.Refuse(outB.Name(), kerr.InvalidRecord)
	a.send("k")
	mentions(t, as[*goka.MessageError](t, a.start(g, goka.WithExactlyOnce()).result()), "offset 0", outB.Name())
	a.Fired(refusal, 1)
	refusal.Remove()
	a.catchUp(g, goka.WithExactlyOnce())
	equal(t, "outputs", []int{len(a.Read(outA.Name())), len(a.Read(outB.Name()))}, []int{1, 1})
	a.wantTable(map[string]string{"k": "1"})
}
