package context

import (
	"fmt"

	"github.com/goka/goka/internal/record"
)

// A MessageError names the input message at which a processor stopped, because
// its handler, a codec, a deferred job or one of its writes failed. Nothing
// from that message on is committed in its partition. Its text leaves out the
// middle of a cause that is longer than 16 kB.
type MessageError struct {
	Topic     string
	Partition int32
	Offset    int64
	Err       error
}

func (e *MessageError) Error() string {
	return fmt.Sprintf("topic %s partition %d offset %d: %s", e.Topic, e.Partition, e.Offset, record.Abridge(e.Err))
}

// Unwrap returns the cause.
func (e *MessageError) Unwrap() error { return e.Err }

// A PanicError is the cause of a [MessageError] whose handler or codec panicked.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // where that happened
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("panic: %s\n\n%s", record.Abridge(e.Value), e.Stack)
}
