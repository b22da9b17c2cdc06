// Package stats is what processors, views and emitters say about themselves, for
// metrics and the inspector. Taking a snapshot never waits for a handler or a broker.
package stats

import "time"

// An Observable is a processor, a view or an emitter.
type Observable interface{ snapshot() Snapshot }

// A Snapshotter makes the public type that embeds it an [Observable].
type Snapshotter struct{ take func() Snapshot }

// NewSnapshotter takes the function that [Of] will call.
func NewSnapshotter(take func() Snapshot) Snapshotter { return Snapshotter{take} }

func (s Snapshotter) snapshot() Snapshot { return s.take() }

// Of returns a snapshot.
func Of(o Observable) Snapshot { return o.snapshot() }

// A Snapshot has one of its first three fields set.
type Snapshot struct {
	Processor *Processor
	View      *View
	Emitter   *Emitter

	// Unhealthy says why a restart would help, and Unready why it cannot serve yet. Both may be empty.
	Unhealthy, Unready string
}

// A Processor is one instance of a group.
type Processor struct {
	Group       string
	Graph       Graph
	ExactlyOnce bool
	Running     bool
	Partitions  []Partition // those that it owns or keeps a standby of, in order

	Commits, FailedCommits int64
	CommitWait             time.Duration // for how long commits have been tried without a success
	Rebalances             int64
	FetchedBytes           int64 // that wait for their partition
	Stores                 []Store
	Writes                 Writes
	HandlerLatency         Histogram
	Errors                 []Error // the latest, newest first
}

// A Graph names a processor's topics. Table and Loop may be empty. The loop is in neither list.
type Graph struct {
	Inputs, Outputs, Joins, Lookups []string
	InputPatterns, OutputPatterns   []string
	Table, Loop                     string

	Stages []Stage // of an app, whose lists above have only the topics that are not its own
}

// A Stage is one of an app's, or one of its sources.
type Stage struct {
	Name          string // a source's is its topic
	Topic         string // that its partitions go by
	Reads, Writes []string
	// Routes has, for each inlet that it writes, how events get there.
	Routes map[string]string
}

// The routes to an inlet.
const (
	Direct       = "direct"
	DirectOrTrip = "direct_or_trip" // as the key's partition has it
	Trip         = "trip"
)

// The states of a partition. Package goka describes them. A snapshot has only the first three.
const (
	Restoring = "restoring"
	Running   = "running"
	Standby   = "standby"
	Released  = "released"
	Lost      = "lost"
)

// What a partition's oldest unmarked message can wait for.
const (
	ForHandler     = "handler"
	ForRetry       = "retry"
	ForOutputs     = "outputs"
	ForJobs        = "deferred_jobs"
	ForChangelog   = "changelog"
	ForTransaction = "transaction"
)

// A Partition is one of the table, or in a stateless graph one of an input.
// Its counts start when it is assigned.
type Partition struct {
	Topic  string
	Number int32
	State  string
	Inputs []Input // none for a standby

	// Restored of ToRestore changelog offsets have been read by the latest restore.
	Restored, ToRestore int64

	// UnmarkedFor is how long ago the oldest message that is not marked was first
	// taken up, and WaitingFor what holds it. They are zero if there is none.
	UnmarkedFor time.Duration
	WaitingFor  string
	// Lag is the age of that message's record, or else how long unread messages have been known of.
	Lag time.Duration
	// HeldBack says that an input is ahead in event time, and waits for other partitions.
	HeldBack bool

	// Recent is what it has done in the last minute or two.
	Recent Outcomes

	// Silence is how long ago the brokers last said where its inputs end.
	Silence time.Duration

	CacheHits, CacheMisses, CacheBytes int64
	Timers, Firings, FailedFirings     int64
	DeadFirings                        int64     // sent to a dead-letter topic
	Watermark                          time.Time // zero if there is none
}

// An Input is one partition of an input topic, or of a stage's inlet. Offsets are the next to read, and -1 until they are known.
type Input struct {
	Topic                           string
	Chained                         bool // it is an inlet without an inbox, and never has offsets
	End, Fetched, Marked, Committed int64
	Paused                          bool
	StalledFor                      time.Duration // for how long it has had more records, and no fetch has brought any

	Handled      int64 // to their end, also by an error policy
	Replays      int64 // skipped, since the table included them
	Failures     int64 // one for each attempt
	DeadLetters  int64
	Late, Future int64
}

// Lag returns how many offsets are not committed, as Kafka's tools count it.
func (in Input) Lag() (lag int64, known bool) {
	return max(in.End-in.Committed, 0), in.End >= 0 && in.Committed >= 0
}

// A Store is a local store on disk.
type Store struct {
	Table     string
	DiskBytes int64
	Stalls    int64 // of writes, which waited for the disk
	Stalled   time.Duration
}

// Writes are what a producer has been given.
type Writes struct {
	Topics  []TopicWrites // by name
	Latency Histogram     // of a sample, from the write to its acknowledgement
}

// TopicWrites count records.
type TopicWrites struct {
	Topic                                string
	Acknowledged, Failed, Unacknowledged int64
}

// An Error is a failure, with any credentials taken out. Its text can hold keys and any bytes.
type Error struct {
	At    time.Time // of the latest of Count failures in a row with this text
	Text  string
	Count int64
}

// A View is a copy of a whole table.
type View struct {
	Table  string
	State  string // stopped, restoring, current or stale
	Lag    int64  // in offsets
	Stores []Store
}

// An Emitter writes from outside a processor.
type Emitter struct{ Writes Writes }

// OfStore returns what a table's store says of itself, if it is one of the library's own on disk.
func OfStore(table string, store any) []Store {
	if measured, ok := store.(interface{ Measure() (Store, bool) }); ok {
		if s, open := measured.Measure(); open {
			s.Table = table
			return []Store{s}
		}
	}
	return nil
}
