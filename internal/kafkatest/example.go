package kafkatest

import (
	"context"
	"log"
	"testing"
)

// ExampleT is the part of a test that gokatest needs, for an Example, which has none.
type ExampleT struct{ testing.TB }

// Helper does nothing.
func (ExampleT) Helper() {}

// Context never ends.
func (ExampleT) Context() context.Context { return context.Background() }

// Fatal panics.
func (ExampleT) Fatal(args ...any) { log.Panic(args...) }

// Fatalf panics.
func (ExampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
