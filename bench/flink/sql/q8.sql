CREATE TABLE sink (`start` BIGINT, person BIGINT) WITH (${STREAM});
CREATE VIEW joined AS SELECT window_start, window_end, id
  FROM TABLE(TUMBLE(TABLE people, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end, id;
CREATE VIEW selling AS SELECT window_start, window_end, seller
  FROM TABLE(TUMBLE(TABLE auctions, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY window_start, window_end, seller;
INSERT INTO sink SELECT UNIX_TIMESTAMP(CAST(j.window_start AS STRING)) * 1000, j.id
  FROM joined j JOIN selling s ON j.id = s.seller AND j.window_start = s.window_start AND j.window_end = s.window_end;
