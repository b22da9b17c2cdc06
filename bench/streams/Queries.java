import java.time.Duration;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * The Nexmark queries in the DSL.
 *
 * <p>Kafka Streams has no watermark. Behind a repartition, a task's time is that of its fastest sender, so on a backlog a
 * grace of 4 s would drop events. The windows here stay open instead, and their results are tables of updates.
 */
final class Queries {
  record Event(Person person, Auction auction, Bid bid) {}
  record Person(long id, String state, long time) {}
  record Auction(long id, long seller, long category, long time, long expires) {}
  record Bid(long auction, long bidder, long price, long time) {}
  record Match(Bid bid, Auction auction) {}

  // The fields of an output are its row's columns, in order.
  record Local(long auction, long seller, String state) {}
  record Category(long category, long auctions, long sum) {}
  record Hot(long start, long auction, long bids) {}
  record Highest(long start, long auction, long bidder, long price) {}
  record Seller(long start, long person) {}
  record Winner(long auction, long bidder, long price) {}
  record Session(long bidder, long start, long bids) {}
  record Day(String day, long bids, long lowBids, long middleBids, long highBids, long bidders, long lowBidders, long middleBidders,
      long highBidders, long auctions, long lowAuctions, long middleAuctions, long highAuctions) {}
  record Prices(long auction, String day, long bids, long lowest, long highest, long sum) {}
  record Place(long auction, int place, long price) {}
  record Sale(long auction, long bidder, long price, long seller) {}

  private static final Duration WINDOW = Duration.ofSeconds(10), GRACE = Duration.ofDays(1);
  private static final Serde<Long> LONG = Serdes.Long();
  private static final Serde<String> TEXT = Serdes.String();
  private static final Serde<Bid> BID = Json.of(Bid.class);
  private static final Serde<long[]> NUMBERS = Json.of(long[].class);

  private final KStream<Long, Event> events;
  private final String output;

  Queries(StreamsBuilder builder, String input, String output) {
    this.output = output;
    events = builder.stream(input, Consumed.with(LONG, Json.of(Event.class)).withTimestampExtractor((record, partitionTime) -> {
      Event e = (Event) record.value();
      return e.bid != null ? e.bid.time : e.auction != null ? e.auction.time : e.person.time;
    }));
  }

  void declare(String query) {
    switch (query) {
      case "q1" -> write(only(Event::bid).mapValues(b -> new Bid(b.auction, b.bidder, b.price * 908 / 1000, b.time)));
      case "q3" -> write(localAuctions());
      case "q4" -> write(categories());
      case "q5" -> write(hotAuctions());
      case "q7" -> write(highestBids());
      case "q8" -> write(newSellers());
      case "q9" -> write(winners().mapValues(m -> new Winner(m.bid.auction, m.bid.bidder, m.bid.price)));
      case "q11" -> write(sessions());
      case "q15" -> write(days());
      case "q17" -> write(prices());
      case "q19" -> write(topTen());
      case "q20" -> write(sales());
      default -> throw new IllegalArgumentException("there is no query " + query);
    }
  }

  private KTable<Long, Local> localAuctions() {
    Set<String> states = Set.of("OR", "ID", "CA");
    var people = only(Event::person).filter((k, p) -> states.contains(p.state)).selectKey((k, p) -> p.id).toTable(stored(LONG, Person.class));
    return only(Event::auction).filter((k, a) -> a.category == 10).selectKey((k, a) -> a.id).toTable(stored(LONG, Auction.class))
        .join(people, (Auction a) -> a.seller, (a, p) -> new Local(a.id, p.id, p.state));
  }

  private KTable<Long, Category> categories() {
    return winners().groupBy((id, m) -> KeyValue.pair(m.auction.category, m.bid.price), Grouped.with(LONG, LONG))
        .aggregate(() -> new Category(0, 0, 0),
            (category, price, c) -> new Category(category, c.auctions + 1, c.sum + price),
            (category, price, c) -> new Category(category, c.auctions - 1, c.sum - price),
            stored(LONG, Category.class));
  }

