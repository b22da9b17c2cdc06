//go:build unix && !earlier

package main

import "github.com/goka/goka"

// These need what earlier releases lack. scripts/upgrade.sh builds the rest on those, with the tag "earlier".
func init() {
	modeOptions[atLeastOnceMode] = goka.WithAtLeastOnce()
	workloads["batches"] = workload{build: batching}
	workloads["collections"] = workload{build: collecting, tableSettings: eagerCompaction, audit: auditCollections}
	workloads["pipeline"] = workload{build: pipeline, onlyExactlyOnce: true, trailing: rounds, tableSettings: keptForGood, audit: auditPipeline}
}
