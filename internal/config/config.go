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

	"github.com/goka/goka/internal/oauth"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/internal/topology"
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
	Tokens     *oauth.Source // nil without such a login
	Memory     Budget

	StateDir     string
	Storage      storage.Opener
	Standby      bool
	WarmUp       time.Duration
	CleanupDelay time.Duration

	Advertise  string
	StaleReads bool
	Mode       record.Mode // empty if the graph decides
	OnState    func(topic string, partition int32, state string)

	CommitInterval  time.Duration
	Stretch         bool // large checkpoints may fill for several intervals
	CommitEvery     int
	LostOffsets     topology.Start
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
	if len(problems) == 0 { // or else the brokers may be in an option that was refused
		problems = append(problems, c.checkBrokers(brokers), c.checkLogin())
	}
	c.Writes, c.Errors = new(stats.WriteMeter), stats.NewErrorLog(c.Properties)
	return c, errors.Join(problems...)
}

// ErrNoBrokers is wrapped by the error of a missing or blank address.
var ErrNoBrokers = errors.New("need one or more addresses, as host:port")

// checkBrokers is given the constructor's. To prefer those or an option's could mean writing to the wrong cluster.
func (c *Config) checkBrokers(given []string) error {
	if len(c.Brokers) == 0 || slices.ContainsFunc(c.Brokers, func(b string) bool { return strings.TrimSpace(b) == "" }) {
		return fmt.Errorf("brokers %q: %w", c.Brokers, ErrNoBrokers)
	}
	if len(given) > 0 && !slices.Equal(given, c.Brokers) {
		return fmt.Errorf("the brokers are given as %q, and as %q in bootstrap.servers: leave one out", given, c.Brokers)
	}
	return nil
}

// checkLogin refuses properties under which the tokens would not be used.
func (c *Config) checkLogin() error {
	if c.Tokens == nil {
		return nil
	}
	for name, needed := range map[string]string{"security.protocol": "sasl_", "sasl.mechanism": "oauthbearer", "sasl.oauthbearer.method": "default"} {
		if value, set := c.Properties[name]; set && !strings.Contains(strings.ToLower(value), needed) {
			return fmt.Errorf("option WithOAuthToken does not go with property %s=%s", name, value)
		}
	}
	return nil
}
