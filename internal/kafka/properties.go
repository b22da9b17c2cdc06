// Package kafka is the library's only way to librdkafka. It turns
// its clients into a few types that are safe to use from any goroutine
// and to close at any time.
package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka/rdkafka"
)

// A role is a kind of client.
type role string

const (
	admin    role = "admin"
	member   role = "member"
	fetcher  role = "fetcher"
	producer role = "producer"
)

// only lists the properties that concern one role. All others go to every client.
var only = map[role][]string{
	member: {
		"group.instance.id", "group.protocol", "group.protocol.type", "group.remote.assignor",
		"partition.assignment.strategy", "session.timeout.ms", "heartbeat.interval.ms",
		"coordinator.query.interval.ms", "max.poll.interval.ms",
	},
	fetcher: {
		"queued.min.messages", "queued.max.messages.kbytes", "fetch.wait.max.ms", "fetch.queue.backoff.ms",
		"max.partition.fetch.bytes", "fetch.max.bytes", "fetch.min.bytes", "fetch.error.backoff.ms",
		"isolation.level", "check.crcs", "enable.partition.eof", "enable.auto.commit",
		"enable.auto.offset.store", "auto.offset.reset",
	},
	producer: {
		"transaction.timeout.ms", "enable.idempotence", "enable.gapless.guarantee", "acks",
		"queue.buffering.max.messages", "queue.buffering.max.kbytes", "linger.ms", "retries",
		"queue.buffering.backpressure.threshold", "compression.type", "compression.level",
		"batch.num.messages", "batch.size", "sticky.partitioning.linger.ms", "request.timeout.ms",
		"message.timeout.ms", "message.max.bytes", "max.in.flight",
	},
}

// aliases gives each property one name, or a default of ours could beat the
// application's setting under the other.
var aliases = map[string]string{
	"fetch.message.max.bytes":               "max.partition.fetch.bytes",
	"request.required.acks":                 "acks",
	"queue.buffering.max.ms":                "linger.ms",
	"message.send.max.retries":              "retries",
	"compression.codec":                     "compression.type",
	"delivery.timeout.ms":                   "message.timeout.ms",
	"max.in.flight.requests.per.connection": "max.in.flight",
	"metadata.broker.list":                  "bootstrap.servers",
	"sasl.mechanisms":                       "sasl.mechanism",
	"auto.commit.enable":                    "enable.auto.commit",
}

type refusal struct {
	reason  string
	allowed func(value string) bool // nil if none is
}

func isAll(value string) bool           { return keyword(value) == "all" || integer(value) == -1 }
func isReadCommitted(value string) bool { return keyword(value) == "read_committed" }

var refusals = map[string]refusal{
	"acks":                       {"a write that not all in-sync replicas have could be lost after its input is committed", isAll},
	"enable.idempotence":         {"retries could reorder the changelog", isTrue},
	"queuing.strategy":           {"it could reorder the changelog", nil},
	"delivery.report.only.error": {"offsets are marked by acknowledgements", nil},
	"partitioner":                {"a topic declares its partitioner with PartitionedBy", nil},
	"transactional.id":           {"the library runs its own transactions", nil},
	"enable.auto.commit":         {"it would commit messages whose writes are not acknowledged", isFalse},
	"enable.auto.offset.store":   {"it would mark messages whose writes are not acknowledged", isFalse},
	"auto.commit.interval.ms":    {"use WithCommitInterval", nil},
	"auto.offset.reset":          {"it would skip or repeat messages in silence; use StartAt or WithLostOffsets", nil},
	"isolation.level":            {"aborted records would reach the table", isReadCommitted},
	"enable.partition.eof":       {"a restore could not see its end", isTrue},
	"group.id":                   {"the graph names the group", nil},
	"bootstrap.servers":          {"the constructor takes the brokers", nil},
	"log.queue":                  {"the log goes to WithLogger", nil},
}

// Property returns the name under which a librdkafka property is kept, or an
// error if that setting would break a promise.
func Property(name, value string) (string, error) {
	if instead := insteadOfJava(name); instead != "" { // its value may be a secret
		return "", fmt.Errorf("property %s is only Java's: use %s", name, instead)
	}
	known := name
	if bare := strings.TrimPrefix(name, "topic."); !strings.HasPrefix(bare, "metadata.") && bare != "blacklist" {
		known = bare // librdkafka takes a topic's properties with that prefix too
	}
	known = cmp.Or(aliases[known], known)
	r, refused := refusals[known]
	if strings.HasPrefix(name, "go.") || strings.HasPrefix(name, "{topic}.") {
		r, refused = refusal{reason: "it belongs to the Go binding and not to librdkafka"}, true
	}
	if refused && (r.allowed == nil || !r.allowed(value)) {
		return "", fmt.Errorf("property %s=%s is refused: %s", name, value, r.reason)
	}
	return known, nil
}

// IsProperty reports whether librdkafka knows a name.
func IsProperty(name string) bool { return rdkafka.IsProperty(name) }

// IsBrokerList reports whether a property is bootstrap.servers, under either of its names.
func IsBrokerList(name string) bool { return cmp.Or(aliases[name], name) == "bootstrap.servers" }

// settings lays the application's properties over a role's own.
func settings(c config.Config, r role, own properties) map[string]string {
	own["bootstrap.servers"] = strings.Join(c.Brokers, ",")
	own["client.id"] = "goka"
	own["enable.metrics.push"] = false
	own["socket.keepalive.enable"] = true
	own["socket.nagle.disable"] = true
	own["topic.metadata.refresh.interval.ms"] = 10_000 // how soon a stateless group sees new partitions
	own["metadata.max.age.ms"] = 900_000               // would follow the interval down
	own["reconnect.backoff.max.ms"] = 2000
	if c.Tokens != nil {
		own["security.protocol"], own["sasl.mechanism"] = "sasl_ssl", "OAUTHBEARER"
	}
	for name, value := range c.Properties {
		if reaches(name, r) {
			own[name] = value
		}
	}
	texts := map[string]string{}
	for name, value := range own {
		texts[name] = fmt.Sprint(value)
	}
	return texts
}

func reaches(name string, r role) bool {
	for owner, names := range only {
		if slices.Contains(names, name) {
			return owner == r
		}
	}
	return true
}
