package record

// A Draft is a record that an application has built and not yet sent.
type Draft struct {
	Outgoing
	Partitioner Partitioner
	Err         error // why it cannot be sent
}

// A Message hides a Draft. The public message type is defined as this one, so
// the library's packages can convert to it and applications cannot look inside.
type Message struct{ draft Draft }

// Wrap hides d.
func Wrap(d Draft) Message { return Message{d} }

// Draft returns what m hides.
func (m Message) Draft() Draft { return m.draft }
