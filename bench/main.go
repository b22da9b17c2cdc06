// Bench measures the library against a bare consumer on the same broker and input.
//
// Each contender runs in a process of its own, in turn. Rates leave start-up
// out: they run from the first message to the last, and for the library on to
// the commit of the last.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"text/tabwriter"
)

// A workload is what every contender is given.
type workload struct {
	Brokers    []string
	Topic      string
	Messages   int
	Keys       int
	Partitions int
	ValueBytes int
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	if job := os.Getenv(jobVariable); job != "" {
		return serveJob(ctx, job)
	}
	w := workload{Partitions: 8, ValueBytes: 100}
	brokers := flag.String("brokers", "", "comma-separated `addresses` (default: kfake, in this process)")
	runs := flag.Int("runs", 3, "how often each contender runs")
	flag.IntVar(&w.Messages, "messages", 3_000_000, "the size of the input")
	flag.IntVar(&w.Keys, "keys", 10_000, "how many distinct keys it has")
	handoverKeys := flag.Int("handover", 0, "measure the pauses of a rebalance instead, with this many `keys` in each partition")
	serviceOnly := flag.Bool("service", false, "measure views and slow calls instead")
	flag.Parse()
	if *runs < 1 || w.Keys < 1 || w.Messages < w.Keys {
		return errors.New("want at least one run, one key, and a message for each key")
	}

	c, err := connect(*brokers)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	if *serviceOnly {
		return service(ctx, c)
	}
	if *handoverKeys > 0 {
		return handover(ctx, c, *handoverKeys, *runs)
	}
	if err := c.fill(ctx, &w); err != nil {
		return err
	}
	fmt.Printf("%d messages of %d bytes, %d keys, %d partitions; medians of %d runs\n\n", w.Messages, w.ValueBytes, w.Keys, w.Partitions, *runs)

	results := make([][]result, len(contenders))
	for range *runs {
		for i, contender := range contenders {
			r, err := c.measure(ctx, contender, w)
			if err != nil {
				return fmt.Errorf("%s: %w", contender.name, err)
			}
			results[i] = append(results[i], r)
		}
	}
	return report(results)
}

func report(results [][]result) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintln(table, "\tmessages/s\tslowest\tfastest\tCPU s\tpeak MB\tratio\t") // Flush reports errors
	for i, runs := range results {
		rates, baseline := sorted(runs, result.rate), contenders[i].baseline
		_, _ = fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.0f\t%.1f\t%.0f\t%.2f\t of %s\n", contenders[i].name,
			median(runs, result.rate), rates[0], rates[len(rates)-1],
			median(runs, func(r result) float64 { return r.CPUSeconds }), median(runs, func(r result) float64 { return r.PeakMB }),
			median(runs, result.rate)/median(results[baseline], result.rate), contenders[baseline].name)
	}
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
