package graph

import (
	"errors"
	"fmt"
)

// ErrUndecodable is wrapped by the failure of a message that its codec refuses,
// or that is null with no OnNull handler. Trying it again will not help.
var ErrUndecodable = errors.New("cannot decode the value")

// A TopicError says that a topic on the brokers does not fit the graph, in its
// partition count or its configuration, or is no longer the one that the group
// has read or built. Starting again will not help.
type TopicError struct {
	Topic  string
	Reason string
}

func (e *TopicError) Error() string { return fmt.Sprintf("topic %s %s", e.Topic, e.Reason) }

// A LostOffsetsError says that a group no longer knows where it was in an
// input. Guessing could skip messages or apply them to the table twice, so the
// processor stops until an operator or goka.WithLostOffsets decides.
type LostOffsetsError struct {
	Group     string
	Topic     string
	Partition int32
	Reason    string
}

func (e *LostOffsetsError) Error() string {
	return fmt.Sprintf("group %s has lost its offset in topic %s partition %d: %s; "+
		"reset the group's offsets, or say where to start with the option WithLostOffsets",
		e.Group, e.Topic, e.Partition, e.Reason)
}
