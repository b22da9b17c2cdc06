import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** Runs a peer's job, after a warm-up, until the benchmark has seen all its output and closes standard input. */
public final class UntilStopped {
  static final Duration WARM_UP = Duration.ofSeconds(6);

  private static volatile CompletableFuture<Instant> first;

  /** Starts a job under the given Group, Dir and Output. Its consumers must have the interceptor {@link FirstRecord}. */
  interface Starter {
    AutoCloseable start(JsonNode job, JsonNode names) throws Exception;
  }

  /** Notes when a consumer returns the job's first record. */
  public static final class FirstRecord implements ConsumerInterceptor<byte[], byte[]> {
    private final CompletableFuture<Instant> ofThisJob = first;

    @Override
    public ConsumerRecords<byte[], byte[]> onConsume(ConsumerRecords<byte[], byte[]> records) {
      if (!ofThisJob.isDone() && !records.isEmpty()) {
        ofThisJob.complete(Instant.now());
      }
      return records;
    }

    @Override
    public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
  }

  static void run(String encodedJob, Starter starter) {
    try {
      ObjectMapper json = new ObjectMapper();
      JsonNode job = json.readTree(encodedJob);
      Instant ready;
      first = new CompletableFuture<>();
      try (AutoCloseable warmUp = starter.start(job, job.get("WarmUp"))) {
        ready = first.get();
        Thread.sleep(WARM_UP.toMillis());
      }
      first = new CompletableFuture<>();
      // RocksDB can crash a JVM that ends while a store is in use, so the job is closed first.
      try (AutoCloseable timed = starter.start(job, job)) {
        System.in.readAllBytes();
        System.out.println(json.writeValueAsString(Map.of("Ready", ready.toString(), "First", first.getNow(ready).toString(), "PeakMB", peakMB())));
      }
      Runtime.getRuntime().halt(0);
    } catch (Exception failure) {
      fail(failure);
    }
  }

  static void fail(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  static String brokers(JsonNode job) {
    List<String> all = new ArrayList<>();
    job.get("Brokers").forEach(b -> all.add(b.asText()));
    return String.join(",", all);
  }

  static double peakMB() throws IOException {
    var peak = Pattern.compile("VmHWM:\\s*(\\d+)").matcher(Files.readString(Path.of("/proc/self/status")));
    return peak.find() ? Long.parseLong(peak.group(1)) * 1024 / 1e6 : 0;
  }
}
