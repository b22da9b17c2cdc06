CREATE TABLE sink (`start` BIGINT, auction BIGINT, bids BIGINT) WITH (${STREAM});
CREATE VIEW counted AS SELECT window_start, window_end, auction, COUNT(*) n
  FROM TABLE(HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, auction;
INSERT INTO sink SELECT UNIX_TIMESTAMP(CAST(window_start AS STRING)) * 1000, leader[2], leader[1]
  FROM (SELECT window_start, LEADERS(n, auction) ties FROM counted GROUP BY window_start, window_end)
  CROSS JOIN UNNEST(ties) AS t (leader);
