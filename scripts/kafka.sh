#!/usr/bin/env bash
# Runs Apache Kafka in KRaft mode on loopback, for tests and benchmarks.
#
#   kafka.sh start           format and start one node, then print its address
#   kafka.sh stop            stop it and remove its data
#   kafka.sh classpath       fetch the jars if needed, and print their classpath
#   kafka.sh tool CLASS ...  run one of Kafka's own tools
#
# Needs Java 17 and Maven. GOKA_KAFKA_PORT (default 19092) is the client port;
# the controller takes the next one, and the one after that wants a login with an
# unsigned OAuth token. With GOKA_KAFKA_AUTHORIZER=1 the node heeds ACLs, and
# allows everything on a resource that has none. With GOKA_KAFKA_AUTO_CREATE=true it
# creates the topics that producers ask for, as Kafka does by default.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
port=${GOKA_KAFKA_PORT:-19092}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/goka
jars=$cache/jars-$(cksum <"$here/kafka-pom.xml" | cut -d' ' -f1)
node=$cache/kafka-$port

fetch_jars() {
	[ -d "$jars" ] && return
	mvn -q -B -f "$here/kafka-pom.xml" dependency:copy-dependencies -DoutputDirectory="$jars.part" >&2
	mv "$jars.part" "$jars"
}

tool() {
	java -cp "$jars/*" -Dorg.slf4j.simpleLogger.defaultLogLevel=error "$@"
}

# The command line is checked because process ids are reused.
running() {
	[ -f "$node/pid" ] && ps -ww -o args= -p "$(cat "$node/pid")" | grep -qF "$node/server.properties"
}

start() {
	if running; then
		echo "kafka.sh: a broker already runs on port $port" >&2
		exit 1
	fi
	fetch_jars
	rm -rf "$node"
	mkdir -p "$node"
	cat >"$node/server.properties" <<-PROPERTIES
		process.roles=broker,controller
		node.id=1
		listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$((port + 1)),SASL_PLAINTEXT://127.0.0.1:$((port + 2))
		listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT
		sasl.enabled.mechanisms=OAUTHBEARER
		listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
		listener.name.sasl_plaintext.oauthbearer.connections.max.reauth.ms=3600000
		controller.listener.names=CONTROLLER
		controller.quorum.voters=1@127.0.0.1:$((port + 1))
		log.dirs=$node/data
		auto.create.topics.enable=${GOKA_KAFKA_AUTO_CREATE:-false}
		log.initial.task.delay.ms=1000
		log.retention.check.interval.ms=1000
		group.initial.rebalance.delay.ms=0
		group.min.session.timeout.ms=1000
		group.consumer.min.heartbeat.interval.ms=500
		group.consumer.heartbeat.interval.ms=500
		offsets.topic.replication.factor=1
		offsets.topic.num.partitions=4
		transaction.state.log.replication.factor=1
		transaction.state.log.min.isr=1
		transaction.state.log.num.partitions=4
		share.coordinator.state.topic.replication.factor=1
		share.coordinator.state.topic.min.isr=1
	PROPERTIES
	if [ -n "${GOKA_KAFKA_AUTHORIZER:-}" ]; then
		cat >>"$node/server.properties" <<-PROPERTIES
			authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
			allow.everyone.if.no.acl.found=true
		PROPERTIES
	fi
	tool kafka.tools.StorageTool format -t Z29rYS10ZXN0LWJyb2tlcg -c "$node/server.properties" >"$node/log"
	java -Xmx1g -cp "$jars/*" kafka.Kafka "$node/server.properties" >>"$node/log" 2>&1 </dev/null &
	echo $! >"$node/pid"
	for _ in $(seq 240); do
		if grep -q 'Kafka Server started' "$node/log"; then
			echo "127.0.0.1:$port"
			return
		fi
		sleep 0.5
		running || break
	done
	tail -n 30 "$node/log" >&2
	echo "kafka.sh: the broker did not start" >&2
	stop
	exit 1
}

stop() {
	if running; then
		kill -KILL "$(cat "$node/pid")" # its data is removed anyway
		while running; do sleep 0.1; done
	fi
	rm -rf "$node"
}

case ${1:-} in
start) start ;;
stop) stop ;;
classpath) fetch_jars && echo "$jars/*" ;;
tool) fetch_jars && tool "${@:2}" ;;
*)
	sed -n '2,13s/^# \{0,1\}//p' "$0" >&2
	exit 2
	;;
esac
