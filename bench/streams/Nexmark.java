import java.util.Properties;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/** Runs a Nexmark query in Kafka Streams. Its arguments are the query, and the job as JSON. */
public final class Nexmark {
  public static void main(String[] args) {
    UntilStopped.run(args[1], (job, names) -> {
      Properties settings = Peer.settings(job, names.get("Group").asText(), names.get("Dir").asText());
      settings.put("topology.optimization", "all");
      settings.put("producer.batch.size", 262_144);
      settings.put("main.consumer.interceptor.classes", UntilStopped.FirstRecord.class.getName());
      StreamsBuilder builder = new StreamsBuilder();
      new Queries(builder, job.get("Topic").asText(), names.get("Output").asText()).declare(args[0]);
      KafkaStreams streams = Peer.haltingOnFailure(builder.build(settings), settings);
      streams.start();
      return streams;
    });
  }
}
