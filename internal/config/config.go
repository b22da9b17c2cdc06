// Package config holds what the options set, and their defaults.
package config

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/plan"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/storage"
)

// A Kind is something that takes options.
type Kind string

// The kinds, as error messages name them.
const (
	Processor Kind = "a processor with a table"
	Stateless Kind = "a stateless processor"
	Joining   Kind = "a processor without a table of its own"
	View      Kind = "a view"
	Emitter   Kind = "an emitter"
)

// Config is the sum of the options.
type Config struct {
	Brokers    []string
	Logger     *slog.Logger
	Properties map[string]string
	Memory     Budget

	StateDir     string
	Storage      storage.Opener
	Standby      bool
	WarmUp       time.Duration
	CleanupDelay time.Duration

	StaleReads  bool
	ExactlyOnce bool
	OnState     func(topic string, partition int32, state string)

	CommitInterval  time.Duration
	Stretch         bool // large checkpoints may fill for several intervals
	CommitEvery     int
	LostOffsets     plan.Start
	DeferTimeout    time.Duration
	ShutdownTimeout time.Duration
	OutageDeadline  time.Duration

	Writes *stats.WriteMeter
	Errors *stats.ErrorLog
}

// An Option changes a Config.
type Option struct {
	name    string
	kinds   []Kind
	problem error // what is wrong with its argument
	apply   func(*Config)
}

// NewOption returns an option for the given kinds, or for all if none is given.
func NewOption(name string, problem error, apply func(*Config), kinds ...Kind) Option {
	return Option{name, kinds, problem, apply}
}

// New applies options to the defaults.
func New(kind Kind, brokers []string, options []Option) (Config, error) {
	c := Config{
		Brokers:         slices.Clone(brokers),
		Logger:          slog.Default(),
		Properties:      map[string]string{},
		Memory:          DefaultBudget,
		StateDir:        filepath.Join(os.TempDir(), "goka"),
		Storage:         storage.Pebble,
		CleanupDelay:    10 * time.Minute,
		CommitInterval:  time.Second,
		Stretch:         true,
		DeferTimeout:    time.Minute,
		ShutdownTimeout: 20 * time.Second,
		OutageDeadline:  5 * time.Minute,
	}
	var problems []error
	if len(brokers) == 0 || slices.ContainsFunc(brokers, func(b string) bool { return strings.TrimSpace(b) == "" }) {
		problems = append(problems, fmt.Errorf("brokers %q: need one or more addresses, as host:port", brokers))
	}
	for _, o := range options {
		switch {
		case o.kinds != nil && !slices.Contains(o.kinds, kind):
			problems = append(problems, fmt.Errorf("option %s does not apply to %s", o.name, kind))
		case o.problem != nil:
			problems = append(problems, fmt.Errorf("option %s: %w", o.name, o.problem))
		case o.apply != nil:
			o.apply(&c)
		}
	}
	c.Writes, c.Errors = new(stats.WriteMeter), stats.NewErrorLog(c.Properties)
	return c, errors.Join(problems...)
}
