// Package standin starts kfake, the in-process broker that stands in for Kafka in tests and examples.
package standin

import (
	"math"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Start is [kfake.NewCluster], but no reader of committed records gets aborted ones.
//
// kfake leaves out a partition's list of aborted transactions if the whole answer to a fetch
// becomes full in that partition. So once transactions are in use, only each partition's own limit holds.
func Start(options ...kfake.Opt) (*kfake.Cluster, error) {
	// It creates a topic at once or not at all, so nobody needs to wait for one that is unknown.
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.BrokerConfigs(map[string]string{"auto.create.topics.enable": "false"})}, options...)...)
	if err != nil {
		return nil, err
	}
	var transactional atomic.Bool
	cluster.ControlKey(kmsg.InitProducerID.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.InitProducerIDRequest).TransactionalID != nil {
			transactional.Store(true)
		}
		return nil, nil, false
	})
	cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if transactional.Load() {
			request.(*kmsg.FetchRequest).MaxBytes = math.MaxInt32
		}
		return nil, nil, false
	})
	return cluster, nil
}
