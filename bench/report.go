//go:build unix

package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
)

func report(s scenario, results [][]result) error {
	if len(results) == 0 {
		return nil
	}
	fmt.Printf("%s: %d messages of %d bytes, %d keys, %d partitions; medians of %d runs\n",
		s.name, s.Messages, s.ValueBytes, s.Keys, s.Partitions, len(results[0]))
	rate := func(r result) float64 { return float64(s.Messages) / r.Last.Sub(r.First).Seconds() }
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintln(table, "\tmessages/s\tslowest\tfastest\tratio\tCPU s\tpeak MB\tdisk MB\tstart s\t") // Flush reports errors
	for i, runs := range results {
		rates := sorted(runs, rate)
		_, _ = fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.0f\t%.2f\t%.1f\t%.0f\t%.1f\t%.2f\t %s\n", s.contenders[i].name,
			median(runs, rate), rates[0], rates[len(rates)-1], median(runs, rate)/median(results[0], rate),
			median(runs, func(r result) float64 { return r.CPUSeconds }), median(runs, func(r result) float64 { return r.PeakMB }),
			median(runs, func(r result) float64 { return r.DiskMB }),
			median(runs, func(r result) float64 { return r.First.Sub(r.Launched).Seconds() }), runs[len(runs)-1].Note)
	}
	_, _ = fmt.Fprintln(table)
	return table.Flush()
}

func sorted(runs []result, figure func(result) float64) []float64 {
	var figures []float64
	for _, r := range runs {
		figures = append(figures, figure(r))
	}
	slices.Sort(figures)
	return figures
}

func median(runs []result, figure func(result) float64) float64 {
	return sorted(runs, figure)[len(runs)/2]
}
