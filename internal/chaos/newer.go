//go:build unix && !earlier

package main

// These workloads need what the first release lacks. scripts/upgrade.sh builds the others on that release, with the tag "earlier".
func init() {
	workloads["batches"] = workload{build: batching}
	workloads["collections"] = workload{build: collecting, tableSettings: eagerCompaction, audit: auditCollections}
	workloads["pipeline"] = workload{build: pipeline, onlyExactlyOnce: true, trailing: rounds, tableSettings: keptForGood, audit: auditPipeline}
}
