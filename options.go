package goka

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/storage"
)

// An Option is a setting of a processor, a view or an emitter. A constructor refuses
// one that does not apply to it:
//
//   - All take [WithLogger], [WithMemoryBudget], [WithOAuthToken], and the options that set properties.
//   - Views, and processors with a table, join or lookup, take [WithStateDir] and [WithStorage].
//   - Emitters and processors take [WithOutageDeadline].
//   - Only views take [WithStaleReads], and only processors the rest.
type Option = config.Option

var (
	processors = []config.Kind{config.Processor, config.Joining, config.Stateless}
	withStores = []config.Kind{config.Processor, config.Joining, config.View}
)

// WithLogger sets where the library, librdkafka and pebble log. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option {
	problem := require(logger != nil, "the logger is nil")
	return config.NewOption("WithLogger", problem, func(c *config.Config) { c.Logger = logger })
}

// WithProperty sets a librdkafka property, such as those for TLS and SASL, on
// the clients that it applies to. A setting that would break a delivery
// guarantee is refused by the constructor, and one that librdkafka does not
// know when the clients are created.
func WithProperty(name, value string) Option {
	name, problem := kafka.Property(name, value)
	return config.NewOption("WithProperty", problem, func(c *config.Config) { c.Properties[name] = value })
}

// WithStateDir sets the directory for local stores. Each instance of a group
// needs its own. Losing it loses no data, but the table must then be restored
// from its changelog. The default is "goka" in [os.TempDir].
func WithStateDir(dir string) Option {
	problem := require(dir != "", "the directory has no name")
	return config.NewOption("WithStateDir", problem, func(c *config.Config) { c.StateDir = dir }, withStores...)
}

// WithStorage sets the kind of local store. The default is [storage.Pebble].
func WithStorage(open storage.Opener) Option {
	problem := require(open != nil, "the opener is nil")
	return config.NewOption("WithStorage", problem, func(c *config.Config) { c.Storage = open }, withStores...)
}

// WithMemoryBudget sets the memory for all buffers and caches together, however
// many partitions there are. A smaller budget means more reads from the store
// and more changelog records. It must be at least 32 MiB. The default is 256 MiB.
func WithMemoryBudget(bytes int64) Option {
	problem := require(config.Budget(bytes) >= config.MinBudget, fmt.Sprintf("%d bytes is below the least, 32 MiB", bytes))
	return config.NewOption("WithMemoryBudget", problem, func(c *config.Config) { c.Memory = config.Budget(bytes) })
}

// WithCommitInterval sets how often marked offsets are sent to the group. A
// longer interval means fewer requests, and more messages redelivered after a
// crash. The default is one second, except that under a backlog of many distinct
// keys a partition marks only every ten. Setting any interval turns that off.
func WithCommitInterval(d time.Duration) Option {
	return duration("WithCommitInterval", d, func(c *config.Config) { c.CommitInterval, c.Stretch = d, false }, processors...)
}

// WithCommitEvery also commits after each n messages of a partition, as soon as
// their writes are acknowledged. A small n costs throughput, since fewer
// updates of a key are merged into one changelog record.
func WithCommitEvery(n int) Option {
	problem := require(n > 0, fmt.Sprintf("%d is not positive", n))
	return config.NewOption("WithCommitEvery", problem, func(c *config.Config) { c.CommitEvery = n }, processors...)
}

// WithLostOffsets says where to start in an input whose commit is gone, lies
// outside the log, or is of a topic that has since been created anew. [Earliest]
// may apply messages to the table a second time, and [Latest] may skip some. By
// default the processor stops with a [LostOffsetsError].
func WithLostOffsets(start Start) Option {
	problem := require(start == Earliest || start == Latest, "the start must be Earliest or Latest")
	return config.NewOption("WithLostOffsets", problem, func(c *config.Config) { c.LostOffsets = topology.Start(start) }, processors...)
}

// WithDeferTimeout sets how long a deferred job may take before its partition
// starts again from the last commit. The default is one minute.
func WithDeferTimeout(d time.Duration) Option {
	return duration("WithDeferTimeout", d, func(c *config.Config) { c.DeferTimeout = d }, processors...)
}

