package record

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goka/goka/codec"
)

// NoOffset is the offset of a partition that the group has not committed.
const NoOffset = -1

// A Commit is a group's position in one input partition.
type Commit struct {
	Topic     string
	Partition int32
	Offset    int64 // the next offset to read
	Metadata  string
}

// Metadata is what the library keeps beside a committed offset. Readers ignore
// fields that they do not know.
type Metadata struct {
	// Offset and TopicID are what the rest was written for. If either differs
	// from the commit's, someone else has moved the group.
	Offset  int64  `json:"offset"`
	TopicID string `json:"topic"`

	// Index is how many events of the pack at Offset have been handled.
	Index int32 `json:"index,omitzero"`

	Lineage uint64 `json:"lineage,string"`
	Epoch   uint64 `json:"epoch,omitzero"`

	// Mode is empty in the commits of a release that does not name it.
	Mode Mode `json:"mode,omitzero"`

	// AnnouncedBy is the member that has added the input to the graph, as long as no task has read it
	// in this partition. The commit then says only where to start.
	AnnouncedBy string `json:"announcedBy,omitzero"`

	// Watermark is the partition's, and EventTime the highest that this input has had.
	Watermark int64 `json:"watermark,omitzero"`
	EventTime int64 `json:"eventTime,omitzero"`

	// These are for the partitions that this one sends to. Idle says that the input
	// holds no watermark back. Event timers that are due up to TimerLag before
	// Watermark may not have fired. Reached is for the loop or an aligned input:
	// the event time up to which it has handled what its senders had sent.
	Idle     bool  `json:"idle,omitzero"`
	TimerLag int64 `json:"timerLag,omitzero"`
	Reached  int64 `json:"reached,omitzero"`
	// LateBy is in the commit of a stage. What it writes out of its app may lie that far behind its watermark, as after a grace.
	LateBy int64 `json:"lateBy,omitzero"`
	// NextTimer is in the commit of a stage whose timers a join may wait for. No event timer is due before it. Zero says nothing.
	NextTimer int64 `json:"nextTimer,omitzero"`
	// EventTimers says, in the loop's commit, that the partition has some.
	EventTimers bool `json:"eventTimers,omitzero"`
	// Room is in the commit of a loop or of an app's table, and Lead in those of the inputs that must keep to it.
	Room Room `json:"room,omitzero"`
	Lead Lead `json:"lead,omitzero"`

	// Closed is set for a graph with timers, which may be those of windows or a join.
	Closed Closed `json:"closed,omitzero"`

	// InputEpoch is the highest epoch so far in an input that is another group's table.
	InputEpoch uint64 `json:"inputEpoch,omitzero"`

	// Changelog records from Tail on may be ahead of this commit.
	Tail       Position `json:"tail,omitzero"`
	TableID    string   `json:"table,omitzero"`
	Partitions int32    `json:"partitions,omitzero"` // of the table
	// TimeToLive is the table's, in milliseconds. The tool needs it for plain records that no owner has adopted.
	TimeToLive int64 `json:"timeToLive,omitzero"`

	// InputPartitions is the input's count, if the graph has no table and starts at its end. What is added later is all new.
	InputPartitions int32 `json:"inputPartitions,omitzero"`

	// Rekeyed tells the tool that the input's messages only go to the loop. MovedBy names the partitioner
	// by which the tool has moved the table. Backlog is the topic of the messages that come before the offset, while any are left.
	Rekeyed bool   `json:"rekeyed,omitzero"`
	MovedBy string `json:"movedBy,omitzero"`
	Backlog string `json:"backlog,omitzero"`

	// NextInput leads from each of a graph's inputs to another, in a circle that in an app includes
	// the tables. By it the tool finds a topic whose commits the brokers hide. A list might not fit.
	NextInput string `json:"nextInput,omitzero"`

	// OfApp is set in the commits of an app whose tasks run all its stages. They have version 2.
	OfApp bool `json:"-"`

	// Stage is set for an app's sources, inboxes and tables. A table has Inlets too.
	Stage  Stage   `json:"stage,omitzero"`
	Inlets []Inlet `json:"inlets,omitzero"`
	// Sends is a source's, as in an [Inlet].
	Sends string `json:"sends,omitzero"`
	// DrainTo is for an inbox. Its messages below that offset come before any event that is handed on within a task.
	DrainTo int64 `json:"drainTo,omitzero"`

	// Version is a checksum of an app's stages and routes. Its sources, tables and tasks have it.
	Version uint32 `json:"version,omitzero"`

	// Tasks is set in the topic that an app subscribes to, and is how many it has. Rewired changes with each
	// deploy for which all its instances were stopped. Rewiring is the next value, while such a deploy rewrites the commits.
	Tasks    int32  `json:"tasks,omitzero"`
	Rewired  uint32 `json:"rewired,omitzero"`
	Rewiring uint32 `json:"rewiring,omitzero"`

	// Owner is set by an instance that advertises an address.
	Owner Owner `json:"owner,omitzero"`

	// Unfinished is set while the operator's tool replaces the table. No task may start.
	Unfinished *Unfinished `json:"unfinished,omitzero"`
}

