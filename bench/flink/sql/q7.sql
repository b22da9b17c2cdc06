CREATE TABLE sink (`start` BIGINT, auction BIGINT, bidder BIGINT, price BIGINT) WITH (${STREAM});
CREATE VIEW highest AS SELECT window_start, LEADERS(price, auction, bidder) ties
  FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end;
INSERT INTO sink SELECT UNIX_TIMESTAMP(CAST(window_start AS STRING)) * 1000, leader[2], leader[3], leader[1]
  FROM highest CROSS JOIN UNNEST(ties) AS t (leader);
