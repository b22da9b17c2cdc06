import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.LongSerializer;

/** Writes longs under random keys of every length up to 19, each with its value as text in a header. */
public class Produce {
    public static void main(String[] args) {
        var random = new Random(1);
        try (var producer = new KafkaProducer<>(Map.<String, Object>of("bootstrap.servers", args[0]),
                new ByteArraySerializer(), new LongSerializer())) {
            for (int i = 0; i < 1000; i++) {
                var key = new byte[i % 20];
                random.nextBytes(key);
                long value = random.nextLong();
                var record = new ProducerRecord<>(args[1], key, value);
                record.headers().add("text", Long.toString(value).getBytes());
                producer.send(record);
            }
        }
    }
}
