//go:build unix

package main

import "context"

// A workload is the input that a scenario's contenders are given.
type workload struct {
	Brokers    []string
	Topic      string
	Messages   int
	Keys       int
	Partitions int
	ValueBytes int
}

// A contender runs in a process of its own. Its check runs in the parent afterwards.
type contender struct {
	name               string
	run                func(context.Context, job) (result, error)
	check              func(*cluster, context.Context, job) error
	emits, exactlyOnce bool
}

// A scenario's ratios are to its first contender.
type scenario struct {
	name string
	workload
	contenders []contender
}

var (
	ceiling  = contender{name: "bare Poll loop", run: poll}
	counter  = contender{name: "goka", run: count, check: (*cluster).checkCounts}
	emitting = contender{name: "goka", run: count, check: (*cluster).checkCounts, emits: true}
	windowed = contender{name: "goka, windowed", run: countWindows}
)

func (c contender) inTransactions() contender {
	c.name, c.exactlyOnce = c.name+", exactly-once", true
	return c
}

func input(messages, keys, partitions int) workload {
	return workload{Messages: messages, Keys: keys, Partitions: partitions, ValueBytes: 100}
}

var scenarios = []scenario{
	{"count", input(3e6, 1e4, 8), []contender{ceiling, counter, counter.inTransactions()}},
	{"count-million", input(5e6, 1e6, 8), []contender{ceiling, counter}},
	{"emit", input(3e6, 1e4, 8), []contender{ceiling, emitting, emitting.inTransactions()}},
	{"windows", input(3e6, 1e4, 8), []contender{counter, windowed}},
	{"windows-long", input(3e7, 1e4, 8), []contender{windowed}},
	{"timers", input(1e6, 1e6, 8), []contender{{name: "goka, a timer for each key", run: idleWithTimers}}},
}
