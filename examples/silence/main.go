// Silence raises an alert when a device has not been heard from for a while. Each
// report moves the device's timer, so only silence lets it fire.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
)

const (
	patience    = 2 * time.Second
	silence     = "silence" // the timer's name
	switchedOff = "off"
)

// All are keyed by device.
var (
	reports     = goka.NewStream("reports", codec.String())
	lastReports = goka.NewTable("silence-table", codec.String())
	alerts      = goka.NewTable("alerts", codec.String())
)

func onReport(ctx *goka.Context[string], report string) error {
	if report == switchedOff {
		ctx.Delete()
		ctx.CancelTimer(silence) // a timer outlives its key's value
		return nil
	}
	ctx.SetValue(report)
	ctx.SetTimer(silence, ctx.Now().Add(patience))
	return nil
}

func onSilence(ctx *goka.Context[string], _ goka.Timer) error {
	ctx.Emit(alerts.Message(ctx.Key(), fmt.Sprintf("silent for %s, after reporting %q", patience, ctx.Value())))
	ctx.Delete()
	return nil
}

func graph() *goka.Graph[string] {
	return goka.Define("silence", lastReports).Input(goka.On(reports, onReport)).OnTimer(onSilence).Output(alerts)
}

var sample = []goka.Message{
	reports.Message("oven", "180 C"),
	reports.Message("freezer", "-18 C"),
	reports.Message("oven", switchedOff),
	reports.Message("freezer", "-11 C"),
}

// untilFirstAlert runs the service on the sample, and prints the alert that ends it.
func untilFirstAlert(ctx context.Context, c *demo.Cluster) error {
	sendErr := c.Send(ctx, []string{reports.Name(), alerts.Name()}, sample)
	processor, processorErr := goka.NewProcessor(c.Brokers, graph(), c.With()...)
	watcher, viewErr := goka.NewView(c.Brokers, alerts, c.With()...)
	if err := errors.Join(sendErr, processorErr, viewErr); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watcher.OnChange(func(alert goka.Change[string]) {
		fmt.Printf("%s: %s\n", alert.Key, alert.Value)
		stop()
	})
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return processor.Run(ctx) })
	parts.Go(func() error { return watcher.Run(ctx) })
	return parts.Wait()
}

func main() {
	if err := demo.Run(nil, untilFirstAlert); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
