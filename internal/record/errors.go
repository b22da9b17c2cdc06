package record

import "errors"

var (
	// ErrOutOfRange is the error of a feed that may have fallen off its log.
	// librdkafka does not say which one has, so all of them get it.
	ErrOutOfRange = errors.New("a fetch position lies outside its log")

	// ErrNotMember is wrapped by the error of a commit that the group refuses
	// because it has moved on. A later commit may succeed, but only after a rejoin.
	ErrNotMember = errors.New("the group has moved on")

	// ErrInputDeleted is wrapped by the error that ends a task because a topic which a pattern has found is gone.
	ErrInputDeleted = errors.New("it has been deleted")

	// ErrMisplacedKey is wrapped by the error of a message that is not in its key's partition.
	ErrMisplacedKey = errors.New("all writers of a graph's inputs must use the one that PartitionedBy declares")

	// ErrInDoubt is wrapped by the error of a transaction that may have committed.
	// After any other error it has not, and never will.
	ErrInDoubt = errors.New("the transaction may or may not have committed")
)

// A TransientError is a broker or network failure that may pass by itself.
type TransientError struct{ Err error }

func (e *TransientError) Error() string { return e.Err.Error() }
func (e *TransientError) Unwrap() error { return e.Err }

// IsTransient reports whether a call that failed with err is worth repeating.
func IsTransient(err error) bool {
	_, transient := errors.AsType[*TransientError](err)
	return transient
}

// MayPass is IsTransient for a reader, who can also start again after [ErrOutOfRange].
func MayPass(err error) bool { return IsTransient(err) || errors.Is(err, ErrOutOfRange) }