// A Mode is how a group's instances commit.
type Mode string

// The modes.
const (
	AtLeastOnce Mode = "at-least-once"
	ExactlyOnce Mode = "exactly-once"
)

// An Owner is the instance that has made a commit.
type Owner struct {
	Address string `json:"address"`
	Member  string `json:"member"` // its id in the group
}

// A Stage says which part of an app a commit is of. That of a source has only its name.
type Stage struct {
	Name  string `json:"name"`
	Table string `json:"table,omitzero"`
	Keeps string `json:"keeps,omitzero"` // its operator, and the codecs of its table
	// Allowance is how many milliseconds it waits for what earlier stages hold back.
	Allowance int64 `json:"allowance,omitzero"`

	// Version 1 has no commit for a table, and these in place of an [Inlet]. Feeds has the names of inboxes, with spaces between.
	// A source that a pattern has found names that in Reads.
	Reads  string `json:"reads,omitzero"`
	Branch uint32 `json:"branch,omitzero"`
	Feeds  string `json:"feeds,omitzero"`
}

// An Inlet is one input of a stage.
type Inlet struct {
	Name  string `json:"name"`
	Reads string `json:"reads"`          // the codecs of its events
	Inbox bool   `json:"inbox,omitzero"` // some of them come through Kafka

	// Branch is a checksum of the steps that lead to it. It tells apart two that have the same senders.
	Branch uint32 `json:"branch,omitzero"`
	// Sends has a word for each inlet that its handler sends to: a letter for the route, and the [IDOf] the name in hex.
	Sends string `json:"sends,omitzero"`

	// These are as in the [Metadata] of an input.
	Reached int64 `json:"reached,omitzero"`
	Idle    bool  `json:"idle,omitzero"`
}

// Inlet returns the one with a name, or the zero Inlet.
func (m *Metadata) Inlet(name string) Inlet {
	if i := slices.IndexFunc(m.Inlets, func(in Inlet) bool { return in.Name == name }); i >= 0 {
		return m.Inlets[i]
	}
	return Inlet{}
}

// zeroTopicID is how a broker without topic ids describes every topic.
const zeroTopicID = "AAAAAAAAAAAAAAAAAAAAAA"

// SameTopic reports whether two topic ids may be those of one topic. An unknown id matches any.
func SameTopic(a, b string) bool {
	unknown := func(id string) bool { return id == "" || id == zeroTopicID }
	return a == b || unknown(a) || unknown(b)
}

// Unfinished names a command of the operator's tool that has yet to run to its end.
type Unfinished struct {
	Command string          `json:"command"`
	Job     json.RawMessage `json:"job,omitzero"` // what the tool needs to carry on
}

// Refusal is the error of a group that is started meanwhile.
func (u *Unfinished) Refusal(group string) error {
	return fmt.Errorf("group %s cannot start, since its table is being replaced: wait for %q to finish, or if it has ended, run it again", group, u.Command)
}

const (
	// backlogMark follows the version while there is a backlog. A release that would pass over those messages cannot read it.
	backlogMark = "+backlog"

	metadataPrefix = "goka/"

	// A release that runs each stage as a graph of its own cannot read the second, and so stays away.
	graphVersion, appVersion = 1, 2
)

var metadataCodec = codec.JSON[Metadata]()

// Encode returns m as commit metadata.
func (m Metadata) Encode() string {
	body, _ := metadataCodec.Encode(m) // numbers, strings and encoded JSON cannot fail
	version, mark := graphVersion, ""
	if m.OfApp {
		version = appVersion
	}
	if m.Backlog != "" {
		mark = backlogMark
	}
	return metadataPrefix + strconv.Itoa(version) + mark + " " + string(body)
}

// ParseMetadata decodes commit metadata. It returns false for metadata that
// another program wrote.
func ParseMetadata(text string) (Metadata, bool, error) {
	rest, ours := strings.CutPrefix(text, metadataPrefix)
	if !ours {
		return Metadata{}, false, nil
	}
	number, body, _ := strings.Cut(rest, " ")
	version, err := strconv.Atoi(strings.TrimSuffix(number, backlogMark))
	if err == nil && version != graphVersion && version != appVersion {
		return Metadata{}, false, UnknownVersion("commit metadata", version, appVersion)
	}
	var m Metadata
	if err == nil {
		m, err = metadataCodec.Decode([]byte(body))
	}
	if err != nil {
		return Metadata{}, false, fmt.Errorf("the commit metadata is malformed: %w", err)
	}
	m.OfApp = version == appVersion
	return m, true, nil
}
