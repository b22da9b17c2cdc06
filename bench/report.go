//go:build unix

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

func report(s scenario, results [][]result) error {
	shape := fmt.Sprintf("messages of %d bytes, %d keys", s.ValueBytes, s.Keys)
	if s.query != nil {
		shape = "events"
	}
	fmt.Printf("%s: %d %s, %d partitions; medians of %d runs\n", s.name, s.Messages, shape, s.Partitions, len(results[0]))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintln(table, "\tmessages/s\tratio\tCPU s\tµs each\tpeak MB\tdisk MB\tstart s\t") // Flush reports errors
	for i, runs := range results {
		var notes []string
		for _, r := range runs {
			notes = append(notes, r.Note)
		}
		note := strings.Join(slices.Compact(slices.Sorted(slices.Values(notes))), "; ")
		if len(runs[0].delays) > 0 {
			note = fmt.Sprintf("ms from input to output: median %s, p99 %s", spread("%.1f", runs, percentile(50)), spread("%.1f", runs, percentile(99)))
		}
		if s.query != nil {
			note = fmt.Sprintf("%.0f outputs", median(runs, func(r result) float64 { return float64(r.Outputs) }))
		}
		if broker := median(runs, func(r result) float64 { return 1e6 * r.BrokerCPU.Seconds() / float64(r.Messages) }); broker > 0 {
			note = fmt.Sprintf("the broker %.1f µs each; %s", broker, note)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%.2f\t%.1f\t%.1f\t%s\t%.1f\t%s\t %s\n", s.contenders[i],
			spread("%.0f", runs, result.rate), median(runs, result.rate)/median(results[0], result.rate),
			median(runs, func(r result) float64 { return r.CPU.Seconds() }),
			median(runs, func(r result) float64 { return 1e6 * r.CPU.Seconds() / float64(r.Messages) }), spread("%.0f", runs, result.peak),
			median(runs, func(r result) float64 { return r.DiskMB }),
			spread("%.2f", runs, func(r result) float64 { return r.Ready.Sub(r.Launched).Seconds() }), note)
	}
	_, _ = fmt.Fprintln(table)
	return table.Flush()
}

func percentile(p int) func(result) float64 {
	return func(r result) float64 { return r.delays[len(r.delays)*p/100].Seconds() * 1000 }
}

// spread returns the median, and then the lowest and highest.
func spread(format string, runs []result, figure func(result) float64) string {
	all := sorted(runs, figure)
	return fmt.Sprintf(format+" ("+format+"-"+format+")", median(runs, figure), all[0], all[len(all)-1])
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
	all := sorted(runs, figure)
	return (all[(len(all)-1)/2] + all[len(all)/2]) / 2
}
