// Package simulation is a test of the partition engine. Several instances run it over a
// model of Kafka, on one goroutine and one clock, so that a seed replays exactly.
//
// The model's parts are in world, log, group, process, link, worker and disk. The graphs and apps
// that run on it, with what must hold of them, are in the workload files.
package simulation
