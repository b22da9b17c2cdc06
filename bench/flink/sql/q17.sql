CREATE TABLE sink (auction BIGINT, `day` DATE, bids BIGINT, lowest BIGINT, highest BIGINT, `sum` BIGINT,
  PRIMARY KEY (auction, `day`) NOT ENFORCED) WITH (${TABLE});
INSERT INTO sink SELECT auction, CAST(ts AS DATE), COUNT(*), MIN(price), MAX(price), SUM(price)
  FROM bids GROUP BY auction, CAST(ts AS DATE);
