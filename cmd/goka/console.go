package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/goka/goka/internal/record"
)

// A console is where a command reports.
type console struct {
	results, progress io.Writer

	// crash lets a test end a command at a milestone.
	crash func(milestone string) error
}

func (c console) printf(format string, args ...any) { _, _ = fmt.Fprintf(c.results, format, args...) }

// columns aligns the tab-separated lines that fill prints.
func (c console) columns(fill func(console)) {
	aligned := tabwriter.NewWriter(c.results, 0, 0, 2, ' ', 0)
	fill(console{results: aligned})
	_ = aligned.Flush()
}

// reached reports a change that is now in Kafka.
func (c console) reached(milestone string) error {
	_, _ = fmt.Fprintln(c.progress, milestone)
	if c.crash != nil {
		return c.crash(milestone)
	}
	return nil
}

// meter returns a function that shows how far long work has come, every two seconds.
func (c console) meter(what string, total int64) func(done int64) {
	shown := time.Now()
	return func(done int64) {
		if time.Since(shown) >= 2*time.Second {
			shown = time.Now()
			_, _ = fmt.Fprintf(c.progress, "%s: %d of %d\n", what, done, total)
		}
	}
}

// planned ends a plan, and reports whether to carry it out.
func (c console) planned(execute bool) bool {
	if !execute {
		c.printf("\nNothing was changed. Add -execute to carry this out.\n")
	}
	return execute
}

// timeText returns "" for no time.
func timeText(ms int64) string {
	if ms == 0 {
		return ""
	}
	return record.Time(ms).UTC().Format("2006-01-02T15:04:05.000Z")
}
