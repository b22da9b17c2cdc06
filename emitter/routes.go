package emitter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/wait"
)

// refreshInterval is how soon an emitter notices that a topic has grown.
const refreshInterval = 10 * time.Second

type route struct {
	*record.Route
	producer *kafka.Resender
}

// routes opens clients and looks up topics when they are first needed.
type routes struct {
	cfg    config.Config
	ctx    context.Context // ends at close
	cancel context.CancelFunc
	work   sync.WaitGroup
	closed sync.Once

	mu      sync.RWMutex
	admin   *kafka.Admin
	byTopic map[string]*route

	// A topic that takes only small batches needs a producer that makes them.
	// Sizes are rounded down to a power of two, so there are few.
	byBatchBytes map[int]*kafka.Resender
}

func newRoutes(cfg config.Config) *routes {
	r := &routes{cfg: cfg, byTopic: map[string]*route{}, byBatchBytes: map[int]*kafka.Resender{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

func (r *routes) find(ctx context.Context, topic string) (*route, error) {
	r.mu.RLock()
	found := r.byTopic[topic]
	r.mu.RUnlock()
	if found != nil {
		return found, nil
	}
	admin, err := r.connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	var described kafka.Topic
	var limit int
	err = admin.Persist(ctx, func() (err error) {
		described, limit, err = admin.Output(ctx, topic)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r.add(described, limit)
}

func (r *routes) connect() (*kafka.Admin, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if r.admin == nil {
		admin, err := kafka.NewAdmin(r.cfg)
		if err != nil {
			return nil, err
		}
		r.admin = admin
		r.work.Go(r.refresh)
	}
	return r.admin, nil
}

func (r *routes) add(topic kafka.Topic, limit int) (*route, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if found := r.byTopic[topic.Name]; found != nil {
		return found, nil
	}
	batchBytes := kafka.DefaultBatchBytes
	if allowed := kafka.BatchBytes(limit); allowed < batchBytes {
		batchBytes = 1 << (bits.Len(uint(allowed)) - 1)
	}
	producer := r.byBatchBytes[batchBytes]
	if producer == nil {
		var err error
		if producer, err = kafka.NewResender(r.cfg, batchBytes); err != nil {
			return nil, fmt.Errorf("topic %s: %w", topic.Name, err)
		}
		r.byBatchBytes[batchBytes] = producer
	}
	added := &route{record.NewRoute(topic.Partitions, min(producer.MaxRecordBytes(), kafka.RecordBytes(limit))), producer}
	r.byTopic[topic.Name] = added
	return added, nil
}

// check retires a route's producer if err says that it is broken. Later
// messages get a new one.
func (r *routes) check(used *route, err error) {
	if !errors.Is(err, kafka.ErrBroken) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byTopic, func(_ string, other *route) bool { return other.producer == used.producer })
	for batchBytes, producer := range r.byBatchBytes {
		if producer == used.producer {
			delete(r.byBatchBytes, batchBytes)
			r.work.Go(producer.Close)
		}
	}
}

func (r *routes) refresh() {
	for wait.Sleep(r.ctx, refreshInterval) == nil {
		r.mu.RLock()
		known := maps.Clone(r.byTopic)
		r.mu.RUnlock()
		if len(known) == 0 {
			continue
		}
		found, err := r.admin.Describe(r.ctx, slices.Collect(maps.Keys(known))...)
		if err != nil {
			r.cfg.Logger.Debug("keeping the partition counts that we have", "error", err)
			continue
		}
		for name, route := range known {
			if n := found[name].Partitions; n > 0 {
				route.Partitions.Store(n)
			}
		}
	}
}

func (r *routes) close() { r.closed.Do(r.closeClients) }

func (r *routes) closeClients() {
	r.mu.Lock()
	r.cancel()
	if r.admin != nil {
		r.work.Go(r.admin.Close)
	}
	for _, producer := range r.byBatchBytes {
		r.work.Go(producer.Close)
	}
	clear(r.byBatchBytes)
	r.mu.Unlock()
	r.work.Wait()
}
