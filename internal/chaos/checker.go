//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/kafkatest"
)

type damage struct{ lost, repeated, reordered int64 }

type findings struct {
	messages         int
	updates, outputs damage
	stale            int // changelog records that are older than the one before them

	audit  string
	faulty bool // says the audit
}

func (f findings) verdict(w workload, exactlyOnce bool) error {
	if w.chained && !exactlyOnce {
		f.updates.reordered = 0
	}
	if f.faulty || f.updates != (damage{}) || f.outputs.lost > 0 || exactlyOnce && (f.outputs != damage{} || f.stale > 0) {
		return errors.New("a promise is broken")
	}
	return nil
}

// check reads the table and the output from their start. The load must have stopped.
func (g *group) check(ctx context.Context) (findings, error) {
	table, outputs := map[string]state{}, map[event]int64{}
	stale, reordered, highest := 0, int64(0), map[event]int64{}
	err := g.cluster.read(ctx, g.Table, func(r *kgo.Record) error {
		if bytes.HasPrefix(r.Key, []byte("goka-entry-")) {
			return nil
		}
		var s state
		if len(r.Value) > 0 { // a key with only timers is empty
			if err := json.Unmarshal(r.Value, &s); err != nil {
				return err
			}
		}
		if before := table[string(r.Key)]; s.Inputs[0].Last < before.Inputs[0].Last || s.Inputs[1].Last < before.Inputs[1].Last {
			stale++
		}
		table[string(r.Key)] = s
		return nil
	})
	if err == nil {
		err = g.cluster.read(ctx, g.Output, func(r *kgo.Record) error {
			var e event
			err := json.Unmarshal(r.Value, &e)
			series := event{Key: e.Key, Input: e.Input}
			if outputs[e]++; outputs[e] == 1 && e.Number < highest[series] {
				reordered++
			}
			highest[series] = max(highest[series], e.Number)
			return err
		})
	}
	found := compare(g.traffic.sent-workloads[g.workload].trailing, table, outputs)
	found.stale, found.outputs.reordered = stale, reordered
	if audit := workloads[g.workload].audit; audit != nil && err == nil {
		var sound bool
		found.audit, sound, err = audit(ctx, g, table)
		found.faulty = !sound
	}
	return found, err
}

func compare(sent int, table map[string]state, outputs map[event]int64) findings {
	f := findings{messages: sent}
	for n := range sent {
		e := eventAt(n)
		f.outputs.lost += max(1-outputs[e], 0)
		f.outputs.repeated += max(outputs[e]-1, 0)
		if e.Number > table[e.Key].Inputs[e.Input].Last {
			f.updates.lost++
		}
	}
	for _, s := range table {
		for _, h := range s.Inputs {
			f.updates.lost += h.Lost + int64(len(h.Missing))
			f.updates.repeated += h.Repeated
			f.updates.reordered += h.Reordered
		}
	}
	return f
}

// read visits a topic's committed records, up to its present end.
func (c *cluster) read(ctx context.Context, topic string, visit func(*kgo.Record) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return kafkatest.ReadAll(ctx, topic, visit, c.clientOptions()...)
}
