CREATE TABLE sink (bidder BIGINT, `start` BIGINT, bids BIGINT) WITH (${STREAM});
-- Flink merges sessions that touch, so a gap of 10 s would join bids that are exactly that far apart.
INSERT INTO sink SELECT bidder, MIN(`time`), COUNT(*) FROM bids GROUP BY bidder, SESSION(ts, INTERVAL '9.999' SECOND);
