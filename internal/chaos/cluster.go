//go:build unix

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/proxy"
	"github.com/goka/goka/internal/standin"
)

const (
	brokerCount = 3

	// longestOutOfSync is less than a tombstone lasts under eagerCompaction. A broker that
	// has missed one brings the record back when it leads, so the run could prove nothing.
	longestOutOfSync = 2 * time.Minute
)

// A cluster is three brokers, each behind a proxy.
type cluster struct {
	addresses []string
	proxies   []*proxy.Proxy
	fake      *kfake.Cluster // or else:
	nodes     []*process

	client *kgo.Client
	admin  *kadm.Client

	// impaired is held while a broker has a fault. With two down, nothing could be written.
	impaired sync.Mutex
}

func startCluster(ctx context.Context, s settings) (c *cluster, err error) {
	c = new(cluster)
	for range brokerCount {
		p, err := proxy.New()
		if err != nil {
			return c, err
		}
		c.proxies, c.addresses = append(c.proxies, p), append(c.addresses, p.Addr().String())
	}
	if s.apache {
		err = c.startApache(ctx, s)
	} else {
		err = c.startFake(s.session)
	}
	if err == nil {
		c.client, err = c.connect()
	}
	if err != nil {
		return c, err
	}
	c.admin = kadm.NewClient(c.client)
	return c, c.awaitHealth(ctx)
}

func (c *cluster) connect(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, c.clientOptions()...)...)
}

func (c *cluster) clientOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.SeedBrokers(c.addresses...), kgo.ClientID("harness"), kgo.AlwaysRetryEOF(), kgo.UnknownTopicRetries(-1),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.FetchMaxWait(250 * time.Millisecond),
	}
}

func (c *cluster) startFake(session time.Duration) (err error) {
	listening := 0
	c.fake, err = standin.Start(kfake.NumBrokers(brokerCount),
		kfake.BrokerConfigs(map[string]string{
			"group.consumer.session.timeout.ms": fmt.Sprint(session.Milliseconds()), "group.consumer.heartbeat.interval.ms": "300",
		}),
		kfake.ListenFn(func(string, string) (net.Listener, error) {
			listening++
			return c.proxies[listening-1].Listen()
		}))
	return err
}

// freePorts returns ports below the range that the system hands out, so that no
// outgoing connection takes one while its broker is down.
func freePorts(n int) (ports []int) {
	for port := 21000; len(ports) < n && port < 30000; port++ {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil && listener.Close() == nil {
			ports = append(ports, port)
		}
	}
	return ports
}

const nodeProperties = `process.roles=broker,controller
node.id=%d
listeners=CLIENT://127.0.0.1:%d,PEER://127.0.0.1:%d,CONTROLLER://127.0.0.1:%d
advertised.listeners=CLIENT://%s,PEER://127.0.0.1:%[3]d
listener.security.protocol.map=CLIENT:PLAINTEXT,PEER:PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PEER
controller.listener.names=CONTROLLER
controller.quorum.voters=%[6]s
log.dirs=%[7]s
default.replication.factor=3
min.insync.replicas=2
auto.create.topics.enable=false
offsets.topic.num.partitions=3
transaction.state.log.num.partitions=3
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
group.consumer.min.session.timeout.ms=%[8]d
group.consumer.session.timeout.ms=%[8]d
group.consumer.min.heartbeat.interval.ms=500
group.consumer.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
broker.heartbeat.interval.ms=500
leader.imbalance.check.interval.seconds=10
log.cleaner.backoff.ms=2000
log.cleaner.dedupe.buffer.size=16777216
`

func (c *cluster) startApache(ctx context.Context, s settings) error {
	jars, err := exec.CommandContext(ctx, "scripts/kafka.sh", "classpath").Output()
	if err != nil {
		return fmt.Errorf("scripts/kafka.sh classpath: %w", err)
	}
	// The quick compiler alone makes a restart cheap enough for two cores.
	java := []string{"java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", strings.TrimSpace(string(jars))}
	ports := freePorts(3 * brokerCount)
	var voters []string
	for i := range brokerCount {
		voters = append(voters, fmt.Sprintf("%d@127.0.0.1:%d", i, ports[3*i+2]))
	}
	for i := range brokerCount {
		base := filepath.Join(s.dir, fmt.Sprint("broker-", i))
		properties := fmt.Appendf(nil, nodeProperties, i, ports[3*i], ports[3*i+1], ports[3*i+2],
			c.addresses[i], strings.Join(voters, ","), base, s.session.Milliseconds())
		if err := os.WriteFile(base+".properties", properties, 0o600); err != nil {
			return err
		}
		format := slices.Concat(java[1:], []string{"kafka.tools.StorageTool", "format", "-t", "Z29rYS10ZXN0LWJyb2tlcg", "-c", base + ".properties"})
		if output, err := exec.CommandContext(ctx, java[0], format...).CombinedOutput(); err != nil {
			return fmt.Errorf("format broker %d: %w\n%s", i, err, output)
		}
		c.proxies[i].Forward(fmt.Sprint("127.0.0.1:", ports[3*i]))
		c.nodes = append(c.nodes, &process{
			command: append(java, "kafka.Kafka", base+".properties"),
			log:     base + ".log",
			died:    func(err error) { fmt.Fprintln(os.Stderr, err) }, // awaitHealth will fail
		})
		if err := c.nodes[i].start(); err != nil {
			return err
		}
	}
	return nil
}

// awaitHealth waits until all brokers are up and all replicas are in sync.
func (c *cluster) awaitHealth(ctx context.Context) error {
	return await(ctx, longestOutOfSync, "the brokers are healthy", func() bool {
		asking, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		// The others list a dead broker until its session is over, so each is asked itself.
		for id := range brokerCount {
			if _, err := c.client.Broker(id).Request(asking, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}); err != nil {
				c.client.ForceMetadataRefresh()
				return false
			}
		}
		m, err := c.admin.Metadata(asking)
		healthy := err == nil && len(m.Brokers) == brokerCount
		m.Topics.EachPartition(func(p kadm.PartitionDetail) { healthy = healthy && len(p.ISR) == len(p.Replicas) })
		return healthy
	})
}

// take ends or freezes a broker, and returns what brings it back. kfake has no
// process to signal, so its proxy plays the part.
func (c *cluster) take(broker int, signal syscall.Signal) (restore func() error) {
	if c.fake != nil {
		cut := proxy.Drop
		if signal == syscall.SIGSTOP {
			cut = proxy.Hold
		}
		c.proxies[broker].Cut(proxy.Everyone, cut)
		c.fake.ShufflePartitionLeaders()
		c.fake.RehashCoordinators()
		return func() error { c.proxies[broker].Mend(proxy.Everyone); return nil }
	}
	node := c.nodes[broker]
	if signal == syscall.SIGSTOP {
		node.signal(signal)
		return func() error { node.signal(syscall.SIGCONT); return nil }
	}
	node.end(signal)
	return node.start
}

func (c *cluster) close() {
	if c.client != nil {
		c.client.Close()
	}
	for _, node := range c.nodes {
		node.end(syscall.SIGKILL)
	}
	if c.fake != nil {
		c.fake.Close()
	}
	for _, p := range c.proxies {
		p.Close()
	}
}
