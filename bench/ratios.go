//go:build unix

package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
)

// A ratio compares a contender with Flink on one query.
type ratio struct {
	contender, query string
	median           float64 // of its rates, over the median of Flink's
	lowest, highest  float64 // of the rounds, in each of which both ran once
	memory           float64 // likewise of the median peaks
}

// ratiosToFlink returns none if Flink did not run.
func ratiosToFlink(s scenario, results [][]result) (all []ratio) {
	if s.contenders[0].name != flink {
		return nil
	}
	base := results[0]
	for i, runs := range results[1:] {
		var rounds []float64
		for round, r := range runs {
			rounds = append(rounds, r.rate()/base[round].rate())
		}
		all = append(all, ratio{
			contender: s.contenders[i+1].String(), query: s.name,
			median: median(runs, result.rate) / median(base, result.rate), lowest: slices.Min(rounds), highest: slices.Max(rounds),
			memory: median(runs, result.peak) / median(base, result.peak),
		})
	}
	return all
}

// byContender keeps the order in which contenders and queries first appear.
func byContender(all []ratio) (groups [][]ratio) {
	for _, r := range all {
		if i := slices.IndexFunc(groups, func(g []ratio) bool { return g[0].contender == r.contender }); i >= 0 {
			groups[i] = append(groups[i], r)
		} else {
			groups = append(groups, []ratio{r})
		}
	}
	return groups
}

func geometricMean(ratios []ratio) float64 {
	logs := 0.0
	for _, r := range ratios {
		logs += math.Log(r.median)
	}
	return math.Exp(logs / float64(len(ratios)))
}

func summarize(w io.Writer, all []ratio) error {
	for _, ratios := range byContender(all) {
		slowest := slices.MinFunc(ratios, func(a, b ratio) int { return cmp.Compare(a.median, b.median) })
		largest := slices.MaxFunc(ratios, func(a, b ratio) int { return cmp.Compare(a.memory, b.memory) })
		if _, err := fmt.Fprintf(w, "%s against Flink on %d of the queries: geometric mean %.2f, lowest %.2f (%s); peak memory at most %.2f (%s)\n",
			slowest.contender, len(ratios), geometricMean(ratios), slowest.median, slowest.query, largest.memory, largest.query); err != nil {
			return err
		}
	}
	return nil
}