// WithShutdownTimeout sets how long a partition may take to finish its messages
// and commit, at a shutdown or when it moves to another instance. What is not
// committed by then is delivered again. The default is 20 seconds.
func WithShutdownTimeout(d time.Duration) Option {
	return duration("WithShutdownTimeout", d, func(c *config.Config) { c.ShutdownTimeout = d }, processors...)
}

// WithOutageDeadline sets how long failures that may pass, such as a broker
// being down, are retried before they become an error. A single write fails
// after half of it, or two minutes if that is less. The default is five minutes.
func WithOutageDeadline(d time.Duration) Option {
	problem := require(d >= time.Second, fmt.Sprintf("%s is less than a second", d))
	return config.NewOption("WithOutageDeadline", problem, func(c *config.Config) { c.OutageDeadline = d }, append(processors, config.Emitter)...)
}

// WithExactlyOnce commits outputs, changelog and offsets in one Kafka
// transaction, so consumers that read only committed records see each output
// once. Outputs then wait for their checkpoint: about 50 ms when the input is
// drained, and up to a second under a backlog. Handlers may still run twice for
// a message. It is the default for a graph that needs it: see [WithAtLeastOnce].
//
// An instance waits to join a group that runs in the other mode until all of its members have stopped.
func WithExactlyOnce() Option {
	return config.NewOption("WithExactlyOnce", nil, func(c *config.Config) { c.Mode = record.ExactlyOnce }, processors...)
}

// WithAtLeastOnce runs a graph without transactions, although a replay could send other messages than the
// first attempt did. That is a graph with a Loop or EmitIDs that also has state which several inputs change,
// a join, a lookup, timers, expiry or slow calls. Any other graph is at-least-once by default.
//
// The price: after a crash a receiver keeps what the first attempt sent, while the sender's state follows
// the replay. If a transfer depends on a balance, that makes or loses money. An app refuses this option.
func WithAtLeastOnce() Option {
	return config.NewOption("WithAtLeastOnce", nil, func(c *config.Config) { c.Mode = record.AtLeastOnce }, processors...)
}

// WithStandby keeps a warm copy of each partition that the instance does not
// own, so that taking one over needs only the changelog's tail. It costs the
// disk space and the changelog traffic of the whole table.
//
// The instance joins the group when its copies have caught up, or when warmUp
// has passed. With zero it joins at once.
func WithStandby(warmUp time.Duration) Option {
	problem := require(warmUp >= 0, fmt.Sprintf("%s is negative", warmUp))
	return config.NewOption("WithStandby", problem, func(c *config.Config) { c.Standby, c.WarmUp = true, warmUp }, config.Processor)
}

// WithCleanupDelay sets how long the local copy of a partition that the
// instance does not own is kept, in case it comes back. So is the copy of
// a join or lookup that the graph no longer has. The default is ten minutes.
func WithCleanupDelay(d time.Duration) Option {
	return duration("WithCleanupDelay", d, func(c *config.Config) { c.CleanupDelay = d }, config.Processor, config.Joining)
}

// WithPartitionChanges has notify told of each change in a partition's state. It
// runs on that partition's goroutine, between its handlers, so it is called in
// order for one partition and concurrently for several. It should be quick.
func WithPartitionChanges(notify func(PartitionChange)) Option {
	onState := func(topic string, partition int32, state string) {
		notify(PartitionChange{Topic: topic, Partition: partition, State: PartitionState(state)})
	}
	problem := require(notify != nil, "the function is nil")
	return config.NewOption("WithPartitionChanges", problem, func(c *config.Config) { c.OnState = onState }, processors...)
}

// WithStaleReads lets a view serve the copy that an earlier run left on disk
// until it has caught up, so that it works even if the brokers are down at the
// start. While such a copy is rebuilt, keys can be missing. The view's Status
// shows that it is stale.
func WithStaleReads() Option {
	return config.NewOption("WithStaleReads", nil, func(c *config.Config) { c.StaleReads = true }, config.View)
}

func duration(name string, d time.Duration, set func(*config.Config), kinds ...config.Kind) Option {
	problem := require(d >= time.Millisecond, fmt.Sprintf("%s is less than a millisecond", d))
	return config.NewOption(name, problem, set, kinds...)
}

func require(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(problem)
}
