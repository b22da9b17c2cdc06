import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.StateRestoreListener;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Does the benchmark's jobs with Kafka Streams. Its arguments are what to do, and the job as JSON. */
public final class Peer {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** The same as the Go side's. */
  public static final class Profile {
    public long visits;
    public List<String> pages = new ArrayList<>();
  }

  private final String task;
  private final JsonNode job;
  private final long messages, untimed;
  private final AtomicLong seen = new AtomicLong(), rebalances = new AtomicLong();
  private final CountDownLatch begun = new CountDownLatch(1), done = new CountDownLatch(1);
  private volatile Instant first;
  private volatile Duration cpuAtFirst;

  private Peer(String task, JsonNode job, long untimed) {
    this.task = task;
    this.job = job;
    this.messages = job.get("Messages").asLong();
    this.untimed = untimed;
  }

  public static void main(String[] args) throws Exception {
    JsonNode job = JSON.readTree(args[1]);
    String group = job.get("Group").asText(), dir = job.get("Dir").asText();
    Peer warmUp = new Peer(args[0], job, 0), peer = new Peer(args[0], job, job.get("Untimed").asLong());
    Map<String, Object> result = new HashMap<>();
    if (job.has("WarmUp")) {
      JsonNode names = job.get("WarmUp");
      try (KafkaStreams streams = warmUp.start(names.get("Group").asText(), names.get("Dir").asText(), names.get("Output").asText())) {
        warmUp.begun.await();
        warmUp.done.await(UntilStopped.WARM_UP.toSeconds(), TimeUnit.SECONDS);
      }
      result.put("Ready", warmUp.first.toString());
    }
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", UntilStopped.brokers(job)));
        KafkaStreams streams = peer.start(group, dir, job.get("Output").asText())) {
      peer.awaitEnd(admin, group);
      result.put("Last", Instant.now().toString());
      result.put("Note", peer.rebalances.get() > 0 ? peer.rebalances + " rebalances while timed" : "");
      result.put("First", peer.first.toString());
      result.put("CPU", cpu().minus(peer.cpuAtFirst).toNanos());
    }
    result.put("PeakMB", UntilStopped.peakMB());
    System.out.println(JSON.writeValueAsString(result));
  }

  private static Duration cpu() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
  }

  static Properties settings(JsonNode job, String group, String dir) {
    Properties settings = new Properties();
    settings.put("bootstrap.servers", UntilStopped.brokers(job));
    settings.put("application.id", group);
    settings.put("state.dir", dir);
    settings.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
    settings.put("statestore.cache.max.bytes", job.get("CacheBytes").asLong());
    // Streams does not leave its group when it closes, and a successor would wait out the session.
    settings.put("main.consumer.group.instance.id", "peer");
    if (job.get("ExactlyOnce").asBoolean()) {
      settings.put("processing.guarantee", "exactly_once_v2");
      settings.put("commit.interval.ms", 1000); // as goka's under a backlog; the default of 100 is slower
    }
    return settings;
  }

  static KafkaStreams haltingOnFailure(Topology topology, Properties settings) {
    KafkaStreams streams = new KafkaStreams(topology, settings);
    streams.setUncaughtExceptionHandler(failure -> {
      UntilStopped.fail(failure);
      return null;
    });
    return streams;
  }

  private KafkaStreams start(String group, String dir, String output) {
    Topology topology = switch (task) {
      case "words" -> Pipelines.countWords(job, this::begin);
      case "foreign" -> Pipelines.joinForeign(job, this::begin);
      default -> oneStage(output);
    };
    KafkaStreams streams = haltingOnFailure(topology, settings(job, group, dir));
    if (task.equals("restore")) {
      streams.setGlobalStateRestoreListener(new Restores());
    }
    streams.setStateListener((now, before) -> {
      if (now == KafkaStreams.State.REBALANCING && first != null && done.getCount() > 0) {
        rebalances.incrementAndGet();
      }
    });
    streams.start();
    return streams;
  }

  private Topology oneStage(String output) {
    var store = Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("store"), Serdes.String(), Serdes.ByteArray());
    Topology topology = new Topology()
        .addSource("in", Serdes.String().deserializer(), Serdes.ByteArray().deserializer(), job.get("Topic").asText())
        .addProcessor("work", () -> new Work(!output.isEmpty()), "in")
        .addStateStore(task.equals("newest") ? store : store.withCachingEnabled(), "work"); // no entry is written twice, so a cache would save nothing
    if (!output.isEmpty()) {
      topology.addSink("out", output, Serdes.String().serializer(), Serdes.ByteArray().serializer(), "work");
    }
    return topology;
  }

  private void begin() {
    if (first != null) {
      return;
    }
    synchronized (this) {
      if (first == null) {
        cpuAtFirst = cpu();
        first = Instant.now();
        begun.countDown();
      }
    }
  }

  private void awaitEnd(Admin admin, String group) throws Exception {
    if (task.equals("words") || task.equals("foreign")) {
      begun.await();
      Pipelines.awaitNoLag(admin, group, job);
      return;
    }
    done.await();
    if (!task.equals("restore")) {
      awaitCommit(admin, group);
    }
  }

  private void count(long n) {
    if (seen.addAndGet(n) >= messages) {
      done.countDown();
    }
  }

  private void awaitCommit(Admin admin, String group) throws Exception {
    while (admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get().values().stream()
        .mapToLong(commit -> commit.offset()).sum() < messages) {
      Thread.sleep(10);
    }
  }

  private final class Work implements Processor<String, byte[], String, byte[]> {
    private final boolean emits, profiles = task.equals("profiles"), newest = task.equals("newest");
    private final long size = job.get("Size").asLong();
    private ProcessorContext<String, byte[]> context;
    private KeyValueStore<String, byte[]> store;

    Work(boolean emits) {
      this.emits = emits;
    }

    @Override
    public void init(ProcessorContext<String, byte[]> context) {
      this.context = context;
      store = context.getStateStore("store");
      // The default interval of 30 s stays, so only the end asks for a commit.
      context.schedule(Duration.ofMillis(20), PunctuationType.WALL_CLOCK_TIME, now -> {
        if (done.getCount() == 0) {
          context.commit();
        }
      });
    }

    @Override
    public void process(Record<String, byte[]> record) {
      if (first == null && seen.get() >= untimed) {
        begin();
      }
      if (newest) {
        keepNewest(record, seen.get());
      } else {
        byte[] state = store.get(record.key());
        store.put(record.key(), profiles ? visit(state, record.value()) : increment(state));
      }
      if (emits) {
        context.forward(record);
      }
      count(1);
    }

    private void keepNewest(Record<String, byte[]> record, long at) {
      store.put(entryKey(record, at), record.value());
      if (at >= size) {
        store.put(entryKey(record, at - size), null); // delete would read it first
      }
      int read = 0;
      try (var entries = store.reverseRange(entryKey(record, 0), entryKey(record, at))) {
        for (; read < 10 && entries.hasNext(); read++) {
          entries.next();
        }
      }
      if (read != Math.min(at + 1, 10)) {
        throw new IllegalStateException(read + " entries were read after offset " + at);
      }
    }

    private static String entryKey(Record<String, byte[]> record, long at) {
      return record.key() + "/" + (1_000_000_000L + at); // of one width, so that they sort as numbers
    }

    private byte[] increment(byte[] state) {
      long n = state == null ? 0 : Long.parseLong(new String(state, StandardCharsets.ISO_8859_1));
      return Long.toString(n + 1).getBytes(StandardCharsets.ISO_8859_1);
    }

    private byte[] visit(byte[] state, byte[] value) {
      try {
        Profile profile = state == null ? new Profile() : JSON.readValue(state, Profile.class);
        String page = new String(value, StandardCharsets.UTF_8);
        while (profile.pages.size() < 10) {
          profile.pages.add(page);
        }
        profile.pages.set((int) (profile.visits++ % 10), page);
        return JSON.writeValueAsBytes(profile);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private final class Restores implements StateRestoreListener {
    @Override
    public void onRestoreStart(TopicPartition partition, String store, long from, long to) {
      begin();
    }

    @Override
    public void onBatchRestored(TopicPartition partition, String store, long end, long restored) {}

    @Override
    public void onRestoreEnd(TopicPartition partition, String store, long restored) {
      count(restored);
    }
  }
}
