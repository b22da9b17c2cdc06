package simulation

import (
	"errors"
	"time"

	"github.com/goka/goka/internal/record"
)

// A fault is anything that happens by chance. Not all of them are failures.
type fault string

const (
	crash        fault = "crash"
	lostDisk     fault = "lost disk"
	freeze       fault = "freeze"
	cutOff       fault = "cut-off"
	shutdown     fault = "shutdown"
	move         fault = "move"
	compaction   fault = "compaction"
	standby      fault = "standby"
	visit        fault = "visit"
	redeployment fault = "redeployment"

	slowRequest   fault = "slow request"
	failedRequest fault = "failed request"
	slowInbox     fault = "inbox whose first fetch is slow"
	lostWrite     fault = "lost write"      // later ones overtake it
	timedOutWrite fault = "timed-out write" // it still arrives
	failedCommit  fault = "failed commit"
	lateCommit    fault = "commit that lands after its timeout"
	inDoubt       fault = "transaction in doubt"
	failedHandler fault = "failed handler"
	failedJob     fault = "failed job"
	forgottenJob  fault = "job that never ends"

	// These follow from others.
	expulsion         fault = "expulsion"
	staleRecord       fault = "former owner's write"
	lostStoreWrites   fault = "store that lost its latest writes"
	removedTombstone  fault = "removed tombstone"
	plainRecord       fault = "plain record"
	audit             fault = "audit of a changelog"
	spill             fault = "spilled entry"
	rewiring          fault = "deploy that changes a route"
	heldBack          fault = "version that waits for another to stop"
	sideBySide        fault = "versions that run side by side"
	displacement      fault = "version that another has displaced"
	upgrade           fault = "start from commits of version 1"
	growth            fault = "source that grows"
	pack              fault = "pack of events"
	combinedCount     fault = "count that stands for several events"
	commitInPack      fault = "commit inside a pack"
	refusedGeneration fault = "commit of a former generation"
)

// chances are the highest rates, for each time that a fault could strike.
var chances = []struct {
	fault
	rate float64
}{
	{crash, 0.2}, {lostDisk, 0.5}, {freeze, 0.2}, {cutOff, 0.3}, {shutdown, 0.1}, {move, 0.3},
	{compaction, 0.8}, {standby, 0.5}, {visit, 0.3}, {redeployment, 0.08},
	{slowRequest, 0.08}, {failedRequest, 0.1}, {slowInbox, 0.5}, {lostWrite, 0.04}, {timedOutWrite, 0.04},
	{failedCommit, 0.3}, {lateCommit, 0.2}, {inDoubt, 0.1},
	{failedHandler, 0.2}, {failedJob, 0.1}, {forgottenJob, 0.1},
}

var consequences = []fault{
	expulsion, staleRecord, lostStoreWrites, removedTombstone, plainRecord, audit, spill, refusedGeneration,
	rewiring, heldBack, sideBySide, displacement, upgrade, growth, pack, combinedCount, commitInPack,
}

var (
	errInjected = errors.New("injected")
	errTimeout  = &record.TransientError{Err: errors.New("timed out")}
)

// chooseFaults leaves out some kinds in each run, since frequent faults hide what rare ones would show.
func (w *world) chooseFaults() {
	w.rates = map[fault]float64{}
	if w.oneIn(10) {
		w.rates[move] = 0.5
		return
	}
	for _, c := range chances {
		if !w.oneIn(3) {
			w.rates[c.fault] = c.rate * w.random.Float64()
		}
	}
}

// onlyMoves reports whether this run has had nothing but orderly rebalances.
func (w *world) onlyMoves() bool {
	for f := range w.fired {
		if f != move && f != refusedGeneration {
			return false
		}
	}
	return true
}

func (w *world) strikes(f fault) bool {
	rate := w.rates[f]
	if rate == 0 || w.random.Float64() >= rate {
		return false
	}
	w.fired[f]++
	return true
}

// disturb gives each fault that needs no occasion its chance, twice a second.
func (w *world) disturb() {
	g := anyOf(w, w.groups...)
	if p := anyOf(w, g.machines...).process; p != nil && !p.frozen {
		p.disturb()
		switch {
		case p.crashed || len(g.changelogs()) == 0:
		case w.strikes(standby):
			p.standBy(anyOf(w, g.changelogs()...))
		case g.visitor != nil && w.strikes(visit):
			p.visit()
		}
	}
	if len(g.changelogs()) > 0 && w.strikes(compaction) {
		g.compact(anyOf(w, g.changelogs()...))
	}
	if g.onRedeployment != nil && w.strikes(redeployment) {
		g.redeploy()
	}
	if w.rates != nil {
		w.after(w.between(0, time.Second), w.disturb)
	}
}

// disturb is also called in the middle of writes, where it hurts the most.
func (p *process) disturb() {
	switch w := p.world; {
	case p.isSilent():
	case w.strikes(crash):
		p.crash()
	case w.strikes(freeze):
		p.freeze()
		w.after(w.between(100*time.Millisecond, 3*sessionTimeout), p.thaw)
	case w.strikes(cutOff):
		w.tell("%s is cut off", p.name)
		p.silentSince, p.cutOffUntil = w.now, w.now.Add(w.between(0, 4*sessionTimeout))
	case w.strikes(shutdown):
		p.shutDown()
	case w.strikes(move):
		p.group.move(w.random.Int32N(p.group.partitions))
	}
}