  /** A count only grows, so an auction's new count displaces its old one from the leaders. */
  private KTable<Long, Hot[]> hotAuctions() {
    return only(Event::bid).map((k, b) -> KeyValue.pair(b.auction, "")).groupByKey(Grouped.with(LONG, TEXT))
        .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, GRACE).advanceBy(Duration.ofSeconds(2))).count().toStream()
        .map((w, n) -> KeyValue.pair(w.window().start(), new Hot(w.window().start(), w.key(), n)))
        .groupByKey(Grouped.with(LONG, Json.of(Hot.class)))
        .aggregate(() -> new Hot[0], (start, hot, ties) -> lead(ties, hot, Hot::bids), stored(LONG, Hot[].class));
  }

  private KTable<Long, Highest[]> highestBids() {
    return bidsBy(b -> windowOf(b.time), LONG).aggregate(() -> new Highest[0],
        (start, b, ties) -> lead(ties, new Highest(start, b.auction, b.bidder, b.price), Highest::price), stored(LONG, Highest[].class));
  }

  private KTable<String, Seller> newSellers() {
    Function<KStream<Long, Seller>, KTable<String, Seller>> table = s -> s.selectKey((k, v) -> v.start + " " + v.person).toTable(stored(TEXT, Seller.class));
    return table.apply(only(Event::person).mapValues(p -> new Seller(windowOf(p.time), p.id)))
        .join(table.apply(only(Event::auction).mapValues(a -> new Seller(windowOf(a.time), a.seller))), (joined, selling) -> joined);
  }

  private KTable<Long, Match> winners() {
    Comparator<Bid> better = Comparator.comparingLong((Bid b) -> -b.price).thenComparingLong(Bid::time).thenComparingLong(Bid::bidder);
    return withBids(only(Event::auction), JoinWindows.ofTimeDifferenceAndGrace(Duration.ofHours(1), GRACE).before(Duration.ZERO))
        .filter((id, m) -> m.bid.time <= m.auction.expires)
        .groupByKey().reduce((a, b) -> better.compare(a.bid, b.bid) <= 0 ? a : b, stored(LONG, Match.class));
  }

  /** Sessions merge when they are exactly the gap apart, so the gap is a millisecond short of the window. */
  private KTable<?, Session> sessions() {
    return only(Event::bid).map((k, b) -> KeyValue.pair(b.bidder, "")).groupByKey(Grouped.with(LONG, TEXT))
        .windowedBy(SessionWindows.ofInactivityGapAndGrace(WINDOW.minusMillis(1), GRACE)).count()
        .mapValues((w, n) -> new Session(w.key(), w.window().start(), n));
  }

  private KTable<String, Day> days() {
    return bandsByDay(Bid::bidder).join(bandsByDay(Bid::auction), (bidders, auctions) -> List.of(bidders, auctions)).mapValues((day, both) -> {
      long[] b = both.get(0), a = both.get(1);
      return new Day(day, b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7], a[4], a[5], a[6], a[7]);
    });
  }

  /** Gives each day's bids, in all and in the three bands of prices, and then its distinct ids likewise. */
  private KTable<String, long[]> bandsByDay(ToLongFunction<Bid> id) {
    return only(Event::bid).map((k, b) -> KeyValue.pair(dayOf(b.time) + " " + id.applyAsLong(b), b.price)).groupByKey(Grouped.with(TEXT, LONG))
        .aggregate(() -> new long[8], (key, price, counts) -> {
          int band = price < 10_000 ? 1 : price < 1_000_000 ? 2 : 3;
          counts[0]++;
          counts[band]++;
          counts[4] = counts[4 + band] = 1;
          return counts;
        }, stored(TEXT, long[].class))
        .groupBy((key, counts) -> KeyValue.pair(key.substring(0, key.indexOf(' ')), counts), Grouped.with(TEXT, NUMBERS))
        .aggregate(() -> new long[8], (day, counts, sums) -> add(sums, counts, 1), (day, counts, sums) -> add(sums, counts, -1), stored(TEXT, long[].class));
  }

  private KTable<String, Prices> prices() {
    return bidsBy(b -> b.auction + " " + dayOf(b.time), TEXT).aggregate(() -> new Prices(0, "", 0, Long.MAX_VALUE, 0, 0),
        (key, b, p) -> new Prices(b.auction, dayOf(b.time), p.bids + 1, Math.min(p.lowest, b.price), Math.max(p.highest, b.price), p.sum + b.price),
        stored(TEXT, Prices.class));
  }

  private KTable<Long, List<Place>> topTen() {
    return only(Event::bid).map((k, b) -> KeyValue.pair(b.auction, b.price)).groupByKey(Grouped.with(LONG, LONG))
        .aggregate(() -> new long[0], (auction, price, rising) -> {
          long[] all = Arrays.copyOf(rising, rising.length + 1);
          all[rising.length] = price;
          Arrays.sort(all);
          return Arrays.copyOfRange(all, Math.max(all.length - 10, 0), all.length);
        }, stored(LONG, long[].class))
        .mapValues((auction, rising) -> IntStream.rangeClosed(1, rising.length).mapToObj(place -> new Place(auction, place, rising[rising.length - place])).toList());
  }

  /** The DSL joins streams only within a window, so a bid may be at most a day from its auction. */
  private KStream<Long, Sale> sales() {
    return withBids(only(Event::auction).filter((k, a) -> a.category == 10), JoinWindows.ofTimeDifferenceAndGrace(Duration.ofDays(1), GRACE))
        .mapValues(m -> new Sale(m.bid.auction, m.bid.bidder, m.bid.price, m.auction.seller));
  }

  private <T> KStream<Long, T> only(Function<Event, T> kind) {
    return events.mapValues(e -> kind.apply(e)).filter((k, value) -> value != null);
  }

  private <K> KGroupedStream<K, Bid> bidsBy(Function<Bid, K> key, Serde<K> keys) {
    return only(Event::bid).groupBy((k, b) -> key.apply(b), Grouped.with(keys, BID));
  }

  private KStream<Long, Match> withBids(KStream<Long, Auction> auctions, JoinWindows windows) {
    return auctions.selectKey((k, a) -> a.id).join(only(Event::bid).selectKey((k, b) -> b.auction),
        (a, b) -> new Match(b, a), windows, StreamJoined.with(LONG, Json.of(Auction.class), BID));
  }

  /** The benchmark counts every output that has no key. */
  private <V> void write(KStream<Long, V> rows) {
    rows.map((k, row) -> KeyValue.pair((String) null, (Object) row)).to(output, Produced.with(TEXT, Json.of(Object.class)));
  }

  /** The benchmark counts the last output of each key. */
  private <K, V> void write(KTable<K, V> rows) {
    rows.toStream().map((k, row) -> KeyValue.pair(k.toString(), (Object) row)).to(output, Produced.with(TEXT, Json.of(Object.class)));
  }

  private static <K, V> Materialized<K, V, KeyValueStore<Bytes, byte[]>> stored(Serde<K> keys, Class<V> values) {
    return Materialized.with(keys, Json.of(values));
  }

  /** Returns the rows with the highest score, once another has come. */
  private static <T> T[] lead(T[] ties, T row, ToLongFunction<T> score) {
    int order = ties.length == 0 ? 1 : Long.compare(score.applyAsLong(row), score.applyAsLong(ties[0]));
    if (order < 0) {
      return ties;
    }
    T[] leaders = Arrays.copyOf(ties, order > 0 ? 1 : ties.length + 1);
    leaders[leaders.length - 1] = row;
    return leaders;
  }

  private static long[] add(long[] sums, long[] counts, int sign) {
    Arrays.setAll(sums, i -> sums[i] + sign * counts[i]);
    return sums;
  }

  private static long windowOf(long time) {
    return time - time % WINDOW.toMillis();
  }

  private static String dayOf(long time) {
    return LocalDate.ofEpochDay(time / Duration.ofDays(1).toMillis()).toString();
  }
}
