package record

import "github.com/goka/goka/internal/hidden"

// A Draft is a record that an application has built and not yet sent.
type Draft struct {
	Outgoing
	Partitioner Partitioner
	Err         error // why it cannot be sent
}

// A Message hides a Draft. The public message type is defined as this one.
type Message = hidden.Part[Draft]
