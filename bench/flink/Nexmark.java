import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** Runs a Nexmark query in Flink SQL, on an embedded cluster. Its arguments are the query, and the job as JSON. */
public final class Nexmark {
  // Flink's default transaction timeout is above what brokers allow.
  private static final String SINK = """
      'topic' = '${OUTPUT}', 'properties.bootstrap.servers' = '${BROKERS}', 'value.format' = 'json',
      'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '${GROUP}',
      'sink.transaction-naming-strategy' = 'POOLING', 'properties.transaction.timeout.ms' = '120000',
      'properties.batch.size' = '262144', 'properties.linger.ms' = '100'""";
  private static final String STREAM = "'connector' = 'kafka', " + SINK;
  // The buffer merges a key's updates. Each checkpoint empties it.
  private static final String TABLE = """
      'connector' = 'upsert-kafka', 'key.format' = 'json',
      'sink.buffer-flush.max-rows' = '50000', 'sink.buffer-flush.interval' = '1s',""" + SINK;

  // Only Flink's SQL client takes this statement itself.
  private static final Pattern SET = Pattern.compile("(?m)^SET '(.+)' = '(.+)'$");

  public static void main(String[] args) {
    UntilStopped.run(args[1], (job, names) -> start(args[0], job, names));
  }

  private static AutoCloseable start(String query, JsonNode job, JsonNode names) throws IOException {
    Properties settings = new Properties();
    settings.load(new StringReader(read("flink.properties", job, names)));
    TableEnvironment tables = TableEnvironment.create(
        EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(ConfigurationUtils.createConfiguration(settings)).build());
    tables.createTemporarySystemFunction("LEADERS", Leaders.class);
    TableResult last = null;
    for (String statement : (read("sql/events.sql", job, names) + read("sql/" + query + ".sql", job, names)).strip().split(";")) {
      Matcher setting = SET.matcher(statement);
      if (setting.find()) {
        tables.getConfig().set(setting.group(1), setting.group(2));
      } else {
        last = tables.executeSql(statement);
      }
    }
    JobClient running = last.getJobClient().orElseThrow();
    AtomicBoolean cancelled = new AtomicBoolean();
    var ended = running.getJobExecutionResult().handle((result, failure) -> {
      if (failure != null && !cancelled.get()) {
        UntilStopped.fail(failure);
      }
      return result;
    });
    return () -> {
      cancelled.set(true);
      running.cancel().get();
      ended.get();
    };
  }

  /** Returns a file of this directory, with its placeholders filled in. */
  private static String read(String name, JsonNode job, JsonNode names) throws IOException {
    try (InputStream file = Nexmark.class.getResourceAsStream("/flink/" + name)) {
      return new String(file.readAllBytes(), StandardCharsets.UTF_8)
          .replace("${STREAM}", STREAM)
          .replace("${TABLE}", TABLE)
          .replace("${BROKERS}", UntilStopped.brokers(job))
          .replace("${EVENTS}", job.get("Topic").asText())
          .replace("${GROUP}", names.get("Group").asText())
          .replace("${OUTPUT}", names.get("Output").asText())
          .replace("${DIR}", names.get("Dir").asText())
          .replace("${CORES}", Integer.toString(Math.min(Runtime.getRuntime().availableProcessors(), job.get("Partitions").asInt())));
    }
  }
}
