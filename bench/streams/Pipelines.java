import com.fasterxml.jackson.databind.JsonNode;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.KeyValueStore;

/** The jobs that have several stages, in the DSL. They call begin for each input. */
final class Pipelines {
  private static final Consumed<String, String> TEXT = Consumed.with(Serdes.String(), Serdes.String());

  static Topology countWords(JsonNode job, Runnable begin) {
    StreamsBuilder builder = new StreamsBuilder();
    builder.stream(job.get("Topic").asText(), TEXT)
        .flatMapValues(line -> {
          begin.run();
          return Arrays.asList(line.toLowerCase(Locale.ROOT).split(" "));
        })
        .selectKey((key, word) -> word)
        .mapValues(word -> "") // as goka sends no value for a count
        .groupByKey(Grouped.with(Serdes.String(), Serdes.String()))
        .count(Materialized.as("store"));
    return builder.build();
  }

  static Topology joinForeign(JsonNode job, Runnable begin) {
    StreamsBuilder builder = new StreamsBuilder();
    KTable<String, String> left = builder.table(job.get("Topic").asText(), TEXT), right = builder.table(job.get("RightTopic").asText(), TEXT);
    left.join(right,
        row -> {
          begin.run();
          return row.substring(0, 3);
        },
        (l, r) -> l.substring(0, 50) + r.substring(0, 50),
        Materialized.<String, String, KeyValueStore<Bytes, byte[]>>as("store").withKeySerde(Serdes.String()).withValueSerde(Serdes.String()));
    var optimized = new Properties();
    optimized.put("topology.optimization", "all"); // the sources serve as their tables' changelogs
    return builder.build(optimized);
  }

  /** Reads the commits first, so all that their transactions have sent on lies below the ends. */
  static void awaitNoLag(Admin admin, String group, JsonNode job) throws Exception {
    Map<TopicPartition, OffsetSpec> inputs = new HashMap<>();
    for (String topic : admin.listTopics().names().get()) {
      boolean inner = topic.startsWith(group) && !topic.endsWith("-changelog");
      if (inner || topic.equals(job.get("Topic").asText()) || topic.equals(job.get("RightTopic").asText())) {
        for (int partition = 0; partition < job.get("Partitions").asInt(); partition++) {
          inputs.put(new TopicPartition(topic, partition), OffsetSpec.latest());
        }
      }
    }
    for (boolean lags = true; lags; ) {
      Thread.sleep(50);
      var commits = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
      lags = admin.listOffsets(inputs).all().get().entrySet().stream().anyMatch(end -> {
        var commit = commits.get(end.getKey());
        long markers = end.getKey().topic().startsWith(group) ? 1 : 0;
        return (commit == null ? 0 : commit.offset()) + markers < end.getValue().offset();
      });
    }
  }
}
