CREATE TABLE sink (`day` DATE,
  bids BIGINT, low_bids BIGINT, middle_bids BIGINT, high_bids BIGINT,
  bidders BIGINT, low_bidders BIGINT, middle_bidders BIGINT, high_bidders BIGINT,
  auctions BIGINT, low_auctions BIGINT, middle_auctions BIGINT, high_auctions BIGINT,
  PRIMARY KEY (`day`) NOT ENFORCED) WITH (${TABLE});
CREATE VIEW banded AS SELECT CAST(ts AS DATE) `day`, bidder, auction,
  price < 10000 low, price >= 10000 AND price < 1000000 middle, price >= 1000000 high FROM bids;
INSERT INTO sink SELECT `day`,
  COUNT(*), COUNT(*) FILTER (WHERE low), COUNT(*) FILTER (WHERE middle), COUNT(*) FILTER (WHERE high),
  COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE low),
  COUNT(DISTINCT bidder) FILTER (WHERE middle), COUNT(DISTINCT bidder) FILTER (WHERE high),
  COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE low),
  COUNT(DISTINCT auction) FILTER (WHERE middle), COUNT(DISTINCT auction) FILTER (WHERE high)
  FROM banded GROUP BY `day`;
