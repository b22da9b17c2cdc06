CREATE TABLE events (
  person ROW<id BIGINT, state STRING, `time` BIGINT>,
  auction ROW<id BIGINT, seller BIGINT, category BIGINT, `time` BIGINT, expires BIGINT>,
  bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, `time` BIGINT>,
  ts AS TO_TIMESTAMP_LTZ(COALESCE(bid.`time`, auction.`time`, person.`time`), 3),
  arrival AS PROCTIME(),
  WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
) WITH ('connector' = 'kafka', 'topic' = '${EVENTS}', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset',
  'properties.bootstrap.servers' = '${BROKERS}', 'properties.group.id' = '${GROUP}',
  'properties.isolation.level' = 'read_committed', 'properties.interceptor.classes' = 'UntilStopped$FirstRecord');
CREATE VIEW bids AS SELECT e.bid.auction, e.bid.bidder, e.bid.price, e.bid.`time`, ts FROM events e WHERE e.bid IS NOT NULL;
CREATE VIEW auctions AS SELECT e.auction.id, e.auction.seller, e.auction.category, e.auction.`time`, e.auction.expires, ts, arrival
  FROM events e WHERE e.auction IS NOT NULL;
CREATE VIEW people AS SELECT e.person.id, e.person.state, ts FROM events e WHERE e.person IS NOT NULL;

-- This tells the planner that ids are unique. A join then finds a bid's auction with one read, and needs no iterator.
-- Its users turn mini-batches off, with which the planner would expect updates and keep state to retract them.
CREATE VIEW unique_auctions AS SELECT id, seller, category, `time`, expires
  FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY arrival) place FROM auctions) WHERE place = 1;
CREATE VIEW valid_bids AS SELECT b.auction, b.bidder, b.price, b.`time`, a.category
  FROM bids b JOIN unique_auctions a ON b.auction = a.id AND b.`time` BETWEEN a.`time` AND a.expires;
