package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka/rdkafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// defaultTransactionMs is how long a dead instance's transaction holds up
// readers and its successor.
const defaultTransactionMs = 10_000

// A Transactor commits records together with a member's offsets. One goroutine
// at a time may use it.
type Transactor struct {
	cfg        config.Config
	id         string
	batchBytes int
	limits     *BatchLimits
	member     *Member

	producer    *Producer // nil after one has failed
	initialized bool
	timeout     time.Duration

	retired atomic.Int64 // producers that have yet to close
}

// maxRetired bounds the producers that may hang in a call or in closing.
const maxRetired = 16

// NewTransactor returns a transactor for the topics that [NewProducer] would serve.
func NewTransactor(cfg config.Config, batchBytes int, group string, member *Member) (*Transactor, error) {
	// A static member's successor takes over its id, which ends an open
	// transaction at once. Otherwise the group does the fencing.
	instance := cmp.Or(cfg.Properties["group.instance.id"], rand.Text())
	t := &Transactor{cfg: cfg, id: group + "-" + instance, batchBytes: batchBytes, limits: newBatchLimits(cfg.Logger), member: member}
	return t, t.connect()
}

func (t *Transactor) connect() (err error) {
	t.initialized = false
	own := properties{"transactional.id": t.id, "transaction.timeout.ms": defaultTransactionMs}
	t.producer, err = newProducer(t.cfg, t.batchBytes, t.limits, creatingNoTopics(own))
	t.timeout = time.Duration(integer(own["transaction.timeout.ms"])) * time.Millisecond
	return err
}

// MaxRecordBytes is [Producer.MaxRecordBytes]. It must be called before any other method.
func (t *Transactor) MaxRecordBytes() int { return t.producer.maxRecordBytes }

// BatchLimits is [Producer.BatchLimits].
func (t *Transactor) BatchLimits() *BatchLimits { return t.limits }

// Timeout returns how long a transaction and its writes may take.
func (t *Transactor) Timeout() time.Duration {
	if ms := integer(t.cfg.Properties["message.timeout.ms"]); ms > 0 {
		return min(t.timeout, time.Duration(ms)*time.Millisecond)
	}
	return t.timeout
}

// Prepare ends any open transaction of a predecessor. Commit does that too.
func (t *Transactor) Prepare(ctx context.Context) error {
	if t.producer == nil {
		if t.retired.Load() >= maxRetired {
			return fmt.Errorf("%w: %d transactional producers have not closed", ErrBroken, maxRetired)
		}
		if err := t.connect(); err != nil {
			return err
		}
	}
	if t.initialized {
		return nil
	}
	// It has yet to connect and log in, and a timeout would throw that work away each time.
	timeout := max(t.timeout, defaultTransactionMs*time.Millisecond)
	if err := t.call(ctx, "start transactions", timeout, t.producer.handle.InitTransactions); err != nil {
		t.retire()
		return err
	}
	t.initialized = true
	return nil
}

// Commit runs one transaction. All of its writes have been reported when it returns.
func (t *Transactor) Commit(ctx context.Context, write func(*Producer) error, commits []record.Commit) error {
	if err := t.Prepare(ctx); err != nil {
		return err
	}
	handle, failures := t.producer.handle, t.producer.failures.Load()
	err := t.call(ctx, "begin a transaction", t.timeout, func(time.Duration) error { return handle.BeginTransaction() })
	if err == nil {
		err = write(t.producer)
	}
	if err == nil {
		err = t.sendOffsets(ctx, commits)
	}
	if err == nil {
		// librdkafka would commit a write that it only assumes to be there.
		stop := context.AfterFunc(ctx, t.producer.Close) // which fails the writes that still wait
		t.producer.unreported.Wait()
		stop()
		if t.producer.failures.Load() > failures {
			err = &record.TransientError{Err: errors.New("a write of the transaction was not acknowledged")}
		}
	}
	if err == nil {
		if err = t.call(ctx, "commit the transaction", t.timeout, handle.CommitTransaction); err != nil {
			err = fmt.Errorf("%w: %w", record.ErrInDoubt, err)
		}
	}
	if err != nil && t.producer != nil && t.call(ctx, "abort the transaction", t.timeout, handle.AbortTransaction) != nil {
		t.retire() // its successor's start aborts it
	}
	if t.producer != nil {
		t.producer.unreported.Wait()
	}
	return err
}

// sendOffsets adds commits to the open transaction. It names one generation of the group in all of its requests.
func (t *Transactor) sendOffsets(ctx context.Context, commits []record.Commit) error {
	handle := t.producer.handle
	identity, err := t.member.identity()
	if err != nil {
		return err
	}
	for _, some := range splitCommits(t.member.group, commits, nil) {
		err := t.call(ctx, "send offsets to the transaction", t.timeout, func(timeout time.Duration) error {
			return handle.SendOffsets(some, identity, timeout)
		})
		if hasCode(err, ck.ErrFencedInstanceID) { // the member hears of it too, and knows whether by a twin
			return &record.TransientError{Err: fmt.Errorf("%w: %w", record.ErrNotMember, err)}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// call makes one attempt, and keeps the producer only if the result is clear.
// librdkafka offers to resume a call that has timed out. But after coordinator
// moves such a call was seen never to end, and the transaction is over by then anyway.
func (t *Transactor) call(ctx context.Context, what string, timeout time.Duration, call func(timeout time.Duration) error) error {
	err := ctx.Err()
	if err == nil {
		err = t.watch(timeout, func() error { return call(timeout) })
	}
	if err == nil {
		return nil
	}
	e, _ := errors.AsType[ck.Error](err)
	if !rdkafka.RequiresAbort(err) {
		t.retire()
	}
	err = fmt.Errorf("%s: %w", what, err)
	if e.Code() == ck.ErrFatal || e.IsFatal() && !slices.Contains(permanent, e.Code()) {
		return &record.TransientError{Err: err} // fenced after a timeout, most often; a new producer mends it
	}
	if isTooLarge(e) {
		return &record.TransientError{Err: err} // the write's own report says whether smaller batches would help
	}
	return classifyCommit(err)
}

// watch gives up on a call that outlasts its own deadline by far. Sending offsets
// can wait for ever for a coordinator that has gone (librdkafka 5456 and 5511).
func (t *Transactor) watch(timeout time.Duration, call func() error) error {
	result, producer := make(chan error, 1), t.producer
	go func() { result <- producer.use(call) }() // its producer is not destroyed before it returns
	select {
	case err := <-result:
		return err
	case <-time.After(2 * timeout):
		return fmt.Errorf("librdkafka has not returned: %w", context.DeadlineExceeded)
	}
}

// retire gives the producer up, and returns when its writes are reported. It does
// not wait for librdkafka to let go of it, so that no commit can hang on that.
func (t *Transactor) retire() {
	producer := t.producer
	if producer == nil {
		return
	}
	t.producer = nil
	t.retired.Add(1)
	go func() {
		defer t.retired.Add(-1)
		producer.Close()
	}()
	producer.unreported.Wait()
}

// Close leaves any open transaction to time out. It waits only briefly for retired producers.
func (t *Transactor) Close() {
	if t.producer != nil {
		t.producer.Close()
		t.producer = nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = wait.Until(ctx, func() bool { return t.retired.Load() == 0 }) // one that hangs closes if its call returns
}
