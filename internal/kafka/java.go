package kafka

import "strings"

// javaOnly says what to use in place of the properties that people bring along from a Java client
// or Kafka Streams. A name that ends in a dot stands for all that begin with it.
var javaOnly = map[string]string{
	"sasl.jaas.config":                   "sasl.username and sasl.password, or the option WithOAuthToken",
	"sasl.client.callback.handler.class": "the option WithOAuthToken",
	"sasl.login.":                        "the option WithOAuthToken, or sasl.oauthbearer.method=oidc",
	"ssl.truststore.":                    "ssl.ca.location, with a PEM file",
	"ssl.keystore.type":                  "ssl.keystore.location alone, with a PKCS #12 file",
	"ssl.keystore.key":                   "ssl.key.pem",
	"ssl.keystore.certificate.chain":     "ssl.certificate.pem",
	"ssl.protocol":                       "nothing, since the version is negotiated",
	"ssl.enabled.protocols":              "nothing, since the version is negotiated",

	"key.serializer":       "a codec",
	"key.deserializer":     "a codec",
	"value.serializer":     "a codec",
	"value.deserializer":   "a codec",
	"default.key.serde":    "a codec",
	"default.value.serde":  "a codec",
	"schema.registry.":     "package codec/registry",
	"basic.auth.":          "package codec/registry",
	"partitioner.class":    "PartitionedBy on the topic",
	"buffer.memory":        "the option WithMemoryBudget",
	"max.poll.records":     "nothing, or OnBatch for batches",
	"max.request.size":     "message.max.bytes",
	"fetch.max.wait.ms":    "fetch.wait.max.ms",
	"send.buffer.bytes":    "socket.send.buffer.bytes",
	"receive.buffer.bytes": "socket.receive.buffer.bytes",

	"application.id":       "the name of the graph or app",
	"application.server":   "the option WithAdvertise",
	"commit.interval.ms":   "the option WithCommitInterval",
	"num.standby.replicas": "the option WithStandby",
	"num.stream.threads":   "nothing, since each partition has a goroutine",
	"processing.guarantee": "the option WithExactlyOnce",
	"state.dir":            "the option WithStateDir",
}

// insteadOfJava returns "" for a property that is not only Java's.
func insteadOfJava(property string) string {
	for name, instead := range javaOnly {
		if name == property || strings.HasSuffix(name, ".") && strings.HasPrefix(property, name) {
			return instead
		}
	}
	return ""
}
