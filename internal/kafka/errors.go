package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/record"
)

var (
	// ErrClosed is returned by a client that is closed or closing.
	ErrClosed = errors.New("the Kafka client is closed")

	// ErrBroken is wrapped by the errors of a client that must be replaced.
	ErrBroken = errors.New("the Kafka client has failed for good")

	// ErrNoTopic is wrapped by the errors about a topic that does not exist.
	ErrNoTopic = errors.New("no such topic")
)

// MissingTopic returns the error for a topic that may be missing only because the broker that we asked is behind.
func MissingTopic(name string) error {
	return &record.TransientError{Err: fmt.Errorf("topic %s: %w", name, ErrNoTopic)}
}

// permanent lists the errors that need a person. Brokers can fail in too many
// passing ways to list those, so all others are retried until the outage deadline.
var permanent = []ck.ErrorCode{
	ck.ErrTopicAuthorizationFailed, ck.ErrGroupAuthorizationFailed, ck.ErrClusterAuthorizationFailed,
	ck.ErrTransactionalIDAuthorizationFailed, ck.ErrFencedInstanceID, ck.ErrUnreleasedInstanceID,
	ck.ErrMsgSizeTooLarge, ck.ErrRecordListTooLarge, ck.ErrInvalidRecord, ck.ErrInvalidTimestamp,
	ck.ErrInvalidMsg, ck.ErrBadMsg, ck.ErrBadCompression, ck.ErrNotImplemented,
	ck.ErrTopicException, ck.ErrInvalidRequiredAcks, ck.ErrUnsupportedForMessageFormat,
	ck.ErrUnsupportedCompressionType, ck.ErrUnsupportedVersion, ck.ErrInvalidArg, ck.ErrInvalidConfig,
	ck.ErrInvalidPartitions, ck.ErrOffsetMetadataTooLarge,
	ck.ErrInvalidGroupID, ck.ErrInvalidSessionTimeout, ck.ErrInconsistentGroupProtocol,
	ck.ErrGroupMaxSizeReached, ck.ErrUnsupportedAssignor, ck.ErrInvalidTransactionTimeout, ck.ErrFatal,
}

// invalidRecord lists the errors that one record brings on its whole batch.
var invalidRecord = []ck.ErrorCode{ck.ErrInvalidRecord, ck.ErrInvalidTimestamp, ck.ErrInvalidMsg, ck.ErrInvalidDifferentRecord}

// isThrottled matches how Event Hubs refuses a request that is over a quota.
func isThrottled(err error) bool { return hasCode(err, ck.ErrPolicyViolation) }

// classify marks the errors that may pass by themselves.
func classify(err error) error {
	e, fromKafka := errors.AsType[ck.Error](err)
	if fromKafka && !e.IsFatal() && !slices.Contains(permanent, e.Code()) || errors.Is(err, context.DeadlineExceeded) {
		return &record.TransientError{Err: err}
	}
	return err
}

func hasCode(err error, codes ...ck.ErrorCode) bool {
	e, ok := errors.AsType[ck.Error](err)
	return ok && slices.Contains(codes, e.Code())
}

// result turns an error that confluent returns by value into a Go error.
func result(e ck.Error) error {
	if e.Code() == ck.ErrNoError {
		return nil
	}
	return e
}
